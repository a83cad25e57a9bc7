"""Give a call enough room on Python's call stack, so that its speed does not depend on luck.

CPython keeps call frames in blocks of 16 kB. It asks the system for a block whenever a call does not fit, and
returns the block when that call ends. If a loop happens to run at the end of a block, that is done thousands
of times, and a page takes up to twice as long. CPython 3.11 and 3.12 have no fix for this: see
https://github.com/python/cpython/issues/142183.
"""

from collections.abc import Callable
from typing import ParamSpec, TypeVar

Parameters = ParamSpec("Parameters")
Returned = TypeVar("Returned")

# A block's size is a power of two. So a frame of just over 128 kB gets one of 256 kB, and the frames after it
# use the rest.
_FRAME_WORDS = 2**14


def reserve_stack(function: Callable[Parameters, Returned]) -> Callable[Parameters, Returned]:
    """Wrap a function in a frame so large that all its calls fit into the same block.

    This also serves as Django middleware.
    """

    def call(*arguments: Parameters.args, **options: Parameters.kwargs) -> Returned:
        return function(*arguments, **options)

    call.__code__ = call.__code__.replace(co_stacksize=_FRAME_WORDS)
    return call
