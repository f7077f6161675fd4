"""`earmark.load`: a detector from either kind of file. Only the runtime that the file needs is imported."""

from __future__ import annotations

from collections.abc import Iterable
from importlib.util import find_spec
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from earmark.errors import InputError
from earmark.formats.output import is_onnx

if TYPE_CHECKING:
    import torch

    from earmark.detector.detector import Detector
    from earmark.parts import Allowed


def load(
    path: str | PathLike[str], device: str | torch.device | None = None, allow: Iterable[Allowed] = ()
) -> Detector:
    """The detector in a file, a run's folder or an ONNX export, on `device` (by default CUDA if it can use that).

    A detector with parts of one's own needs `allow`: the names of their packages, or their classes or instances.
    An export holds its parts as ONNX operators, and needs no permission.
    """
    if is_onnx(Path(path)):
        if not find_spec("onnxruntime"):
            raise InputError(f"{path} needs ONNX Runtime: pip install onnxruntime.")
        from earmark.detector import onnx_file

        return onnx_file.load(Path(path)).to(device or "cpu")
    if not find_spec("torch"):
        raise InputError(
            f"{path} is no ONNX file, and any other detector needs torch. Run `earmark export` where Earmark is "
            "installed in full, or install it in full here."
        )
    from earmark.detector import file

    return file.load(path, device, allow)
