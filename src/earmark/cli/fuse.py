"""`earmark fuse`"""

from omegaconf import DictConfig

from earmark.cli.application import importing_training, launch, output_folder, plain, show


def main(argv: list[str]) -> int:
    launch("fuse", _job, argv)
    return 0


def _job(config: DictConfig) -> float:
    with importing_training():
        from earmark.runs.fusing import fuse

    metrics = fuse(plain(config), output_folder())
    show(metrics, output_folder())
    return float(metrics["validation"][config.scoring.metric] or 0)
