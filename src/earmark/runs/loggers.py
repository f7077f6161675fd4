"""A job's W&B run. Without one, its results are only in its folder."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import Any

from PIL import Image, ImageOps

from earmark.detector.file import FILE_NAME
from earmark.report.style import Picture
from earmark.runs.config import LoggerConfig, WandbLogging, checked


def final_scores(metrics: dict[str, Any]) -> dict[str, Any]:
    """Overall and for each class, under the names that loggers get."""
    flat: dict[str, float] = {}
    for part, scores in metrics.items():
        groups = {"": scores} | {f"classes/{name}/": own for name, own in scores["classes"].items()}
        for prefix, group in groups.items():
            flat |= {
                f"final/{part}/{prefix}{key}": v for key, v in group.items() if isinstance(v, int | float)
            }
    return flat


@dataclass(frozen=True)
class RunLogger:
    folder: Path
    run: Any  # W&B's, or None

    def add_results(self, metrics: dict[str, Any]) -> None:
        if self.run:
            self.run.log(final_scores(metrics))
            self.run.log_artifact(self.folder / FILE_NAME, name=f"detector-{self.run.id}", type="model")

    def add_pictures(self, sections: dict[str, list[Picture]]) -> None:
        """The report's pictures. Its audio stays behind."""
        if not self.run:
            return
        import wandb

        for name, pictures in sections.items():
            images = [Image.open(BytesIO(picture.jpeg)) for picture in pictures]
            size = max((image.size for image in images), default=(0, 0))  # W&B wants them all alike
            padded = (ImageOps.pad(image, size, color="white", centering=(0, 0)) for image in images)
            shown = [
                wandb.Image(image, caption=picture.caption, file_type="jpg")
                for image, picture in zip(padded, pictures, strict=True)
            ]
            self.run.log({f"report/{name}": shown})


@contextmanager
def run_logger(
    given: dict[str, Any], folder: Path, group: str | None, first_rank: bool = True
) -> Iterator[RunLogger]:
    """A W&B run ends with the job, marked failed if that raises."""
    settings = checked(LoggerConfig, {"logger": given["logger"]}).logger
    if not isinstance(settings, WandbLogging) or not first_rank:
        yield RunLogger(folder, None)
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
        yield RunLogger(folder, run)
