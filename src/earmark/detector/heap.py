"""Two requests to glibc's allocator. Elsewhere they do nothing."""

import ctypes
import platform

M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4
_GLIBC = ctypes.CDLL("libc.so.6") if platform.libc_ver()[0] == "glibc" else None


def keep_freed_memory() -> None:
    """For training: do not hand each large tensor back to the system, only to fault it in again a step later."""
    if _GLIBC:
        _GLIBC.mallopt(M_MMAP_MAX, 0)
        _GLIBC.mallopt(M_TRIM_THRESHOLD, 2**31 - 1)


def return_freed_memory() -> None:
    """For long recordings: the few bytes kept from each block would otherwise pin the holes between them."""
    if _GLIBC:
        _GLIBC.malloc_trim(0)
