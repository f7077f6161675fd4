"""Running a part once before training, so that a wrong shape is named together with the right one."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from earmark.errors import InputError
from earmark.parts import name_of


def noise(*shape: int) -> Tensor:
    """The same every time, and drawn without touching the run's random numbers."""
    return torch.randn(shape, generator=torch.Generator().manual_seed(0))


def probe(
    part: Callable[..., Any],
    role: str,
    call: str,
    inputs: Sequence[Any],
    shape: Sequence[int | None],
    training: bool = False,
) -> Tensor:
    """The part's output, if it has `shape`, where None stands for any size. `call` says how the role is called."""
    given = ", ".join(str(tuple(value.shape) if isinstance(value, Tensor) else value) for value in inputs)
    start = f"The {role} {name_of(part)} is called as {call}. Given {given}, it"
    modes = [(module, module.training) for module in part.modules()] if isinstance(part, nn.Module) else []
    try:
        for module, _ in modes:
            module.training = training  # in which a network would learn statistics from the probe
        with torch.no_grad():
            output = part(*inputs)
    except (RuntimeError, TypeError, ValueError, IndexError, AssertionError) as error:
        cause = str(error).strip().partition("\n")[0] or repr(error)
        raise InputError(f"{start} failed: {cause}") from error
    finally:
        for module, before in modes:
            module.training = before
    if not isinstance(output, Tensor):
        raise InputError(f"{start} returned a {type(output).__name__}, not a tensor.")
    sizes = zip(output.shape, shape, strict=False)
    if output.ndim != len(shape) or not all(size and wanted in (size, None) for size, wanted in sizes):
        expected = ", ".join("any" if size is None else str(size) for size in shape)
        raise InputError(f"{start} returned {tuple(output.shape)}, where it should return ({expected}).")
    return output


def module_of(thing: Any, role: str) -> nn.Module:
    if not isinstance(thing, nn.Module):
        raise InputError(f"The {role} {name_of(thing)} must be a torch.nn.Module.")
    return thing
