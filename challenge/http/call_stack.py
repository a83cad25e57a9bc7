"""Give each request enough room on Python's call stack, so that its speed does not depend on luck.

CPython keeps call frames in blocks of 16 kB. It asks the system for a block whenever a call does not fit, and
returns the block when that call ends. If a template's loop happens to run at the end of a block, that is done
thousands of times, and the page takes up to twice as long. CPython 3.11 and 3.12 have no fix for this: see
https://github.com/python/cpython/issues/142183.
"""

from collections.abc import Callable

from django.http import HttpRequest, HttpResponseBase

View = Callable[[HttpRequest], HttpResponseBase]

# A block's size is a power of two. So a frame of just over 128 kB gets one of 256 kB, and the frames after it
# use the rest.
_FRAME_WORDS = 2**14


def reserve_stack(get_response: View) -> View:
    """Middleware whose own frame is so large that the rest of the request fits into its block."""

    def middleware(request: HttpRequest) -> HttpResponseBase:
        return get_response(request)

    middleware.__code__ = middleware.__code__.replace(co_stacksize=_FRAME_WORDS)
    return middleware
