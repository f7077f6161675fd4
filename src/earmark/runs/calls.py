"""`earmark.train` and `earmark.fuse`. They run the same code as the commands."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from omegaconf import DictConfig

from earmark.corpus.corpus import Corpus, Folder
from earmark.corpus.layouts import LAYOUTS, recognise
from earmark.corpus.preparing import prepared
from earmark.errors import InputError
from earmark.parts import Part
from earmark.runs import fusing
from earmark.runs.composing import compose, fusion_request, plain, training_request
from earmark.runs.data_record import RECORDED
from earmark.runs.overrides import flattened, overlaid, typed_values
from earmark.runs.own_parts import with_parts
from earmark.runs.request import Run


def train(
    corpus: Corpus | Folder | None = None,
    out: Folder | None = None,
    overrides: Sequence[str] = (),
    **parts: Any,
) -> Run:
    """Train a detector, as `earmark train` does, and return the run with its `detector`, `metrics` and `folder`.

    `corpus` is a `Corpus`, or a folder whose layout is recognised. Without one, the `data` settings apply, which
    by default make the demo corpus. `out` is the run's folder, by default outputs/DATE/TIME. If it holds this
    same run, training goes on from the checkpoint, or the finished run is returned. `overrides` are written as
    on the command line, such as `["model=forest", "seed=1"]`.

    `parts` are objects of your own: `features`, `encoder`, `embedding`, `loss`, `optimiser` and `logger`, and
    lists of `augmentations` and `callbacks`.

    The caller's Hydra, logging and random state stay as they are. To see the corpus's summary and the automatic
    choices, let the logger "earmark" show INFO.
    """
    from pytorch_lightning.utilities.seed import isolate_rng  # which `fuse` should not wait for

    from earmark.runs import run

    overrides = _listed(overrides)
    typed = typed_values(overrides)
    data, corpus = _data_settings(corpus, typed)
    # A layout's config file also chooses its scoring.
    layout = [f"data={data['layout']}"] if data.get("layout") in LAYOUTS and "data" not in typed else []
    config = compose("train", [*layout, *overrides])
    given = composed = plain(config, typed)
    if data:
        defaults = composed["data"] if layout or "data" in typed else {}
        given = overlaid(composed | {"data": defaults | data}, composed, _data_keys(typed))
    given = with_parts(given, **parts)
    # The corpus and the objects count as typed, so they also apply to a run that is resumed or fine-tuned.
    objects = [key for key, value in flattened(given).items() if isinstance(value, Part)]
    keys = [*["data"] * bool(data), *(f"data.{key}" for key in data), *objects]
    request = training_request(given, dict.fromkeys(keys, "") | typed, corpus)
    with isolate_rng(include_cuda=False):
        return run.train(request, _folder(out or given["resume"], config))


def fuse(members: Iterable[Run | Folder], out: Folder | None = None, overrides: Sequence[str] = ()) -> Run:
    """Fuse finished runs into one detector, as `earmark fuse` does, and return the fusion as a run.

    A member is what `earmark.train` returned, a detector file, or the folder of a run or a sweep. The fusion is
    chosen on the members' own validation data. `overrides` such as `["fusion=mean"]` change the method, the
    data or the scoring. A member with parts of its own needs `"allow=[package]"`, unless it is given as a run.
    """
    members, overrides = _listed(members), _listed(overrides)
    config, typed = compose("fuse", overrides), typed_values(overrides)
    given = plain(config, typed)
    given["members"] = [*map(os.fspath, members), *given["members"]]
    allow = tuple(part for member in members if isinstance(member, Run) for part in member.allow)
    return fusing.fuse(replace(fusion_request(given, typed), allow=allow), _folder(out, config))


def _data_settings(
    corpus: Corpus | Folder | None, typed: dict[str, str]
) -> tuple[dict[str, Any], Corpus | None]:
    """The `data` settings that stand for the corpus, and the corpus itself unless it has to be read."""
    if corpus is None:
        return {}, None
    if not isinstance(corpus, Corpus):
        layout = {} if "data" in typed else {"layout": recognise(Path(corpus))}
        return {"root": os.fspath(corpus)} | layout, None
    if "data" in typed or (corpus.source is None and _data_keys(typed)):
        raise InputError(
            "The overrides set data, but a Corpus is given. Give those settings where the corpus is read or built."
        )
    return corpus.source or RECORDED, None if _data_keys(typed) else prepared(corpus)


def _data_keys(typed: dict[str, str]) -> list[str]:
    return [key for key in typed if key.startswith("data.")]


def _listed(values: Any) -> list[Any]:
    return [values] if isinstance(values, str | os.PathLike) else list(values)


def _folder(out: Folder | None, config: DictConfig) -> Path:
    return Path(os.path.abspath(Path(out or str(config.hydra.run.dir)).expanduser()))  # noqa: PTH100 (as Hydra)
