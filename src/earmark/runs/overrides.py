"""What the user typed, in Hydra's grammar."""

import re
from collections.abc import Iterable, Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser

from earmark.parts import TARGET, is_part

# Not Hydra's own settings, and no group with a package (a@b) or in a folder (a/b).
SETTING = re.compile(r"\+?(?!hydra\.)(\w[\w.-]*)=(.*)", re.DOTALL)


def forced(words: Iterable[str], folders: Iterable[Path] = ()) -> list[str]:
    """The words with `++` before each setting, so that Hydra takes any key and Earmark's own check judges it.

    Hydra would answer a typo by advising `+`, and knows neither a part's arguments nor a swept group's keys.
    `folders` hold the user's own config groups.
    """
    places = [files("earmark.conf"), *(folder for folder in folders if folder.is_dir())]
    groups = {entry.name for place in places for entry in place.iterdir() if entry.is_dir()}
    return [
        f"++{word.lstrip('+')}"
        if (match := SETTING.fullmatch(word)) and (match[1] not in groups or match[2].startswith("{"))
        else word
        for word in words
    ]


def typed_values(overrides: Iterable[str]) -> dict[str, str]:
    """Each key, without its `+`, and its value as it was typed."""
    pairs = (override.partition("=") for override in overrides if not re.match(r"[+~]*hydra[./]", override))
    return {key.lstrip("+"): value for key, _, value in pairs}


def swept_keys(overrides: Sequence[str]) -> frozenset[str]:
    parsed = OverridesParser.create().parse_overrides(list(overrides))
    return frozenset(
        override.get_key_element().lstrip("+") for override in parsed if override.is_sweep_override()
    )


def drop_merged(given: dict[str, Any], typed: dict[str, str]) -> None:
    """Leave each typed part with only the arguments that were typed. Hydra has merged it into what it replaces."""
    for key, text in typed.items():
        if TARGET in text and is_part(part := setting(given, key)):
            own = OverridesParser.create().parse_override(f"part={text}").value()
            kept = {
                other.removeprefix(f"{key}.").partition(".")[0]
                for other in typed
                if other.startswith(f"{key}.")
            }
            if isinstance(own, dict) and TARGET in own:
                for name in part.keys() - own.keys() - kept:
                    del part[name]


def overlaid(stored: dict[str, Any], composed: dict[str, Any], typed: Iterable[str]) -> dict[str, Any]:
    """The stored settings, except where the user has typed others.

    Naming the layout that the data has anyway, as in `data=folder`, keeps its other settings and its split.
    """
    settings = dict(stored)
    for key in typed:
        if key == "data" and stored["data"].get("layout", 0) == composed["data"].get("layout"):
            continue
        path = key.lstrip("~").rpartition("@")[2]
        *parents, last = path.split(".")
        holder = settings
        for name in parents:
            holder[name] = dict(holder[name]) if isinstance(holder.get(name), dict) else {}
            holder = holder[name]
        if key.startswith("~"):
            holder.pop(last, None)
        else:
            holder[last] = setting(composed, path)
    return settings


def setting(settings: Any, key: str) -> Any:
    """The value under a dotted key, or None."""
    for name in key.split("."):
        settings = settings.get(name) if isinstance(settings, dict) else None
    return settings


def flattened(settings: dict[str, Any]) -> dict[str, Any]:
    """Every value under its dotted key."""
    flat: dict[str, Any] = {}
    for key, value in settings.items():
        nested = isinstance(value, dict) and value
        flat |= {f"{key}.{k}": v for k, v in flattened(value).items()} if nested else {key: value}
    return flat
