"""Splitting an archive among jobs that never talk to each other."""

import heapq
from collections.abc import Mapping
from numbers import Integral

from earmark.errors import InputError

Shard = tuple[int, int]  # the Kth of N, counted from 1


def checked_shard(shard: Shard) -> Shard:
    is_pair = isinstance(shard, tuple | list) and len(shard) == 2
    if is_pair and all(isinstance(value, Integral) for value in shard) and 1 <= shard[0] <= shard[1]:
        return int(shard[0]), int(shard[1])
    raise InputError(
        f"There is no shard {shard!r}. Give K and N for the Kth of N shards, where K is counted from 1 to N."
    )


def names_in(shard: Shard, durations: Mapping[str, float]) -> set[str]:
    """The recordings of one shard. The longest go first, each to the shard that has the least audio so far.

    So no two shards differ by more than one recording's length, and the order of `durations` has no say.
    """
    number, count = shard
    loads = [(0.0, other) for other in range(1, min(count, len(durations)) + 1)]
    names = set()
    for name in sorted(durations, key=lambda name: (-durations[name], name)):
        seconds, least = loads[0]
        heapq.heapreplace(loads, (seconds + durations[name], least))
        if least == number:
            names.add(name)
    return names
