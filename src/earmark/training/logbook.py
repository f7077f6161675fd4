"""Logging to W&B or to CSV files."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from typing import Any

from PIL import Image, ImageOps
from pytorch_lightning.loggers import CSVLogger, Logger, WandbLogger
from pytorch_lightning.utilities import rank_zero_only

from earmark.detector.file import FILE_NAME
from earmark.report.page import Picture
from earmark.training.config import LoggerConfig, WandbLogging, checked


@contextmanager
def logbook(given: dict[str, Any], folder: Path, group: str | None) -> Iterator[Logger]:
    """A logger for one job. A W&B run ends with the job, marked failed if that raises."""
    settings = checked(LoggerConfig, {"logger": given["logger"]}).logger
    if not isinstance(settings, WandbLogging) or rank_zero_only.rank != 0:  # type: ignore[attr-defined]
        yield CSVLogger(folder, "logs")
        return
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")  # crash reports would leave even an offline run
    import wandb

    run = wandb.init(
        dir=folder,
        mode=settings.mode,
        project=settings.project,
        entity=settings.entity,
        name=f"{group}/{folder.name}" if group else "/".join(folder.parts[-2:]),
        group=group,
        config=given,
        settings=wandb.Settings(silent=settings.mode == "offline", console="off"),
    )
    with run:
        yield WandbLogger(save_dir=folder, experiment=run)


def log_pictures(logger: Logger, sections: dict[str, list[Picture]]) -> None:
    """The report's pictures, for W&B. Its audio stays behind."""
    if isinstance(logger, WandbLogger):
        for name, pictures in sections.items():
            images: list[Image.Image] = [Image.open(BytesIO(picture.jpeg)) for picture in pictures]
            size = max((image.size for image in images), default=(0, 0))  # W&B wants them all alike
            images = [ImageOps.pad(image, size, color="white", centering=(0, 0)) for image in images]
            captions = [picture.caption for picture in pictures]
            logger.log_image(f"report/{name}", images, caption=captions, file_type=["jpg"] * len(images))


def log_results(logger: Logger, metrics: dict[str, Any], folder: Path) -> None:
    """The final scores, overall and for each class, and for W&B the detector too."""
    flat: dict[str, float] = {}
    for part, scores in metrics.items():
        groups = {"": scores} | {f"classes/{name}/": own for name, own in scores["classes"].items()}
        for prefix, group in groups.items():
            flat |= {
                f"final/{part}/{prefix}{key}": v for key, v in group.items() if isinstance(v, int | float)
            }
    logger.log_metrics(flat)
    logger.save()
    if isinstance(logger, WandbLogger):
        logger.experiment.log_artifact(
            folder / FILE_NAME, name=f"detector-{logger.experiment.id}", type="model"
        )
