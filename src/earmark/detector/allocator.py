"""Requests to glibc's allocator. Elsewhere they do nothing.

Its settings last as long as the process, so only the commands change them, and never a call from a host program.
"""

import ctypes
import platform

M_TRIM_THRESHOLD, M_TOP_PAD, M_MMAP_THRESHOLD, M_MMAP_MAX = -1, -2, -3, -4
_GLIBC = ctypes.CDLL("libc.so.6") if platform.libc_ver()[0] == "glibc" else None


def keep_freed_memory() -> None:
    """For training: do not hand each large tensor back to the system, only to fault it in again a step later."""
    if _GLIBC:
        _GLIBC.mallopt(M_MMAP_MAX, 0)
        _GLIBC.mallopt(M_TRIM_THRESHOLD, 2**31 - 1)


def keep_a_batch_of_memory() -> None:
    """For detection: the same, but within a bound, since a job may run for weeks."""
    if _GLIBC:
        _GLIBC.mallopt(M_MMAP_THRESHOLD, 2**25)  # the most that it takes
        _GLIBC.mallopt(M_TOP_PAD, 2**28)


def return_freed_memory() -> None:
    """For long recordings: the few bytes kept from each block would otherwise pin the holes between them."""
    if _GLIBC:
        _GLIBC.malloc_trim(0)
