"""The detectors to be fused, and what each finds in the validation recordings."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from earmark.corpus.corpus import Part
from earmark.detector.detector import Detector
from earmark.detector.file import FILE_NAME, load
from earmark.detector.findings import HELD_OUT, Findings, part_outputs, trial
from earmark.detector.fused import covering, frame_count
from earmark.errors import InputError
from earmark.formats.labels import read_events
from earmark.metrics.scoring import Scoring

VALIDATION_EVENTS = "cross_fitted.tsv"
FUSION_FOLDER = "fusion"


def find_members(names: Iterable[str]) -> list[Path]:
    """Detector files. A run's folder stands for its detector, a sweep's for those of its finished jobs."""
    files = []
    for name in names:
        path = Path(name).expanduser()
        jobs = [
            file for file in path.glob(f"*/{FILE_NAME}") if not file.parent.name.startswith(FUSION_FOLDER)
        ]
        found = [file for file in (path, path / FILE_NAME) if file.is_file()]
        if not found and not jobs:
            raise InputError(
                f"members: {name} is no detector file, and no folder of a finished run or sweep."
            )
        files += found or sorted(jobs, key=lambda file: (len(file.parent.name), file))
    return list({file.resolve(): file for file in files}.values())


class Panel:
    """Members, with all their classes, side by side on one part of a corpus."""

    def __init__(self, files: Sequence[Path], part: Part, scoring: Scoring) -> None:
        self.files, self.part = files, part
        self.names = [str(file.parent if file.name == FILE_NAME else file) for file in files]
        self.members: list[Detector] = [load(file) for file in files]
        self.classes = tuple(sorted({name for member in self.members for name in member.classes}))
        self.knows = np.array([np.isin(self.classes, member.classes) for member in self.members])
        self.outputs = part_outputs((model for member in self.members for model in member.models), part)
        self.trial = trial(part, self.outputs, 0, self.classes, scoring)
        if len(self.trial.reference.label) == 0:
            raise InputError(
                f"The validation part has no event of the members' classes ({', '.join(self.classes)}). "
                "Give the data that they were trained for."
            )

    @cached_property
    def findings(self) -> list[Findings]:
        """Each member's own. One that was tuned on these recordings answers with its cross-fitted events."""
        everything, names = [], {recording.name for recording in self.part}
        for file, member in zip(self.files, self.members, strict=True):
            findings = Findings.of(self.part, self.outputs, [member] * len(self.part), HELD_OUT)
            if file.name == FILE_NAME and (stored := file.with_name(VALIDATION_EVENTS)).is_file():
                events = read_events(stored)
                findings = replace(findings, events=events) if set(events["filename"]) == names else findings
            everything.append(findings)
        return everything

    def scores(self, hop: float) -> list[np.ndarray]:
        """For each recording, the members' scores on frames of that hop: (members, frames, classes)."""
        places = [[self.classes.index(name) for name in member.classes] for member in self.members]
        stacks = []
        for recording in self.part:
            frames = np.arange(frame_count(recording.duration, hop))
            stack = np.zeros((len(self.members), len(frames), len(self.classes)), np.float32)
            for own, findings, columns in zip(stack, self.findings, places, strict=True):
                scores = findings.frame_scores[recording.name]
                own[:, columns] = scores.values.take(covering(frames, hop, scores.hop), 0, mode="clip")
            stacks.append(stack)
        return stacks
