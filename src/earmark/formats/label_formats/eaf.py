"""ELAN's own files, which are XML with times in milliseconds."""

from xml.parsers import expat

from earmark.errors import InputError
from earmark.formats.label_file import LabelFile
from earmark.formats.label_formats.source import Source
from earmark.formats.label_formats.tiers import Mark, add_marks, choose_tiers


def fits(source: Source) -> bool:
    return source.suffix == ".eaf" or "<ANNOTATION_DOCUMENT" in source.text[:500]


def read(source: Source) -> LabelFile:
    document = _Document(source)
    file = source.new_file()
    filled = {name: bool(annotations) for name, annotations in document.tiers.items()}
    for tier, label in choose_tiers(source, filled).items():
        marks: list[Mark] = []
        for identifier, text, line in document.tiers[tier]:
            if span := document.span(identifier):
                marks.append(Mark(*span, "".join(text), line))
            else:
                file.refuse(
                    line, "the annotation has no times of its own. Align it in ELAN, or use its parent tier."
                )
        add_marks(file, source.stem, marks, label, unit=1e-3)
    return file


class _Document:
    def __init__(self, source: Source) -> None:
        self.tiers: dict[str, list[tuple[str, list[str], int]]] = {}  # each annotation's id, text and line
        self.slots: dict[str, str | None] = {}
        self.spans: dict[str, tuple[str, str]] = {}  # an aligned annotation's two slots
        self.parents: dict[str, str] = {}  # a dependent one has its parent's times
        # Where time 0 lies in the first media file that is audio, and in the first that isn't.
        self.origins: dict[bool, int] = {}
        self.tier: list[tuple[str, list[str], int]] = []
        self.is_elan = False
        self.parser = expat.ParserCreate()
        self.parser.buffer_text = True
        self.parser.StartElementHandler, self.parser.EndElementHandler = self.start, self.end
        try:
            self.parser.Parse(source.text.lstrip(), True)
        except (expat.ExpatError, LookupError, ValueError) as error:
            raise InputError(
                f"{source.path}, line {self.parser.CurrentLineNumber}: not a whole ELAN file ({error}). "
                "Save it from ELAN again."
            ) from None
        if not self.is_elan:
            raise InputError(f"{source.path}: this XML is not an ELAN file. Save it from ELAN as .eaf.")
        self.origin = self.origins.get(True, self.origins.get(False, 0))

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        if tag == "TIME_SLOT":
            self.slots[attributes["TIME_SLOT_ID"]] = attributes.get("TIME_VALUE")
        elif tag == "ANNOTATION_VALUE":
            self.parser.CharacterDataHandler = self.tier[-1][1].append
        elif tag in ("ALIGNABLE_ANNOTATION", "REF_ANNOTATION"):
            identifier = attributes["ANNOTATION_ID"]
            self.tier.append((identifier, [], self.parser.CurrentLineNumber))
            if tag == "REF_ANNOTATION":
                self.parents[identifier] = attributes["ANNOTATION_REF"]
            else:
                self.spans[identifier] = attributes["TIME_SLOT_REF1"], attributes["TIME_SLOT_REF2"]
            if "PREVIOUS_ANNOTATION" in attributes:  # one of several that share their parent in unknown parts
                self.parents[identifier] = self.parents[attributes["PREVIOUS_ANNOTATION"]] = ""
        elif tag == "TIER":
            self.tier = self.tiers.setdefault(attributes["TIER_ID"], [])
        elif tag == "MEDIA_DESCRIPTOR":
            is_audio = attributes.get("MIME_TYPE", "").startswith("audio")
            self.origins.setdefault(is_audio, int(attributes.get("TIME_ORIGIN", 0)))
        elif tag == "ANNOTATION_DOCUMENT":
            self.is_elan = True

    def end(self, tag: str) -> None:
        if tag == "ANNOTATION_VALUE":
            self.parser.CharacterDataHandler = None

    def span(self, identifier: str) -> tuple[str, str] | None:
        """An annotation's times in its media file."""
        for _ in self.tiers:  # each step leads to the tier above
            if identifier not in self.parents:
                break
            identifier = self.parents[identifier]
        first, second = self.spans.get(identifier, ("", ""))
        start, end = self.slots.get(first), self.slots.get(second)
        if start is None or end is None:
            return None
        if self.origin and start.isdecimal() and end.isdecimal():
            return str(int(start) + self.origin), str(int(end) + self.origin)
        return start, end
