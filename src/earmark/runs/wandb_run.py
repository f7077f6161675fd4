"""A job's W&B run. All its files lie in the run's folder and are named relative to it, so a copy can be synced."""

import logging
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import Any

from PIL import Image, ImageOps

from earmark.detector.file import FILE_NAME
from earmark.report.style import Picture
from earmark.runs.logger_settings import Logging, WandbLogging
from earmark.runs.run_folder import CHECKPOINT

log = logging.getLogger(__name__)


@contextmanager
def forgiven(what: str) -> Iterator[None]:
    """A logger only shows what the run's folder holds anyway, so its failure must not end the run."""
    try:
        yield
    except Exception as error:
        log.warning(
            f"{what} ({type(error).__name__}: {error}). The run's folder will still hold all results."
        )


def numbers(scores: dict[str, Any]) -> dict[str, float]:
    return {key: value for key, value in scores.items() if isinstance(value, int | float)}


def final_scores(metrics: dict[str, Any]) -> dict[str, float]:
    """The overall scores, under the names that loggers get."""
    return {
        f"final/{part}/{key}": v for part, scores in metrics.items() for key, v in numbers(scores).items()
    }


@dataclass(frozen=True)
class WandbRun:
    folder: Path
    run: Any  # W&B's. Without one, nothing is logged.

    def add_results(self, metrics: dict[str, Any]) -> None:
        if not self.run:
            return
        with forgiven("W&B did not take the results"):
            self.run.log(final_scores(metrics) | {"final/classes": self._class_table(metrics)})
            # An artifact is recorded under its absolute path, which a later sync may no longer find.
            copy = shutil.copy(self.folder / FILE_NAME, self.run.dir)
            self.run.save(copy, base_path=self.run.dir, policy="end", glob=False)
            if not self.run.offline:
                self.run.log_artifact(copy, name=f"detector-{self.run.id}", type="model")

    def add_pictures(self, sections: dict[str, list[Picture]]) -> None:
        """The report's pictures. Its audio stays behind."""
        if not self.run:
            return
        import wandb

        with forgiven("W&B did not take the report's pictures"):
            for name, pictures in sections.items():
                images = [Image.open(BytesIO(picture.jpeg)) for picture in pictures]
                size = max((image.size for image in images), default=(0, 0))  # W&B wants them all alike
                padded = (ImageOps.pad(image, size, color="white", centering=(0, 0)) for image in images)
                shown = [
                    wandb.Image(image, caption=picture.caption, file_type="jpg")
                    for image, picture in zip(padded, pictures, strict=True)
                ]
                self.run.log({f"report/{name}": shown})

    def _class_table(self, metrics: dict[str, Any]) -> dict[str, Any]:
        """A row for each part and class, as one of the run's files. Logged as an object, it would be an artifact."""
        import wandb

        rows = [
            {"part": part, "class": name, **numbers(own)}
            for part, scores in metrics.items()
            for name, own in scores["classes"].items()
        ]
        columns = list({key: None for row in rows for key in row})
        table = wandb.Table(list(columns), [[row.get(key) for key in columns] for row in rows])
        table.bind_to_run(self.run, "final/classes", "summary")
        return dict(table.to_json(self.run))


@contextmanager
def wandb_run(
    settings: Logging | None, given: dict[str, Any], folder: Path, group: str | None
) -> Iterator[WandbRun]:
    """The W&B run that the settings ask for, if any. It ends with the job, marked failed if that raises."""
    if not isinstance(settings, WandbLogging):
        yield WandbRun(folder, None)
        return
    with _files_under(folder / "wandb"):
        run, status = None, 1
        with forgiven("W&B could not be started"):
            run = _started(settings, given, folder, group)
        try:
            yield WandbRun(folder, run)
            status = 0
        finally:
            if run:
                with forgiven("W&B could not finish its run"):
                    run.finish(status)


def _started(settings: WandbLogging, given: dict[str, Any], folder: Path, group: str | None) -> Any:
    import wandb

    # W&B names each session's folder after its time and its run's id.
    sessions = sorted(folder.glob("wandb/*run-*-*"), key=lambda session: session.name.partition("run-")[2])
    resumed = sessions[-1].name.rpartition("-")[2] if sessions and (folder / CHECKPOINT).exists() else None
    return wandb.init(
        dir=folder,
        id=resumed,
        resume="allow" if resumed else None,
        reinit="create_new",  # the caller may have a run of their own
        mode=settings.mode,
        project=settings.project,
        entity=settings.entity,
        name=f"{group}/{folder.name}" if group else "/".join(folder.parts[-2:]),
        group=group,
        config=given,
        settings=wandb.Settings(silent=settings.mode == "offline", console="off", symlink=False),
    )


@contextmanager
def _files_under(place: Path) -> Iterator[None]:
    """W&B reads these places only from the environment, and would take the home folder."""
    wanted = {"WANDB_DATA_DIR": str(place), "WANDB_CACHE_DIR": str(place)}
    wanted["WANDB_ERROR_REPORTING"] = "false"  # crash reports would leave even an offline run
    added = {key: value for key, value in wanted.items() if key not in os.environ}
    os.environ.update(added)
    try:
        yield
    finally:
        for key in added:
            os.environ.pop(key, None)
