"""Parts that are named by `_target_` or given as objects: encoders, losses, callbacks and the like."""

import inspect
import pkgutil
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import deepcopy
from functools import partial
from pathlib import Path
from typing import Any, Self, TypeAlias

from pydantic import Discriminator, PrivateAttr, Tag, model_serializer, model_validator

from earmark.errors import InputError, described, did_you_mean
from earmark.settings import Settings

TARGET, PARTIAL, INSTANCE = "_target_", "_partial_", "_instance_"
# What Earmark's own configs name. Loading these needs no permission.
SHIPPED = ("nnAudio.features.CQT2010v2", "nnAudio.features.MelSpectrogram")

Allowed: TypeAlias = "str | Part | Callable[..., Any]"  # a package's name, or a class, partial or instance


class Part(Settings):
    """A class or function by name, with its arguments. It is written as `{_target_: name, **arguments}`.

    An argument may be a part itself. `_partial_: true` stands for the function rather than its result.
    `_instance_` marks an object whose arguments are not known, so that it can only be given, not made.
    """

    target: str
    arguments: dict[str, Any]
    _maker: Callable[..., Any] | None = PrivateAttr(None)  # the target, where it need not be imported
    _instance: Any = PrivateAttr(None)

    @model_validator(mode="before")
    @classmethod
    def _read(cls, given: Any) -> Any:
        if not isinstance(given, dict) or TARGET not in given:
            raise ValueError("a part of your own is written as {_target_:package.Name,argument:value}")
        return {"target": given[TARGET], "arguments": _nested({k: given[k] for k in given if k != TARGET})}

    @model_serializer
    def _written(self) -> dict[str, Any]:
        return {TARGET: self.target, **self.arguments}

    @classmethod
    def named(cls, maker: Callable[..., Any], /, **arguments: Any) -> Self:
        part = cls.model_validate({TARGET: name_of(maker), **arguments})
        part._maker = maker
        return part

    def __deepcopy__(self, memo: Any = None) -> Self:
        """A part never changes, and a callback or logger that it holds must stay the user's own."""
        return self

    def making(self, maker: Callable[..., Any]) -> Self:
        """This part, made by a partial that holds its arguments as they were given."""
        self._maker = maker
        return self

    def holding(self, instance: Any) -> Self:
        """This part, standing for an object that exists already."""
        self._instance = instance
        return self

    def changed(self, /, **arguments: Any) -> Self:
        return self.model_copy(update={"arguments": self.arguments | arguments})

    def value(self, *names: str) -> Any:
        """The first of these that is an argument, an attribute of the given object, or a default of the target."""
        found = [self.arguments.get(name, getattr(self._instance, name, None)) for name in names]
        if self._instance is None:
            known = self.parameters
            found += [getattr(self.maker, name, None) for name in names]
            found += [known[name].default for name in names if name in known]
        return next((value for value in found if isinstance(value, int | float | str)), None)

    def without_unused(self, *names: str) -> Self:
        """Leave out those of these arguments that were meant for Earmark, since the target has none of the name."""
        unused = set(names) - (set() if INSTANCE in self.arguments else self.parameters.keys())
        return self.model_copy(
            update={"arguments": {k: v for k, v in self.arguments.items() if k not in unused}}
        )

    @property
    def parameters(self) -> Mapping[str, inspect.Parameter]:
        return inspect.signature(self.maker).parameters

    @property
    def parts(self) -> list["Part"]:
        return [self, *(part for inner in _inner(self.arguments) for part in inner.parts)]

    @property
    def maker(self) -> Callable[..., Any]:
        return self._maker or _imported(self.target)

    def bound(self, /, **context: Any) -> Callable[..., Any]:
        """The target with its arguments, and with each value of `context` for which it has no default."""
        if self._instance is not None:
            return self._instance
        if INSTANCE in self.arguments and not isinstance(self._maker, partial):
            raise InputError(
                f"{self.target} was given as an object whose arguments are not known. Give it again, from Python."
            )
        held = self._maker.keywords if isinstance(self._maker, partial) else {}
        arguments = built({k: v for k, v in self.arguments.items() if k not in (PARTIAL, INSTANCE, *held)})
        known = self.parameters
        if not any(p.kind == p.VAR_KEYWORD for p in known.values()) and (odd := arguments.keys() - known):
            raise InputError(f"{self.target} takes no {min(odd)}. {did_you_mean(min(odd), known)}")
        lacking = [name for name, p in known.items() if p.default is p.empty or p.default is None]
        return partial(self.maker, **{k: context[k] for k in lacking if k in context} | arguments)

    def build(self, /, **context: Any) -> Any:
        """A new object. A module that was given as an object is copied, so that training leaves it as it is."""
        if self._instance is not None:
            return _copied(self._instance) if hasattr(self._instance, "named_modules") else self._instance
        if self.arguments.get(PARTIAL):
            return self.bound() if len(self.arguments) > 1 else self.maker
        make = self.bound(**context)
        try:
            inspect.signature(make).bind()
        except TypeError as error:
            is_function = inspect.isfunction(self.maker)
            remedy = f" If this function is the part itself, add {PARTIAL}:true." if is_function else ""
            raise InputError(f"{self.target} cannot be made: {error}.{remedy}") from None
        try:
            return make()
        except InputError:
            raise
        except Exception as error:  # other people's code refuses an argument in any way
            raise InputError(f"{self.target} cannot be made: {described(error)}") from error

    def admit(self, allow: Sequence[Allowed]) -> None:
        """Make sure that building this part, which a file has named, runs only code that the user allows."""
        own = [part for part in allow if isinstance(part, Part) and part.target == self.target]
        if own:
            same = min(own, key=lambda part: part.model_dump() != self.model_dump())
            self._maker, self._instance = same.maker, same._instance
            return
        for thing in filter(callable, allow):
            maker = thing.func if isinstance(thing, partial) else thing
            # A notebook's class may since have moved to a module.
            if name_of(maker).rpartition(".")[2] == self.target.rpartition(".")[2]:
                if not isinstance(maker, type) and not inspect.isfunction(maker):
                    self._maker, self._instance = type(thing), thing
                    return
                if INSTANCE not in self.arguments or thing is not maker:
                    self._maker = thing if INSTANCE in self.arguments else maker
                    return
        self._admit_by_name({thing for thing in allow if isinstance(thing, str)})

    def _admit_by_name(self, packages: set[str]) -> None:
        package, name = self.target.partition(".")[0], self.target.rpartition(".")[2]
        if INSTANCE in self.arguments:
            raise InputError(
                f"This detector holds a {self.target} whose arguments are not known. Hand over one that is made "
                f"as in training: earmark.load(path, allow=[{name}(...)])."
            )
        if self.target in SHIPPED:
            return
        if package not in packages:
            remedy = (
                f'add --allow {package}, allow=[{package}] to train or fuse, or allow=["{package}"] in Python'
            )
            if package == "__main__":
                remedy = f"hand its class over: earmark.load(path, allow=[{name}])"
            raise InputError(
                f"This detector needs {self.target}, and loading it would run the code of {package}. "
                f"If you trust that, {remedy}."
            )
        # Otherwise `mine.os.system` would pass for a part of `mine`.
        if (home := name_of(self.maker).partition(".")[0]) not in packages:
            raise InputError(f"{self.target} is code of {home}. If you trust that too, allow {home}.")


def is_part(value: Any) -> bool:
    return isinstance(value, Part) or (isinstance(value, dict) and TARGET in value)


# A setting that is built in or a part: Annotated[Annotated[..., BUILT_IN] | Annotated[Part, OWN], WHOSE].
BUILT_IN, OWN = Tag("built in"), Tag("own part")
WHOSE = Discriminator(lambda value: OWN.tag if is_part(value) else BUILT_IN.tag)


def name_of(thing: Any) -> str:
    thing = thing.func if isinstance(thing, partial) else thing
    named = thing if hasattr(thing, "__qualname__") else type(thing)
    return f"{named.__module__}.{named.__qualname__}"


def _copied(module: Any) -> Any:
    """torch cannot copy the buffers of a lazy layer that has not run yet, so those are made anew."""
    lazy = [buffer for buffer in module.buffers() if hasattr(buffer, "materialize")]
    return deepcopy(module, {id(buffer): type(buffer)(dtype=buffer.dtype) for buffer in lazy})


def _imported(target: str) -> Callable[..., Any]:
    if (here := str(Path.cwd())) not in sys.path:
        sys.path.append(here)  # a command, unlike a script, does not look beside itself
    try:
        found = pkgutil.resolve_name(target)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(
            f"{target} cannot be imported ({error}). Run from the folder that holds it, or install its package."
        ) from None
    if not callable(found):
        raise InputError(f"{target} is no class or function.")
    return found


def _nested(value: Any) -> Any:
    if is_part(value):
        return Part.model_validate(value)
    return _mapped(_nested, value)


def built(value: Any) -> Any:
    """A value with an object in place of each part in it."""
    return Part.model_validate(value).build() if is_part(value) else _mapped(built, value)


def _mapped(change: Callable[[Any], Any], value: Any) -> Any:
    if isinstance(value, dict):
        return {key: change(inner) for key, inner in value.items()}
    return [change(inner) for inner in value] if isinstance(value, list) else value


def _inner(value: Any) -> Iterator[Part]:
    if isinstance(value, Part):
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _inner(inner)
