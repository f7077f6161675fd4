"""The formats by name."""

from collections.abc import Callable
from typing import NamedTuple

from earmark.errors import InputError, did_you_mean
from earmark.formats.cells import to_key
from earmark.formats.label_file import LabelFile
from earmark.formats.label_formats import (
    audacity,
    audioset,
    audition,
    birdnet,
    crowsetta,
    das,
    dcase,
    eaf,
    elan,
    jams,
    kaleidoscope,
    label_studio,
    presence,
    raven,
    rttm,
    sonic_visualiser,
    spreadsheet,
    textgrid,
    warbler,
)
from earmark.formats.label_formats.source import Source


class Format(NamedTuple):
    name: str
    read: Callable[[Source], LabelFile]
    fits: Callable[[Source], bool]  # whether a file is of this format beyond doubt
    accepts: Callable[[Source], bool] | None = None  # whether it can be, if the user says so


# The first that fits reads a file, so a program's own table comes before the plainer one that it resembles.
DOCUMENTS = (
    Format("textgrid", textgrid.read, textgrid.fits),
    Format("elan", eaf.read, eaf.fits),
    Format("jams", jams.read, jams.fits),
    Format("label-studio", label_studio.read, label_studio.fits),
)
TABLES = (
    Format("uem", rttm.read_uem, rttm.fits_uem, rttm.accepts_uem),
    Format("rttm", rttm.read, rttm.fits),
    Format("kaleidoscope", kaleidoscope.read, kaleidoscope.fits),
    Format("birdnet", birdnet.read, birdnet.fits, birdnet.accepts),
    Format("warbler", warbler.read, warbler.fits),
    Format("raven", raven.read, raven.fits),
    Format("audition", audition.read, audition.fits),
    Format("das", das.read, das.fits, das.accepts),
    Format("crowsetta", crowsetta.read, crowsetta.fits),
    Format("audioset", audioset.read, audioset.fits),
    Format("elan", elan.read, elan.fits, elan.accepts),
    Format("sonic-visualiser", sonic_visualiser.read, sonic_visualiser.fits, sonic_visualiser.accepts),
    Format("few-shot", presence.read, presence.fits_few_shot, presence.accepts),
    Format("presence", presence.read, presence.fits, presence.accepts),
)
SPREADSHEET = Format("spreadsheet", spreadsheet.read, spreadsheet.fits)
PLAIN = (
    Format("json", spreadsheet.read, lambda source: source.json is not None and spreadsheet.fits(source)),
    Format("desed", spreadsheet.read, spreadsheet.is_desed),
    SPREADSHEET,
    Format("audacity", audacity.read, audacity.fits, audacity.accepts),
    Format("dcase", dcase.read, dcase.fits, dcase.accepts),
)
FORMATS = DOCUMENTS + TABLES + PLAIN
NAMES = sorted({format.name for format in FORMATS} | {"maestro"})
_SYNONYMS = {
    "praat": "textgrid",
    "eaf": "elan",
    "tut": "dcase",
    "soft": "maestro",
    "opensoundscape": "presence",
    "sonicvisualizer": "sonic-visualiser",
    "csv": "spreadsheet",
    **{to_key(name): name for name in NAMES},
}


def format_name(given: str) -> str:
    if to_key(given) not in _SYNONYMS:
        raise InputError(f"There is no label format {given!r}. {did_you_mean(given.lower(), NAMES)}")
    return _SYNONYMS[to_key(given)]
