"""From a model's outputs to events."""
