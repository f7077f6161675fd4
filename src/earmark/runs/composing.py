"""From Hydra's config and the typed overrides to a request, for the commands and the Python calls alike."""

import logging
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, cast

from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.utils import create_config_search_path
from hydra.core.utils import setup_globals
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import MISSING, DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from earmark.corpus.corpus import Corpus
from earmark.errors import InputError
from earmark.fusion.members import find_members
from earmark.parts import Part, is_part
from earmark.runs.data_record import RECORDED, recorded_corpus
from earmark.runs.fine_tuning import inherit
from earmark.runs.overrides import drop_merged, flattened, forced, overlaid, setting
from earmark.runs.own_choices import FITTED
from earmark.runs.request import Request
from earmark.runs.run_folder import folder_of, stored_config

_STEPS = r"trainer\.(max_steps|refit_steps|minutes|end_early|epochs|precision|compile)"
NETWORKS_ONLY = {"forest": re.compile(rf"batch\.|{_STEPS}"), "quick_forest": re.compile(_STEPS)}
log = logging.getLogger(__name__)


def compose(name: str, overrides: Sequence[str]) -> DictConfig:
    """conf/`name`.yaml with the overrides. Hydra's public `compose` would take over the caller's GlobalHydra."""
    if not OmegaConf.has_resolver("now"):
        setup_globals()
    loader = ConfigLoaderImpl(create_config_search_path("pkg://earmark.conf"))
    try:
        return loader.load_configuration(name, forced(overrides), RunMode.RUN, from_shell=False)
    except HydraException as error:
        raise InputError(str(error).partition("\nConfig search path:")[0].strip()) from None


def plain(config: DictConfig, typed: dict[str, str]) -> dict[str, Any]:
    """The settings as dictionaries, without Hydra's own."""
    own = OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"])
    try:
        given = cast(dict[str, Any], OmegaConf.to_container(own, resolve=True))
    except OmegaConfBaseException as error:
        raise InputError(f"{error.full_key}: {str(error).splitlines()[0]}") from None
    drop_merged(given, typed)
    return given


def training_request(given: dict[str, Any], typed: dict[str, str], corpus: Corpus | None = None) -> Request:
    """With the settings of the run that `resume` or `rerun` names, or the architecture of `init_from`."""
    given, typed = dict(given), dict(typed)
    resume, rerun = given.pop("resume", None), given.pop("rerun", None)
    if resume or rerun:
        return _repeated(Path(str(resume or rerun)), given, typed, corpus)
    _require_values(given)
    kind = str(setting(given, "model.kind"))
    if kind in NETWORKS_ONLY and (idle := list(filter(NETWORKS_ONLY[kind].match, typed))):
        # No error, since a sweep over models gives all of them the same settings.
        log.warning(
            f"{', '.join(idle)}: only networks read this. A forest's size is model.trees and model.depth."
        )
    if kind == "quick_forest" and given["init_from"] and typed.get("features", "detector") != "detector":
        raise InputError("With init_from, a forest grows on that network's frames. Use features=detector.")
    if setting(given, "features.kind") == "detector":
        if kind != "quick_forest" or not (given["init_from"] or given["model"]["embedding"]):
            raise InputError(
                "features=detector needs model=forest, and init_from=RUN or model.embedding=NAME."
            )
        given["features"] = FITTED | given["features"] | {"kind": FITTED["kind"]}
    if given["init_from"]:
        objects = [value for value in flattened(given).values() if isinstance(value, Part)]
        given = inherit(given, typed, [*_names(given["allow"]), *objects])
    return Request(given, corpus, typed=tuple(typed))


def fusion_request(given: dict[str, Any], typed: dict[str, str]) -> Request:
    """With the members' data and scoring, as far as no others are typed."""
    given, corpus = dict(given), None
    if rerun := given.pop("rerun", None):
        return _repeated(Path(str(rerun)), given, typed, None)
    if runs := [folder for file in find_members(_names(given["members"])) if (folder := folder_of(file))]:
        theirs = [{key: stored_config(run)[key] for key in ("data", "scoring")} for run in runs]
        # Reading a layout of their own would run code that the user has not named.
        first = theirs[0] | ({"data": RECORDED} if is_part(theirs[0]["data"]) else {})
        other_layout = "data" in typed and given["data"].get("layout") != first["data"]["layout"]
        if not other_layout:
            given |= overlaid(first, given, [key for key in typed if key.partition(".")[0] in first])
            corpus = recorded_corpus(runs[0]) if given["data"] == RECORDED else None
            if any(_in_use(own) != _in_use(theirs[0]) for own in theirs):
                log.warning(
                    f"The members differ in their data or scoring. The fusion takes those of {runs[0]}."
                )
    _require_values(given)
    return Request(given, corpus)


def _repeated(source: Path, given: dict[str, Any], typed: dict[str, str], corpus: Corpus | None) -> Request:
    """A run's own settings, with those that the command names, such as the devices."""
    stored = stored_config(source)
    if "model" in given and not {"model", "trainer", "batch"} <= stored.keys():
        raise InputError(
            f"{source} does not hold all the settings of a training. If it is a fusion, repeat it with "
            "earmark fuse rerun=..."
        )
    settings = overlaid(stored, given, [key for key in typed if key not in ("resume", "rerun")])
    _require_values(settings)
    if corpus is None and settings.get("data") == RECORDED:
        corpus = recorded_corpus(source if source.is_dir() else source.parent)
    return Request(settings, corpus, typed=tuple(typed))


def _require_values(given: dict[str, Any]) -> None:
    for key, value in flattened(given).items():
        if isinstance(value, str) and value == MISSING:
            raise InputError(f"{key} is not set. Add {key}=... to the command.")


def _names(value: Any) -> list[str]:
    """A list that is needed before the config is checked. That check names any other value."""
    return list(map(str, value)) if isinstance(value, list) else []


def _in_use(settings: dict[str, Any]) -> dict[str, Any]:
    """Without the settings that are off, which a run of an earlier release lacks."""
    return {key: value for key, value in flattened(settings).items() if value}
