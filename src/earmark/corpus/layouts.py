"""The layouts by name, with their settings."""

from abc import abstractmethod
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Literal

import yaml
from pydantic import AfterValidator, Field, TypeAdapter

from earmark.corpus.composed import HELD_BACK, hold_back, with_background
from earmark.corpus.corpus import Corpus
from earmark.corpus.dcase2016 import TUT_FOLDS, read_task2, read_tut2016
from earmark.corpus.demo import demo
from earmark.corpus.desed import read_desed
from earmark.corpus.fallback_split import fallback_split
from earmark.corpus.folder import read_folder
from earmark.settings import Settings, Text

Root = Annotated[Text, AfterValidator(lambda root: str(Path(root).expanduser().absolute()))]


class Layout(Settings):
    held_back: float = Field(ge=0, lt=1)

    @abstractmethod
    def read(self) -> Corpus: ...

    def corpus(self) -> Corpus:
        """The corpus as it is trained on."""
        corpus = with_background(self.read())
        if self.held_back or (corpus.isolated and not corpus.validation):
            return hold_back(corpus, self.held_back or HELD_BACK)
        return corpus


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
        return read_folder(
            Path(self.root),
            validation_share=self.validation_share,
            seed=self.seed,
            label_column=self.label_column,
        )

    def corpus(self) -> Corpus:
        corpus = super().corpus()
        return corpus if corpus.validation else fallback_split(corpus, self.validation_share, self.seed)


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


def read_layout(name: str, root: Path, **changes: object) -> Corpus:
    """The corpus in a folder, under the layout's default settings."""
    settings = yaml.safe_load((files("earmark.conf") / "data" / f"{name}.yaml").read_text())
    settings = settings.get("data", settings)  # a file that also chooses its scoring has a key for each
    layout: Layout = TypeAdapter(AnyLayout).validate_python(settings | {"root": str(root)} | changes)
    return layout.read()
