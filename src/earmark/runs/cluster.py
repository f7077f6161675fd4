"""Bringing Lightning's idea of the cluster into line with how this process was really launched."""

import os

from pytorch_lightning.utilities import rank_zero_only

from earmark.errors import InputError
from earmark.machine import in_slurm_step, rank


def join_ranks(devices: int | list[int], num_nodes: int) -> None:
    """Check that srun, if it started this process, has started one task for each device."""
    rank_zero_only.rank = rank()  # type: ignore[attr-defined]
    if not in_slurm_step() or "TORCHELASTIC_RUN_ID" in os.environ:
        return
    tasks, nodes = int(os.environ["SLURM_STEP_NUM_TASKS"]), int(os.environ["SLURM_STEP_NUM_NODES"])
    each = len(devices) if isinstance(devices, list) else devices
    if each == -1:  # all that a node has
        each = tasks // nodes
    if (tasks, nodes) != (each * num_nodes, num_nodes):
        raise InputError(
            f"srun has started {tasks} tasks, but trainer.devices={each} and trainer.num_nodes={num_nodes}. "
            f"Set trainer.devices={tasks // nodes} trainer.num_nodes={nodes}, or start one task for each device."
        )
    # Lightning refuses `--ntasks`, and takes every step of an `salloc` for an interactive shell.
    os.environ["SLURM_NTASKS_PER_NODE"] = str(each)
    if os.environ.get("SLURM_JOB_NAME") in ("bash", "interactive"):
        os.environ["SLURM_JOB_NAME"] = "earmark"
