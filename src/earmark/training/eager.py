"""Running a network on recordings in the middle of its training."""

from collections.abc import Iterable, Iterator

import numpy as np
import torch
from torch import Tensor

from earmark.windows import Model, outputs_of


def eager_outputs(model: Model, recordings: Iterable[Tensor]) -> Iterator[np.ndarray]:
    """`outputs_of` without the compiled encoder, which would be compiled anew for each length."""
    with torch.compiler.set_stance("force_eager"):
        yield from outputs_of(model, (samples.numpy() for samples in recordings))
