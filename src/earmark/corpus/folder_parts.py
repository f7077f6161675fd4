"""Which part of a corpus each subfolder of a user's own folder holds."""

import re
from collections.abc import Collection

SPELLINGS = {
    "train": ("train", "training"),
    "validation": ("validation", "valid", "val", "validate"),
    "test": ("test", "testing", "eval", "evaluation"),
    "unlabelled": ("unlabelled", "unlabeled"),
    "background": ("background", "backgrounds"),
    "events": ("events",),
}
_PARTS = {spelling: part for part, spellings in SPELLINGS.items() for spelling in spellings}
SPLITS = ("train", "validation", "test")
DEVELOPMENT = ("dev", "devel", "development")


def part_of(name: str) -> str | None:
    """The part that a file's folders put it in. Those of the split may lie deeper, as in audio/train/."""
    parts = [_PARTS.get(folder) for folder in name.lower().split("/")[:-1]]
    return next((part for depth, part in enumerate(parts) if part in SPLITS or (part and not depth)), None)


def parts_of_tables(stems: Collection[str]) -> dict[str, str | None]:
    """The part that each table belongs to by its name, such as train.csv, or by its folders.

    One word of a longer name, as in birds_test_labels.csv, counts where another table is for training.
    """
    parts = {stem: part_of(f"{stem}/") for stem in stems}
    worded = {}
    for stem in stems:
        words = re.findall("[a-z]+", stem.rpartition("/")[2].lower())
        named = {_PARTS[word] for word in words if _PARTS.get(word) in SPLITS}
        worded[stem] = parts[stem] or (named.pop() if len(named) == 1 else None)
    return worded if "train" in worded.values() else parts
