"""Detection in live audio, whose events are written as they come."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TextIO

import numpy as np

from earmark.detector.detector import Detector
from earmark.detector.job import score_writers
from earmark.detector.latency import OnOnset, live_stream
from earmark.detector.samples import checked_block
from earmark.errors import InputError
from earmark.events import NO_SPANS, Spans
from earmark.formats.atomic import naming
from earmark.formats.output import check_output, claimed, create, is_stream
from earmark.formats.writers import EventFile, event_text, recording_files, wants_folder

NAME = "stdin"


def detect_live(
    detector: Detector,
    sample_rate: int,
    blocks: Iterable[np.ndarray],
    out: Path | None = None,
    *,
    format: str = "desed",
    scores: Path | None = None,
    raw_scores: Path | None = None,
    channel: int | None = None,
    overwrite: bool = False,
    latency: float | None = None,
    on_onset: OnOnset | None = None,
    on_delay: Callable[[float], object] = lambda delay: None,
) -> None:
    """Write events until the blocks end or Ctrl-C is pressed. `on_delay` gets the stream's delay when it grows."""
    if latency is not None and format == "raven":
        raise InputError(
            "Raven's table is written at the end, so it can meet no latency. Choose another format."
        )
    if wants_folder(out, format, 1) and out:
        (out,) = recording_files(out, format, [NAME])
    if scores and raw_scores and scores.resolve() == raw_scores.resolve():
        raise InputError(
            f"Two kinds of result would share the folder {scores}. Give each a place of its own."
        )
    with ExitStack() as stack:
        for folder in filter(None, [scores, raw_scores]):
            stack.enter_context(claimed(folder, is_folder=True))
        writers = stack.enter_context(score_writers(detector, NAME, scores, raw_scores, overwrite))
        stream = live_stream(detector, sample_rate, NAME, writers, channel, latency, on_onset)
        held, delay = NO_SPANS, 0.0
        events = EventFile(stack.enter_context(_growing(out, overwrite)), format)
        try:
            with suppress(KeyboardInterrupt):  # how a live recording ends
                for block in blocks:
                    found = stream.advance(stream.downmix.push(checked_block(block)), last=False)
                    if stream.delay > delay:
                        on_delay(delay := stream.delay)
                    if len(found.onset) and format == "raven":  # whose selections are numbered in order
                        held = Spans.join([held, found])
                    elif len(found.onset):
                        events.add(event_text(format, NAME, found, detector.classes))
                        events.file.flush()
        finally:
            if delay:  # or no audio has come
                rest = Spans.join([held, stream.advance(stream.downmix.rest(), last=True)])
                if events.empty or len(rest.onset):
                    events.add(event_text(format, NAME, rest, detector.classes))
                events.end()
        if not delay:
            raise InputError("The audio ended before its first sample.")


@contextmanager
def _growing(out: Path | None, overwrite: bool) -> Iterator[TextIO]:
    """Live audio cannot be repeated, so its events are kept whatever happens: beside an older file, if need be."""
    if out is None or is_stream(out):
        with ExitStack() as stack:
            yield stack.enter_context(create(out, True)) if out else sys.stdout
        return
    with claimed(out, is_folder=False), naming(out):
        check_output(out, overwrite, ["/dev/stdin"])
        out = out.resolve()
        path = out.with_name(f"{out.name}.partial") if out.exists() else out
        with create(path, overwrite) as file:
            yield file
        path.replace(out)
