"""CUDA graphs. A training step is thousands of brief kernels, and launching them takes longer than running them."""

from collections.abc import Callable
from typing import Generic, TypeVar

import torch
from torch import Tensor

REHEARSALS = 3  # ordinary calls, in which cuDNN picks its algorithms and the compiler does its work
T = TypeVar("T")


class Replayed(Generic[T]):
    """Records a function's kernels once, and from then on launches them as one. Other devices just call it.

    The arguments must keep their shapes, and nothing else in Python may steer the function. Each call overwrites
    the result of the last. torch's make_graphed_callables cannot record beside a DataLoader's pinning thread.
    """

    result: T

    def __init__(self, function: Callable[..., T]) -> None:
        self.function, self.calls = function, 0

    def __call__(self, *tensors: Tensor) -> T:
        if not tensors[0].is_cuda:
            return self.function(*tensors)
        if not self.calls:
            self.inputs = [torch.empty_like(tensor) for tensor in tensors]
            self.stream, self.graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
        for own, given in zip(self.inputs, tensors, strict=True):
            own.copy_(given)
        if self.calls < REHEARSALS:
            self.stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self.stream):
                self.result = self.function(*self.inputs)
            torch.cuda.current_stream().wait_stream(self.stream)
        else:
            if self.calls == REHEARSALS:
                with torch.cuda.graph(self.graph, stream=self.stream, capture_error_mode="thread_local"):
                    self.result = self.function(*self.inputs)
            self.graph.replay()
        self.calls += 1
        return self.result
