"""The layouts by name, with their settings, and the calls that read a corpus."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from importlib.resources import files
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal

import yaml
from pydantic import BeforeValidator, Field

from earmark.corpus.checks import check
from earmark.corpus.corpus import Corpus
from earmark.corpus.corpus import Folder as Place
from earmark.corpus.dcase2016 import TUT_FOLDS, read_task2, read_tut2016
from earmark.corpus.demo import demo
from earmark.corpus.desed import read_desed
from earmark.corpus.folder import read_folder
from earmark.corpus.label_settings import LabelSettings, data_settings
from earmark.corpus.notes import CorpusError, Note
from earmark.corpus.plans import Gather, Plan, read_planned
from earmark.corpus.preparing import VALIDATION_SHARE, checked, prepared
from earmark.corpus.recordings import CorpusReader
from earmark.errors import InputError
from earmark.parts import Part, is_part

_SIGNS = {
    "metadata/validation/validation.?sv": "desed",
    "dcase2016_task2_*": "dcase2016_task2",
    "evaluation_setup/*_fold1_train.txt": "tut2016",
    "TUT-sound-events-2016-development/": "tut2016",
}


def _absolute(root: Any) -> Any:
    """Of a folder, or of the `root` among a corpus's settings."""
    if isinstance(root, dict):
        return root | {"root": _absolute(root["root"])} if "root" in root else root
    if isinstance(root, list | tuple):
        return list(map(_absolute, root))
    if isinstance(root, str | int | float | PathLike):  # a folder called 2016 arrives as a number
        return str(Path(root if isinstance(root, PathLike) else str(root)).expanduser().absolute())
    return root


Roots = Annotated[str | Annotated[list[str], Field(min_length=1)], BeforeValidator(_absolute)]
Share = Annotated[float, Field(gt=0, lt=1)]


class Layout(LabelSettings):
    held_back: float = Field(ge=0, lt=1)

    @abstractmethod
    def plans(self) -> list[Plan]:
        """How to read each corpus that it stands for."""

    def read(self) -> Corpus:
        """The corpus with its automatic split, for which no audio is decoded."""
        return read_planned(self.plans(), complete=False)

    def corpus(self) -> Corpus:
        """The corpus with all that has to be made for training."""
        return read_planned(self.plans(), complete=True)

    def _plan(self, root: str, gather: Gather, share: float = VALIDATION_SHARE, seed: int = 0) -> Plan:
        reader = CorpusReader(**self.model_dump(include=set(LabelSettings.model_fields)))
        return Plan(Path(root), reader, gather, share, seed, self.held_back)

    def _members(self, entries: Sequence[str | dict[str, Any]], block: str) -> list[Plan]:
        """Corpora of any layout. Each takes the settings of this one, unless it has its own."""
        plans = []
        for number, entry in enumerate(entries):
            own = entry if isinstance(entry, dict) else {"root": entry}
            name = own.get("layout") or recognise(Path(str(own.get("root", ""))))
            given = _defaults(name)
            given |= self.model_dump(include=set(LAYOUTS[name].model_fields) - {"layout", "root", "corpora"})
            layout = data_settings(LAYOUTS[name], given | own, f"{block}.{number}")
            both = {
                "rename": (self.rename or {}) | (layout.rename or {}),
                "ignore": [*(self.ignore or []), *(layout.ignore or [])],
            }
            labelled_for = layout.classes if "classes" in own else None
            plans += [
                p._replace(labelled_for=labelled_for or ()) for p in layout.model_copy(update=both).plans()
            ]
        return plans


class Demo(Layout):
    layout: Literal["demo"]
    seed: int = Field(ge=0)
    size: float = Field(gt=0, le=1000)

    def plans(self) -> list[Plan]:
        return [self._plan("demo", lambda _root, _reader: demo(self.seed, self.size))]


class Folder(Layout):
    layout: Literal["folder"]
    root: Roots
    validation_share: Share
    seed: int = Field(ge=0)
    split_by_events: bool = False

    def plans(self) -> list[Plan]:
        if isinstance(self.root, list):
            return self._members(self.root, "data.root")
        plan = self._plan(self.root, read_folder, self.validation_share, self.seed)
        return [plan._replace(by_events=self.split_by_events)]


class Desed(Layout):
    layout: Literal["desed"]
    root: Roots

    def plans(self) -> list[Plan]:
        return [self._plan(root, read_desed) for root in _each(self.root)]


class Dcase2016Task2(Layout):
    layout: Literal["dcase2016_task2"]
    root: Roots

    def plans(self) -> list[Plan]:
        return [self._plan(root, read_task2) for root in _each(self.root)]


class Tut2016(Layout):
    layout: Literal["tut2016"]
    root: Roots
    scene: str
    fold: Annotated[int, Field(ge=1, le=TUT_FOLDS)] | None

    def plans(self) -> list[Plan]:
        gather = partial(read_tut2016, scene=self.scene, fold=self.fold)
        return [self._plan(root, gather) for root in _each(self.root)]


class Several(Layout):
    layout: Literal["several"]
    corpora: Annotated[list[str | dict[str, Any]], Field(min_length=1), BeforeValidator(_absolute)]
    validation_share: Share
    seed: int = Field(ge=0)
    split_by_events: bool = False

    def plans(self) -> list[Plan]:
        return self._members(self.corpora, "data.corpora")


AnyLayout = Annotated[
    Demo | Folder | Desed | Dcase2016Task2 | Tut2016 | Several, Field(discriminator="layout")
]
LAYOUTS: dict[str, type[Layout]] = {
    "folder": Folder,
    "desed": Desed,
    "dcase2016_task2": Dcase2016Task2,
    "tut2016": Tut2016,
    "several": Several,
    "demo": Demo,
}


def read_corpus(
    root: Place | Sequence[Place | dict[str, Any]] | None = None, layout: str | None = None, **settings: Any
) -> Corpus:
    """The corpus in a folder as it is trained on: checked, and with a validation part.

    The layout is recognised unless it is named, and `"demo"` needs no folder. `settings` are those under
    `data.`. A list of folders, or of dictionaries with a `root` and settings of their own, makes one corpus.
    """
    return corpus_from_settings(_data_block(root, layout, settings))


def read_layout(name: str | None, root: Place | Sequence[Place], **settings: Any) -> Corpus:
    """As `read_corpus`, before the leak checks and without the validation that would have to be made."""
    return _layout(_data_block(root, name, settings)).read()


def read_with_problems(
    root: Place | Sequence[Place], layout: str | None = None, **settings: Any
) -> tuple[Corpus, list[str]]:
    """As much of a corpus as can be read, and everything that is wrong with it, short of damage within its audio."""
    problems = []
    try:
        corpus = read_layout(layout, root, **settings)
    except CorpusError as error:
        corpus, problems = error.corpus, error.problems
    try:
        corpus = check(corpus)
        if not (problems or corpus.validation or corpus.folds):  # see whether validation can be made
            corpus = replace(corpus, notes=read_corpus(root, layout, **settings).notes)
    except CorpusError as error:
        corpus, problems = error.corpus, problems + error.problems
    except InputError as error:
        problems.append(str(error))
    faults = [note for note in corpus.notes if isinstance(note, Note) and note.fault]
    return corpus, problems + [case for note in faults for case in note.details]


def corpus_from_settings(data: dict[str, Any]) -> Corpus:
    """The corpus that a run's `data` block describes, by a `layout` or a `_target_`, as it is trained on."""
    layout = Part.model_validate(data) if is_part(data) else _layout(data)
    corpus = _from_own_layout(layout) if isinstance(layout, Part) else checked(layout.corpus())
    object.__setattr__(corpus, "source", layout.model_dump(mode="json"))
    return corpus


def recognise(root: Path) -> str:
    return next((layout for sign, layout in _SIGNS.items() if any(root.expanduser().glob(sign))), "folder")


def _from_own_layout(layout: Part) -> Corpus:
    corpus = layout.build()
    if not isinstance(corpus, Corpus):
        raise InputError(
            f"data: {layout.target} must return an earmark.Corpus, but gave a {type(corpus).__name__}. "
            "Build one with earmark.Corpus.from_tables."
        )
    return replace(prepared(corpus))  # a copy, since the function may keep its own


def _data_block(root: Any, layout: str | None, settings: dict[str, Any]) -> dict[str, Any]:
    if isinstance(root, list | tuple):
        entries = [entry if isinstance(entry, dict) else {"root": entry} for entry in root]
        named = {"layout": layout} if layout not in (None, "several") else {}
        if named and all(entry.keys() == {"root"} for entry in entries) and layout != "folder":
            return _defaults(layout) | {"root": root} | settings
        return _defaults("several") | {"corpora": [named | entry for entry in entries]} | settings
    if root is None and layout is None:
        raise InputError("Give the corpus's folder, or layout='demo'.")
    return _defaults(layout or recognise(Path(root))) | ({} if root is None else {"root": root}) | settings


def _defaults(name: str | None) -> dict[str, Any]:
    _require_layout(name)
    settings = yaml.safe_load((files("earmark.conf") / "data" / f"{name}.yaml").read_text())
    settings = settings.get("data", settings)  # a file that also chooses its scoring has a key for each
    return {key: value for key, value in settings.items() if value != "???"}


def _layout(data: dict[str, Any]) -> Layout:
    _require_layout(data.get("layout"))
    return data_settings(LAYOUTS[data["layout"]], data)


def _require_layout(name: object) -> None:
    if not isinstance(name, str) or name not in LAYOUTS:
        raise InputError(f"There is no layout {name!r}. Choose from {', '.join(LAYOUTS)}.")


def _each(roots: str | list[str]) -> list[str]:
    return roots if isinstance(roots, list) else [roots]
