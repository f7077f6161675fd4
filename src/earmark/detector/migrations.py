"""From what earlier formats stored to today's. Settings that were added since have their old values as defaults."""

import re
from collections.abc import Mapping

from torch import Tensor

# Format 1 knew one front end. Whisper's own, in `encoder.log_mel`, keeps its name.
_LOG_MEL = re.compile(r"^(\w+)\.log_mel\.")


def migrated_weights(weights: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Of a detector file or a checkpoint, where each name starts with its model's number or role."""
    return {_LOG_MEL.sub(r"\1.front_end.", name): tensor for name, tensor in weights.items()}
