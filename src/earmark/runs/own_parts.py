"""Objects that were handed to `earmark.train`, as settings: a name and arguments that can make them again."""

import inspect
import logging
import math
import re
import zlib
from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from torch import nn

from earmark.errors import InputError, did_you_mean
from earmark.features.own import RATE_NAMES
from earmark.parts import INSTANCE, PARTIAL, TARGET, Part, is_part, name_of

IN_MODEL = ("encoder", "embedding", "loss", "optimiser")
IN_DETECTOR = ("features", "encoder", "embedding")
LISTS = {"augmentations": "augmentation", "callbacks": "callbacks"}
ROLES = (*IN_MODEL, "features", "logger", *LISTS)
log = logging.getLogger(__name__)


class _NotPlain(Exception):
    """A value that a config cannot hold."""


def with_parts(given: dict[str, Any], **parts: Any) -> dict[str, Any]:
    """The settings with these parts in place. Augmentations and callbacks are added to those that are there."""
    given = given | {"model": dict(given["model"])}
    for role, thing in parts.items():
        if role not in ROLES:
            raise InputError(f"train() takes no {role}. {did_you_mean(role, ROLES)}")
        if thing is None:
            continue
        if isinstance(thing, torch.optim.Optimizer):
            name = type(thing).__name__
            raise InputError(
                f"This {name} holds other parameters than the network's. Give its class, or "
                f"functools.partial({name}, ...)."
            )
        if group := LISTS.get(role):
            things = thing if isinstance(thing, Sequence) else [thing]
            added = {
                f"own_{number}": as_part(one, role == "augmentations") for number, one in enumerate(things)
            }
            given[group] = (given.get(group) or {}) | added
            continue
        part = thing if isinstance(thing, str) and role in IN_MODEL else as_part(thing, role == "loss")
        if role in IN_DETECTOR and isinstance(part, Part) and INSTANCE in part.arguments:
            name = part.target.rpartition(".")[2]
            log.warning(
                f"The arguments of this {name} cannot be read from it, so loading the detector will need one that "
                f"is made alike: allow=[{name}(...)]. To store them, pass functools.partial({name}, ...) "
                "with plain values."
            )
        if role == "features" and isinstance(part, Part) and part.value(*RATE_NAMES) is None:
            part = part.changed(sample_rate=given["features"].get("sample_rate", "auto"))
        (given["model"] if role in IN_MODEL else given)[role] = part
    return given


def as_part(thing: Any, called: bool) -> Part:
    """From a class, a function, a partial of either, an instance, or a dict with `_target_`."""
    if is_part(thing):
        return Part.model_validate(thing)
    if isinstance(thing, str | int | float | list | tuple | dict):
        raise InputError(
            f"{thing!r} is no part. Give one class, function or object, or choose a built-in part in the overrides."
        )
    maker, positional, named = (
        (thing.func, thing.args, thing.keywords) if isinstance(thing, partial) else (thing, (), {})
    )
    if not isinstance(maker, type) and not inspect.isroutine(maker):
        return _instance(thing)
    named = dict(zip(inspect.signature(maker).parameters, positional, strict=False)) | named
    try:
        part = Part.named(maker, **{name: _plain(value) for name, value in named.items()})
    except _NotPlain:
        part = _unknown(maker, named)
    # A function is the loss or the augmentation itself, and otherwise makes the part.
    if called and not isinstance(maker, type):
        part = part.changed(**{PARTIAL: True})
    return part.making(partial(maker, **named))


def _instance(thing: Any) -> Part:
    """Many classes keep their arguments as attributes. Such a guess counts only if it makes the same module."""
    arguments = {}
    for name, parameter in inspect.signature(type(thing)).parameters.items():
        try:
            if name in vars(thing) or name in getattr(thing, "_modules", ()):
                arguments[name] = _plain(getattr(thing, name))
        except (_NotPlain, TypeError):
            continue
        if name in arguments and arguments[name] == parameter.default:
            del arguments[name]
    if isinstance(thing, nn.Module):
        plain = {name: value for name, value in arguments.items() if not isinstance(value, Part)}
        for guess in (plain, arguments) if plain != arguments else (plain,):
            if _makes(part := Part.named(type(thing), **guess), thing):
                return part.holding(thing)
        return _unknown(type(thing), _structure(thing)).holding(thing)
    return _unknown(type(thing), arguments).holding(thing)


def _unknown(maker: Any, described: Any) -> Part:
    """Its checksum tells a run with another such object from this one."""
    return Part.named(maker, **{INSTANCE: zlib.crc32(_text(described).encode())})


def _makes(part: Part, module: nn.Module) -> bool:
    try:
        with torch.random.fork_rng([]):
            return _structure(part.build()) == _structure(module)
    except Exception:  # a wrong guess can fail in any way
        return False


def _structure(module: nn.Module) -> list[Any]:
    """All of a module but the values that a detector file holds."""
    stored, found = module.state_dict(), list[Any]()
    for name, inner in module.named_modules():
        attributes = {k: v for k, v in vars(inner).items() if not k.startswith("_") and k != "training"}
        attributes |= {k: v for k, v in inner.named_buffers(name, recurse=False) if k not in stored}
        shown = {k: v.tolist() if torch.is_tensor(v) else _text(v) for k, v in sorted(attributes.items())}
        found.append((name, name_of(inner), shown))
    return [*found, {name: None if nn.parameter.is_lazy(t) else tuple(t.shape) for name, t in stored.items()}]


def _text(value: Any) -> str:
    return re.sub(r" at 0x\w+", "", repr(list(value) if isinstance(value, tuple) else value))


def _plain(value: Any) -> Any:
    if value is None or type(value) in (bool, int, str) or (type(value) is float and math.isfinite(value)):
        return value
    if isinstance(value, list | tuple):
        return [_plain(inner) for inner in value]
    if isinstance(value, dict) and all(isinstance(key, str) and key != TARGET for key in value):
        return {key: _plain(inner) for key, inner in value.items()}
    if isinstance(value, type) and issubclass(value, nn.Module):  # such as an activation
        return Part.named(value, **{PARTIAL: True})
    if isinstance(value, nn.Module) and INSTANCE not in (part := _instance(value)).arguments:
        return part
    raise _NotPlain
