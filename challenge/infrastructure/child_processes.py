"""Tie a child process to its parent, so that killing the parent leaves no orphan behind."""

import ctypes
import os
import sys

_PR_SET_PDEATHSIG = 1


def die_with_parent(parent: int, signal: int) -> None:
    """Have the kernel send `signal` to the calling process when its parent dies. This works only on Linux."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, int(signal))
        if os.getppid() != parent:
            os._exit(1)
