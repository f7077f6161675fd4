"""The decisions, with each probe of the hardware replaced."""

import os
from pathlib import Path

import pytest
import torch

import earmark
from earmark import machine

BUILD = ["sm_75", "sm_80", "sm_86", "sm_90"]


def pretend_card(monkeypatch, capability, built=BUILD):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda *_: capability)
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: built)


@pytest.mark.parametrize(
    ("capability", "built", "device"),
    [
        ((8, 9), BUILD, "cuda"),
        ((7, 5), BUILD, "cuda"),
        ((7, 0), BUILD, "cpu"),
        ((12, 0), BUILD, "cpu"),
        ((12, 0), [*BUILD, "compute_90"], "cuda"),
        ((12, 1), ["sm_100", "sm_120a"], "cuda"),
        ((9, 0), ["gfx90a"], "cuda"),
    ],
)
def test_a_card_is_used_if_torch_has_kernels_for_it(monkeypatch, capability, built, device):
    pretend_card(monkeypatch, capability, built)
    assert machine.device_type("auto") == device


def test_an_old_card_is_named_once_and_refused_if_asked_for(monkeypatch, caplog):
    pretend_card(monkeypatch, (6, 1))
    assert [machine.device_type("auto") for _ in range(2)] == ["cpu", "cpu"]
    assert caplog.text.count("compute capability 6.1") == 1
    with pytest.raises(earmark.InputError, match=r"built for 7\.5, 8\.0"):
        machine.device_type("cuda")


def test_mps_is_used_only_if_asked_for(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    assert [machine.device_type(name) for name in ("auto", "mps", "gpu")] == ["cpu", "mps", "mps"]


@pytest.mark.parametrize(
    ("capability", "triton", "compiler", "expected"),
    [
        ((8, 0), 1, "gcc", True),
        ((8, 0), None, "gcc", False),
        ((8, 0), 1, "cl", False),
        ((6, 1), 1, "gcc", False),
    ],
)
def test_compiling_needs_triton_and_a_compiler(monkeypatch, capability, triton, compiler, expected):
    pretend_card(monkeypatch, capability)
    monkeypatch.delenv("CC", raising=False)
    monkeypatch.setattr(machine, "find_spec", lambda _: triton)
    monkeypatch.setattr(machine.shutil, "which", lambda name: name == compiler)
    assert machine.can_compile("cuda") is expected


def test_free_memory_counts_what_torch_holds_in_reserve(monkeypatch):
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (1000, 4000))
    monkeypatch.setattr(torch.cuda, "memory_reserved", lambda _: 500)
    monkeypatch.setattr(torch.cuda, "memory_allocated", lambda _: 200)
    assert machine.free_memory("cuda:0") == 1300
    assert 0 < machine.free_memory("cpu") < 2**50


@pytest.mark.parametrize(
    ("variables", "ranks", "rank"),
    [
        ("", False, 0),
        ("SLURM_NTASKS=4 SLURM_PROCID=0", False, 0),  # sbatch without srun
        ("SLURM_NTASKS=4 SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=1", False, 0),
        ("SLURM_NTASKS=4 SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=4 SLURM_PTY_PORT=1", False, 0),
        ("SLURM_NTASKS=4 SLURM_PROCID=3 SLURM_STEP_NUM_TASKS=4", True, 3),
        ("SLURM_PROCID=1 SLURM_STEP_NUM_TASKS=2 TORCHELASTIC_RUN_ID=x RANK=5", True, 5),  # srun torchrun
    ],
)
def test_only_srun_and_torchrun_launch_ranks(monkeypatch, variables, ranks, rank):
    monkeypatch.setattr(os, "environ", dict(pair.split("=") for pair in variables.split()))
    assert (machine.launched_as_ranks(), machine.rank()) == (ranks, rank)


def test_every_kernel_is_compiled_through_the_one_decorator():
    sources = Path(earmark.__file__).parent.rglob("*.py")
    assert [file.name for file in sources if "cache=True" in file.read_text("utf-8")] == ["compiled.py"]
