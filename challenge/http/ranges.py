"""Send the part of a stored file that a request asks for, so that a broken download can be resumed.

The rules are those of RFC 9110, section 14. It lets a server answer with the whole file instead, which is
done for several ranges at once and for a header that cannot be read.
"""

import re
from collections.abc import Callable, Iterator
from typing import IO

from django.http import FileResponse, HttpRequest, HttpResponseBase

from challenge.http import refusals

_ONE_RANGE = re.compile(r"bytes=([0-9]{0,30})-([0-9]{0,30})", re.IGNORECASE)
_BLOCK_BYTES = 256 << 10

View = Callable[[HttpRequest], HttpResponseBase]


def serve_ranges(get_response: View) -> View:
    """Answer Range requests for stored files with the part that they ask for.

    This middleware runs after the view, which has checked the reader's rights.
    """

    def middleware(request: HttpRequest) -> HttpResponseBase:
        response = get_response(request)
        if not isinstance(response, FileResponse) or response.get("Accept-Ranges") != "bytes":
            return response
        # With another tag or a date, the client's earlier bytes may be of a file that has been replaced.
        is_same_file = request.headers.get("If-Range", response["ETag"]) == response["ETag"]
        if request.method != "GET" or response.status_code != 200 or not is_same_file:
            return response
        size = int(response["Content-Length"])
        positions = _requested_bytes(request.headers.get("Range", ""), size)
        if positions is None or response.file_to_stream is None:
            return response
        if not positions:
            response.file_to_stream.close()
            message = f"The file has {size:,} bytes, and none of them is in the range that was asked for."
            refusal = refusals.as_response(request, refusals.RangeNotSatisfiable("range", message))
            refusal["Content-Range"] = f"bytes */{size}"
            return refusal
        response.status_code = 206
        response["Content-Range"] = f"bytes {positions.start}-{positions.stop - 1}/{size}"
        response["Content-Length"] = len(positions)
        response.streaming_content = _read(response.file_to_stream, positions)
        return response

    return middleware


def _requested_bytes(header: str, size: int) -> range | None:
    """Return the byte positions that a Range header asks for, or None if the whole file should be sent.

    The range is empty if it lies beyond the end of the file.
    """
    match = _ONE_RANGE.fullmatch(header.strip())
    if match is None or size == 0:
        return None
    first, last = match.groups()
    if not first:  # "-500" means the last 500 bytes.
        return range(max(0, size - int(last)), size) if last else None
    if not last:
        return range(int(first), size)
    return range(int(first), min(int(last) + 1, size)) if int(first) <= int(last) else None


def _read(stream: IO[bytes], positions: range) -> Iterator[bytes]:
    stream.seek(positions.start)
    remaining = len(positions)
    while remaining and (block := stream.read(min(remaining, _BLOCK_BYTES))):
        remaining -= len(block)
        yield block
