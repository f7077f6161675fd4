"""The layouts by name, with their settings."""

from abc import abstractmethod
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any, Literal

import yaml
from pydantic import AfterValidator, Field, TypeAdapter, ValidationError

from earmark.corpus.corpus import Corpus
from earmark.corpus.dcase2016 import TUT_FOLDS, read_task2, read_tut2016
from earmark.corpus.demo import demo
from earmark.corpus.desed import read_desed
from earmark.corpus.folder import read_folder
from earmark.corpus.preparing import completed, prepared, with_split
from earmark.corpus.recordings import CorpusReader
from earmark.errors import InputError
from earmark.settings import Settings, Text

__all__ = ["AnyLayout", "corpus_from_settings", "prepared", "read_corpus", "read_layout"]

Root = Annotated[Text, AfterValidator(lambda root: str(Path(root).expanduser().absolute()))]


class Layout(Settings):
    held_back: float = Field(ge=0, lt=1)

    @abstractmethod
    def read(self) -> Corpus: ...

    def corpus(self) -> Corpus:
        """The corpus as it is trained on."""
        return completed(self.read(), self.held_back)


class Demo(Layout):
    layout: Literal["demo"]
    seed: int = Field(ge=0)
    size: float = Field(gt=0, le=1000)

    def read(self) -> Corpus:
        return demo(self.seed, self.size)


class Folder(Layout):
    layout: Literal["folder"]
    root: Root
    validation_share: float = Field(gt=0, lt=1)
    seed: int = Field(ge=0)
    label_column: str | None

    def read(self) -> Corpus:
        corpus = read_folder(Path(self.root), CorpusReader(self.label_column))
        return with_split(corpus, self.validation_share, self.seed)

    def corpus(self) -> Corpus:
        return completed(self.read(), self.held_back, self.validation_share, self.seed)


class Desed(Layout):
    layout: Literal["desed"]
    root: Root

    def read(self) -> Corpus:
        return read_desed(Path(self.root))


class Dcase2016Task2(Layout):
    layout: Literal["dcase2016_task2"]
    root: Root

    def read(self) -> Corpus:
        return read_task2(Path(self.root))


class Tut2016(Layout):
    layout: Literal["tut2016"]
    root: Root
    scene: str
    fold: Annotated[int, Field(ge=1, le=TUT_FOLDS)] | None

    def read(self) -> Corpus:
        return read_tut2016(Path(self.root), self.scene, self.fold)


AnyLayout = Annotated[Demo | Folder | Desed | Dcase2016Task2 | Tut2016, Field(discriminator="layout")]
LAYOUT_NAMES = ("folder", "desed", "dcase2016_task2", "tut2016")


_SIGNS = {
    "metadata/validation/validation.?sv": "desed",
    "dcase2016_task2_*": "dcase2016_task2",
    "evaluation_setup/*_fold1_train.txt": "tut2016",
    "TUT-sound-events-2016-development/": "tut2016",
}


def read_corpus(root: str | Path | None = None, layout: str | None = None, **settings: Any) -> Corpus:
    """The corpus in a folder, as it is trained on. `settings` are those under `data.`."""
    if root is None and layout is None:
        raise InputError("Give the corpus's folder, or layout='demo'.")
    given = {} if root is None else {"root": str(root)}
    return corpus_from_settings(_defaults(layout or recognise(Path(str(root)))) | given | settings)


def corpus_from_settings(data: dict[str, Any]) -> Corpus:
    """The corpus that a run's `data` block describes, as it is trained on."""
    layout = _layout(data)
    corpus = prepared(layout.corpus())
    object.__setattr__(corpus, "source", layout.model_dump(mode="json"))
    return corpus


def recognise(root: Path) -> str:
    return next((layout for sign, layout in _SIGNS.items() if any(root.expanduser().glob(sign))), "folder")


def read_layout(name: str, root: Path, **changes: object) -> Corpus:
    """The corpus in a folder, under the layout's default settings."""
    return _layout(_defaults(name) | {"root": str(root)} | changes).read()


def _defaults(name: str) -> dict[str, Any]:
    if name not in ("demo", *LAYOUT_NAMES):
        raise InputError(f"There is no layout {name!r}. Choose from {', '.join(LAYOUT_NAMES)} and demo.")
    settings = yaml.safe_load((files("earmark.conf") / "data" / f"{name}.yaml").read_text())
    return dict(settings.get("data", settings))  # a file that also chooses its scoring has a key for each


def _layout(data: dict[str, Any]) -> Layout:
    try:
        return TypeAdapter(AnyLayout).validate_python(data)
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(["data", *map(str, first["loc"][1:2])])
        raise InputError(f"{key}: {first['msg']}.") from None
