"""A sweep's jobs. Each is known by its settings, so a repeated sweep finds it whatever its number is now."""

from collections.abc import Collection
from dataclasses import asdict, dataclass, replace
from itertools import chain, count
from pathlib import Path
from typing import Any, Self

from filelock import FileLock

from earmark.runs.claiming import FREE, FUSING, is_under
from earmark.runs.overrides import flattened
from earmark.runs.run_folder import CONFIG, read_json, write_json

JOB = "job.json"
STOPPED = "it was stopped before it could finish"


@dataclass(frozen=True)
class Job:
    """A job reports through a file in its folder, because it may run on another machine than the command."""

    folder: Path
    overrides: dict[str, str]
    settings: dict[str, Any]  # as composed, with each `auto` still open
    launch: str  # tells the jobs of this command from those of earlier ones
    error: str | None = STOPPED

    def write(self) -> None:
        write_json(self.folder / JOB, {key: value for key, value in asdict(self).items() if key != "folder"})

    @classmethod
    def all_in(cls, sweep: Path) -> list[Self]:
        files = sorted(sweep.rglob(JOB), key=lambda file: (len(str(file)), file))
        # A sweep that lies inside this one's folder keeps its jobs.
        inner = {file.parent for file in sweep.rglob("multirun.yaml")} - {sweep}
        return [cls(file.parent, **read_json(file)) for file in files if inner.isdisjoint(file.parents)]

    def placed(self, sweep: Path, swept: Collection[str]) -> Self:
        """This job in the folder that has its settings, or else in its own, or else under the first free number."""
        with FileLock(sweep / ".jobs.lock"):
            jobs, identity = self.all_in(sweep), self.identity(swept)
            same = (job.folder for job in jobs if job.identity(swept) == identity)
            # A job of an earlier command that failed before it wrote a config, as with a typo, gives way.
            taken = {job.folder for job in jobs if job.launch == self.launch or job.error == STOPPED}
            places = chain([self.folder], (sweep / str(number) for number in count()))
            free = (place for place in places if place not in taken and not (place / CONFIG).exists())
            job = replace(self, folder=next(chain(same, free)))
            job.write()
        return job

    def identity(self, swept: Collection[str]) -> dict[str, Any]:
        """The settings but those that may change when a run resumes. What is swept tells jobs apart in any case."""
        return {
            key: value
            for key, value in flattened(self.settings).items()
            if is_under(key, tuple(swept)) or not is_under(key, (*FREE, *FUSING))
        }
