"""What this machine can do. It is probed, never assumed."""

import logging
import os
import re
import shutil
from functools import cache
from importlib.util import find_spec

import psutil
import torch

from earmark.errors import InputError

OLDEST_FOR_TRITON = (7, 0)  # compute capability
log = logging.getLogger(__name__)


def device_type(accelerator: str = "auto") -> str:
    """One of cuda, mps and cpu. `auto` never takes MPS, where BatchNorm has given wrong gradients."""
    if accelerator in ("auto", "gpu", "cuda") and torch.cuda.is_available():
        problem = _missing_kernels()
        if problem is None:
            return "cuda"
        if accelerator != "auto":
            raise InputError(f"trainer.accelerator={accelerator}: {problem}")
        _warn_once(f"Using the CPU: {problem}")
    if accelerator in ("gpu", "mps") and torch.backends.mps.is_available():
        return "mps"
    if accelerator not in ("auto", "cpu"):
        raise InputError(f"trainer.accelerator={accelerator}: there is no such device here. Use cpu or auto.")
    return "cpu"


def has_bfloat16(device: str | torch.device) -> bool:
    """Whether the hardware computes in bfloat16. Emulated, it is slower than float32."""
    kind = torch.device(device).type
    if kind == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return kind == "cpu" and torch.cpu._is_avx512_bf16_supported()


def can_compile(device: str | torch.device) -> bool:
    """Whether torch.compile has its tools: Triton and a C compiler for a GPU, and a C++ compiler for the CPU."""
    if torch.device(device).type == "cuda":
        new_enough = torch.cuda.get_device_capability(device) >= OLDEST_FOR_TRITON
        return new_enough and find_spec("triton") is not None and _has_program("CC", "gcc", "clang")
    return torch.device(device).type == "cpu" and _has_program("CXX", "g++", "clang++")


def free_memory(device: str | torch.device) -> int:
    """The bytes that new tensors can take on the device. MPS shares the CPU's memory."""
    if torch.device(device).type == "cuda":
        reusable = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return torch.cuda.mem_get_info(device)[0] + reusable
    return int(psutil.virtual_memory().available)


def launched_as_ranks() -> bool:
    """Whether srun or torchrun has started one process for each device."""
    return "TORCHELASTIC_RUN_ID" in os.environ or in_slurm_step()


def in_slurm_step() -> bool:
    """Whether this is one of several tasks of an `srun`.

    SLURM_NTASKS does not tell: a batch script has it too, and runs once. So does the shell of `srun --pty`.
    """
    return int(os.environ.get("SLURM_STEP_NUM_TASKS", 1)) > 1 and "SLURM_PTY_PORT" not in os.environ


def rank() -> int:
    """This process's number among those that were launched together, or 0."""
    if "TORCHELASTIC_RUN_ID" in os.environ:
        return int(os.environ["RANK"])
    return int(os.environ["SLURM_PROCID"]) if in_slurm_step() else 0


def _missing_kernels() -> str | None:
    """Why this build of torch cannot run on the card, if it cannot.

    Machine code (sm_86) runs on later cards of the same major version, and PTX (compute_86) on any later card.
    """
    built = re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(torch.cuda.get_arch_list()))
    card = torch.cuda.get_device_capability()
    if not built or any(  # ROCm has other names
        (int(major), int(minor)) <= card and (form == "compute" or int(major) == card[0])
        for form, major, minor in built
    ):
        return None
    versions = ", ".join(dict.fromkeys(f"{major}.{minor}" for _, major, minor in built))
    return (
        f"the GPU has compute capability {card[0]}.{card[1]}, and torch {torch.__version__} is built for "
        f"{versions}. To use the GPU, install a build of torch that supports it."
    )


def _has_program(variable: str, *usual: str) -> bool:
    return any(map(shutil.which, [os.environ[variable]] if os.environ.get(variable) else usual))


@cache
def _warn_once(message: str) -> None:
    log.warning(message)
