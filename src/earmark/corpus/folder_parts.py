"""Which part of a corpus each subfolder of a user's own folder holds."""

SPELLINGS = {
    "train": ("train", "training"),
    "validation": ("validation", "valid", "val"),
    "test": ("test", "testing"),
    "unlabelled": ("unlabelled", "unlabeled"),
    "background": ("background", "backgrounds"),
    "events": ("events",),
}
_PARTS = {spelling: part for part, spellings in SPELLINGS.items() for spelling in spellings}
SPLITS = ("train", "validation", "test")


def part_of(name: str) -> str | None:
    """The part that a file's folders put it in. Those of the split may lie deeper, as in audio/train/."""
    parts = [_PARTS.get(folder) for folder in name.lower().split("/")[:-1]]
    return next((part for depth, part in enumerate(parts) if part in SPLITS or (part and not depth)), None)
