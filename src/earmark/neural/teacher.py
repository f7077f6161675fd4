"""An averaged teacher (Tarvainen and Valpola 2017), for any network."""

import torch
from pydantic import Field
from torch import Tensor

from earmark.neural.head import Network
from earmark.settings import Settings


class TeacherSettings(Settings):
    memory: float = Field(gt=0, le=1)  # the share of the steps that the average looks back over
    weight: float = Field(ge=0)  # of its labels in the loss, reached halfway through training

    def consistency_weight(self, step: float, steps: int) -> float:
        return self.weight * min(1, 2 * step / steps) ** 2

    def ema_rate(self, step: float, steps: int) -> float:
        """Early on it forgets faster, or it would be an average of untrained networks."""
        return 1 / max(1, min(self.memory * steps, step / 4))


@torch.no_grad()
def follow(teacher: Network, student: Network, rate: float) -> None:
    """Move the teacher's weights and statistics this share of the way to the student's."""
    own, others = (
        [t for t in (*n.parameters(), *n.buffers()) if t.is_floating_point()] for n in (teacher, student)
    )
    torch._foreach_lerp_(own, others, rate)


def pseudo_labels(frames: Tensor, possible: Tensor, known: Tensor) -> Tensor:
    """A teacher's frame scores as targets: sharpened, kept to each clip's `possible` classes, raised to the `known`.

    frames, known: (batch, frames, classes). possible: (batch, classes).
    """
    sharpened = frames.square() / (frames.square() + (1 - frames).square())
    return torch.maximum(sharpened * possible[:, None], known)
