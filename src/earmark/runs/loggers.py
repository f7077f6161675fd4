"""A training run's logger: W&B, CSV files, TensorBoard or any other of Lightning's."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from pytorch_lightning.loggers import CSVLogger, Logger, TensorBoardLogger, WandbLogger

from earmark.errors import InputError
from earmark.machine import rank
from earmark.parts import Part
from earmark.report.style import Picture
from earmark.runs.logger_settings import Logging, TensorBoardLogging
from earmark.runs.wandb_run import WandbRun, final_scores, forgiven, numbers, wandb_run


class RunLogger:
    def __init__(self, settings: Logging, given: dict[str, Any], wandb: WandbRun) -> None:
        self.wandb, self._logger = wandb, _made(settings, wandb)
        for method in ("log_hyperparams", "log_metrics", "log_graph", "save", "finalize"):
            setattr(self._logger, method, partial(_until_it_fails, self._logger, method))
        if isinstance(settings, Part | TensorBoardLogging):
            self._logger.log_hyperparams(given)

    def lightning(self) -> Logger:
        """The Trainer's logger."""
        return self._logger

    def add_results(self, metrics: dict[str, Any]) -> None:
        if self.wandb.run:
            self.wandb.add_results(metrics)
            return
        scores = final_scores(metrics)
        if isinstance(self._logger, CSVLogger):  # where a column for each class clutters no dashboard
            for part, own in metrics.items():
                for name, of_class in own["classes"].items():
                    scores |= {f"final/{part}/classes/{name}/{k}": v for k, v in numbers(of_class).items()}
        self._logger.log_metrics(scores)
        self._logger.finalize("success")

    def add_pictures(self, sections: dict[str, list[Picture]]) -> None:
        self.wandb.add_pictures(sections)


@contextmanager
def run_logger(
    settings: Logging, given: dict[str, Any], folder: Path, group: str | None
) -> Iterator[RunLogger]:
    with wandb_run(None if rank() else settings, given, folder, group) as wandb:
        yield RunLogger(settings, given, wandb)


def _made(settings: Logging, wandb: WandbRun) -> Logger:
    if wandb.run:
        return WandbLogger(save_dir=wandb.folder, experiment=wandb.run)
    if isinstance(settings, TensorBoardLogging):
        # One version, so that a resumed run continues its curves.
        return TensorBoardLogger(wandb.folder, "tensorboard", version="", default_hp_metric=False)
    if not isinstance(settings, Part):
        return CSVLogger(wandb.folder, "logs")
    logger = settings.build(save_dir=str(wandb.folder))
    if not isinstance(logger, Logger):
        raise InputError(f"logger: {settings.target} is no Logger of pytorch_lightning.")
    return logger


def _until_it_fails(logger: Logger, method: str, /, *arguments: Any, **named: Any) -> None:
    """Call a logger's own method. After one failure, which is named, that method is skipped."""
    failed = vars(logger).setdefault("_failed_methods", set())
    if method not in failed:
        failed.add(method)
        with forgiven(f"{type(logger).__name__}.{method} has failed"):
            getattr(type(logger), method)(logger, *arguments, **named)
            failed.discard(method)
