"""What a run is asked to do, and what it gives back."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from earmark.corpus.corpus import Corpus
from earmark.detector.detector import Detector
from earmark.detector.file import load
from earmark.errors import InputError
from earmark.parts import Allowed
from earmark.runs.run_folder import METRICS, read_json


@dataclass(frozen=True)
class Request:
    given: dict[str, Any]  # the settings, not yet checked and with each `auto` still open
    corpus: Corpus | None = None  # where it is at hand, and `data` need not be read
    allow: tuple[Allowed, ...] = ()  # the members' parts, as far as they come from this process
    typed: tuple[str, ...] = ()  # the keys that the user has set


@dataclass(frozen=True)
class Run:
    """A training run or a fusion. It can stand for its folder wherever a path is expected."""

    folder: Path
    allow: tuple[Allowed, ...] = field(default=(), repr=False)
    fusion: "Run | None" = field(default=None, repr=False)  # of this run with its `members`, if it has any

    @property
    def finished(self) -> bool:
        """Whether it has a detector and scores. A trial with `trainer.fast_dev_run` has neither."""
        return (self.folder / METRICS).is_file()

    @cached_property
    def detector(self) -> Detector:
        """The saved detector, as `earmark.load` gives it. The run's own parts need no `allow`."""
        return load(self.folder, allow=self.allow)

    @cached_property
    def metrics(self) -> dict[str, Any]:
        """The content of metrics.json: scores under `validation` and, if the corpus has that part, `test`."""
        if not self.finished:
            raise InputError(f"{self.folder} holds no finished run, so it has no scores.")
        return dict(read_json(self.folder / METRICS))

    def __fspath__(self) -> str:
        return str(self.folder)
