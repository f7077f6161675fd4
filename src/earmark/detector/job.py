"""Detection over an archive, as a job that can be stopped at any moment and repeated."""

import hashlib
import sys
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from importlib.metadata import version
from os import PathLike
from pathlib import Path

from tqdm import tqdm

from earmark.detector.batches import ScoreWriters, durations_of, events_of_files
from earmark.detector.detector import Detector
from earmark.detector.fused import Fused
from earmark.detector.samples import FilePath
from earmark.detector.shards import Shard, checked_shard, names_in
from earmark.detector.stream import OnScores
from earmark.errors import InputError
from earmark.formats.atomic import naming
from earmark.formats.cache import stamp
from earmark.formats.channels import checked_channel
from earmark.formats.job_outputs import JobOutputs, job_outputs
from earmark.formats.journal import Entry
from earmark.formats.output import create, is_stream
from earmark.formats.scores import score_writer
from earmark.formats.walk import named_recordings
from earmark.formats.writers import EventFile, event_text, wants_folder
from earmark.windows import Model


@dataclass
class JobResult:
    """Recordings are given by their names in the results."""

    detected: list[str] = field(default_factory=list)  # in this call
    reused: list[str] = field(default_factory=list)  # done by an earlier call, and unchanged since
    failed: dict[str, str] = field(default_factory=dict)  # with the reasons
    kept: Path | None = None  # an older result that stays, and all the others with it, because files failed


def detect_files(
    detector: Detector,
    audio: FilePath | Iterable[FilePath],
    out: FilePath | None = None,
    *,
    format: str = "desed",
    scores: FilePath | None = None,
    raw_scores: FilePath | None = None,
    channel: int | None = None,
    shard: Shard | None = None,
    overwrite: bool = False,
    progress: bool = False,
    on_failure: Callable[[InputError], object] | None = None,
) -> JobResult:
    """Write the events of files and folders to `out`, or to standard output, as `earmark detect` does.

    `scores` and `raw_scores` are folders for each recording's frame scores. The results appear when all files are
    done. The same call again does only the files that are unfinished, new or changed. A file that cannot be read
    goes to `on_failure` and into the result, and the others are still done.

    `shard=(K, N)` does only the Kth of N parts with about equally much audio, counted from 1.
    """
    result = JobResult()

    def fail(name: object, error: InputError) -> None:
        result.failed[str(name)] = str(error)
        if on_failure:
            on_failure(error)

    given = [Path(audio)] if isinstance(audio, str | PathLike) else list(map(Path, audio))
    job = _fingerprint(detector), format, checked_channel(channel)
    part = None if shard is None else checked_shard(shard)
    files = named_recordings(given, fail)
    path = None if out is None else Path(out)
    streamed = path is None or is_stream(path)
    # These two follow from the whole archive, since a shard may happen to get one file.
    in_folder = wants_folder(None if streamed else path, format, len(files))
    alone = given == list(files.values()) and len(files) == 1
    if part:
        own = names_in(part, dict(zip(files, durations_of(detector, files), strict=True)))
        files = {name: file for name, file in files.items() if name in own}
    entries = {name: Entry(name, _stamp(path)) for name, path in files.items()}
    folders = {
        kind: Path(path) for kind, path in [("scores", scores), ("raw", raw_scores)] if path is not None
    }
    with ExitStack() as stack:
        outputs = stack.enter_context(
            job_outputs(job, entries, None if streamed else path, in_folder, format, folders, overwrite)
        )
        stream = None
        if streamed:
            stack.enter_context(naming(path or Path("standard output")))
            stream = EventFile(stack.enter_context(create(path, True)) if path else sys.stdout, format)
        waiting = {name: file for name, file in files.items() if not outputs.is_done(entries[name])}
        texts = stack.enter_context(closing(_texts(detector, waiting, outputs, channel, progress)))
        done = {}
        for name, entry in entries.items():
            if name not in waiting:
                result.reused.append(name)
                text = "".join(outputs.journal.events([entry])) if stream else ""
            elif isinstance(found := next(texts), InputError):
                fail(name, found)
                continue
            else:
                outputs.add(entry, text := found)
                result.detected.append(name)
            done[name] = entry
            if stream:
                stream.add(text)
                stream.file.flush()
        if stream:
            stream.end()
        result.kept = outputs.at_stake(done) if result.failed else None
        if not result.kept:
            # One file alone leaves nothing to go on from, and a loop over files should leave no journal for each.
            outputs.publish(done, forget=alone)
    return result


def _texts(
    detector: Detector, files: Mapping[str, Path], outputs: JobOutputs, channel: int | None, progress: bool
) -> Generator[str | InputError]:
    """Each file's events as text, once its scores are staged."""
    durations = durations_of(detector, files)
    bar = tqdm(
        desc="Detecting",
        total=sum(durations) + 1,
        bar_format="{l_bar}{bar}| {elapsed}<{remaining}",
        leave=False,
        delay=1,
        mininterval=0.1 if sys.stderr.isatty() else 30,  # a log keeps every update
        disable=not progress,
    )

    def advance(seconds: float) -> None:
        bar.update(min(seconds, bar.total - bar.n))

    def writers(name: str) -> AbstractContextManager[ScoreWriters]:
        return score_writers(detector, name, outputs.staging.get("scores"), outputs.staging.get("raw"), True)

    with bar, closing(events_of_files(detector, files, durations, channel, advance, writers)) as events:
        for name, found in events:
            yield (
                found
                if isinstance(found, InputError)
                else event_text(outputs.format, name, found, detector.classes)
            )


@contextmanager
def score_writers(
    detector: Detector, name: str, scores: Path | None, raw_scores: Path | None, overwrite: bool
) -> Iterator[ScoreWriters]:
    with ExitStack() as stack:

        def writer(folder: Path | None) -> OnScores | None:
            if folder is None:
                return None
            write = score_writer(folder, name, detector.classes, detector.hop, overwrite=overwrite)
            return naming(folder)(stack.enter_context(write))

        yield writer(scores), writer(raw_scores)


def _stamp(path: Path) -> tuple[object, ...]:
    try:
        return stamp(path)
    except OSError:  # named when it is read
        return (str(path.absolute()),)


def _fingerprint(detector: Detector) -> str:
    """The same for two detectors only if they give the same results, wherever their files lie."""
    parts: list[object] = [version("earmark"), detector.classes, detector.decoder]
    if isinstance(detector, Fused):
        parts += [detector.weights.tolist(), *map(_fingerprint, detector.members)]
    else:
        parts += [(model.settings, _checksum(model)) for model in detector.models]
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def _checksum(model: Model) -> int:
    if hasattr(model, "checksum"):  # an export's
        return int(model.checksum)
    from earmark.detector.file import checksum

    return checksum(model.state_dict())
