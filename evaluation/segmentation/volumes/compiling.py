"""Compile the segmentation kernels with Numba, and load them quickly from its cache on disk."""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TypeVar, cast

from numba import njit
from numba.core.base import BaseContext
from numba.core.caching import FunctionCache
from numba.core.runtime.nrt import rtsys

Function = TypeVar("Function", bound=Callable[..., object])

# Kernels in other files include code from these, and from no others.
_SHARED_FILES = ("bits.py", "blocks.py", "compiling.py")


def kernel(function: Function) -> Function:
    """Compile a function at its first call with each combination of types. It runs without the GIL."""
    return _cached(function, nogil=True)


def brief_kernel(function: Function) -> Function:
    """Compile a kernel that keeps the GIL, because getting it back from another thread would take longer."""
    return _cached(function, nogil=False)


def _cached(function: Function, *, nogil: bool) -> Function:
    dispatcher = njit(nogil=nogil)(function)
    # `cache=True` would put Numba's own cache here.
    dispatcher._cache = _KernelCache(function)  # type: ignore[attr-defined, no-untyped-call]
    return cast(Function, dispatcher)


def inlined(function: Function) -> Function:
    """Compile a function into each kernel that calls it."""
    return cast(Function, njit(inline="always")(function))


class _KernelCache(FunctionCache):
    """Numba's cache of one function's machine code, with two changes."""

    def load_overload(self, sig: object, target_context: BaseContext) -> object:
        """Load machine code without setting up the compiler.

        Numba would first import all that it can compile, and SciPy with it, which takes longer than scoring
        thirty scans. Our kernels need only its memory allocator. Compiling still does the whole set-up.
        """
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)  # type: ignore[no-untyped-call]

    def _index_key(self, sig: object, codegen: object) -> object:
        """Make machine code stale when a shared file changes. Numba looks only at the kernel's own file."""
        return super()._index_key(sig, codegen), _shared_digest()  # type: ignore[no-untyped-call]


@cache
def _shared_digest() -> str:
    sources = (Path(__file__).with_name(name).read_bytes() for name in _SHARED_FILES)
    return hashlib.sha256(b"".join(sources)).hexdigest()
