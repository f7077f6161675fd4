"""The detectors to be fused."""

from collections.abc import Iterable
from pathlib import Path

from earmark.detector.file import FILE_NAME
from earmark.errors import InputError

VALIDATION_EVENTS = "cross_fitted.tsv"
HELD_OUT_FILE = "held_out.safetensors"  # the detector as it was before it learned from its validation part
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


def held_out_file(detector: Path) -> Path | None:
    """Where a run's detector has learned from its validation part, the earlier one that answers for it there."""
    file = detector / FILE_NAME if detector.is_dir() else detector
    earlier = file.with_name(HELD_OUT_FILE)
    return earlier if file.name == FILE_NAME and earlier.is_file() else None
