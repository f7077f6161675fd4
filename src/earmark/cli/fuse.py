"""`earmark fuse`"""

from omegaconf import DictConfig

from earmark.cli.application import importing_training, launch, output_folder, show, typed


def main(argv: list[str]) -> int:
    launch("fuse", _job, argv)
    return 0


def _job(config: DictConfig) -> float:
    with importing_training():
        from earmark.runs.composing import fusion_request, plain
        from earmark.runs.fusing import fuse

    request = fusion_request(plain(config, typed()), typed())
    show(run := fuse(request, output_folder()))
    return float(run.metrics["validation"][request.given["scoring"]["metric"]] or 0)
