"""An averaged teacher (Tarvainen and Valpola 2017), for any network."""

import torch
from pydantic import Field
from torch import Tensor

from earmark.neural.head import Network
from earmark.settings import Settings


class TeacherSettings(Settings):
    memory: float = Field(gt=0, le=1)  # the share of the steps that the average looks back over
    weight: float = Field(ge=0)  # of its labels in the loss, reached halfway through training

    def trust(self, step: int, steps: int) -> float:
        return self.weight * min(1, 2 * step / steps) ** 2

    def pace(self, step: int, steps: int) -> float:
        """Early on it forgets faster, or it would be an average of untrained networks."""
        return 1 / max(1, min(self.memory * steps, step / 4))


@torch.no_grad()
def follow(teacher: Network, student: Network, share: float) -> None:
    """Move the teacher's weights and statistics that share of the way to the student's."""
    own, others = (
        [t for t in (*n.parameters(), *n.buffers()) if t.is_floating_point()] for n in (teacher, student)
    )
    torch._foreach_lerp_(own, others, share)


@torch.no_grad()
def labels(teacher: Network, bands: Tensor, heard: Tensor, possible: Tensor, known: Tensor) -> Tensor:
    """Frame targets (batch, frames, classes), kept to each clip's `possible` classes and raised to the `known`."""
    frames = teacher.eval().predict(bands, heard).frames
    sharpened = frames.square() / (frames.square() + (1 - frames).square())
    return torch.maximum(sharpened * possible[:, None], known)
