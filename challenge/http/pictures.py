"""Send an uploaded picture to a browser, in a way that lets it run no script."""

from django.core.cache import cache
from django.http import HttpRequest, HttpResponse
from django.utils.cache import get_conditional_response

from challenge.domain.common import files, picture_files
from challenge.domain.common.picture_files import PictureFile
from challenge.models import StoredFile

# An SVG picture that is opened by itself is a document. This policy lets it use its own styles and embedded
# pictures and fonts, but not run a script, send a form or load anything.
POLICY = (
    "sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src data:; font-src data:; "
    "form-action 'none'; frame-ancestors 'none'"
)
_DAY_SECONDS = 24 * 3_600


def picture_response(request: HttpRequest, file: StoredFile, media_type: str) -> HttpResponse:
    """Send a picture that `picture_files.clean` has passed. The caller checks that the reader may see it.

    A query such as `?size=card` asks for a smaller version. If `?v=` is the start of the file's digest,
    the browser may keep the picture for a day.
    """
    size = request.GET.get("size", "")
    if size not in picture_files.SMALLER_SIDES or media_type == picture_files.SVG:
        size = ""
    tag = f'"{file.sha256}{size}"'
    response = get_conditional_response(request, etag=tag)
    if response is None:
        picture = _smaller(file, media_type, size) if size else _read(file, media_type)
        response = HttpResponse(picture.content, content_type=picture.media_type)
    is_versioned = request.GET.get("v") == file.sha256[:12]
    response["Cache-Control"] = f"private, max-age={_DAY_SECONDS}" if is_versioned else "private, no-cache"
    response["ETag"] = tag
    response["Content-Security-Policy"] = POLICY
    return response


def _read(file: StoredFile, media_type: str) -> PictureFile:
    with files.open_stored(file) as stream:
        return PictureFile(stream.read(), media_type)


def _smaller(file: StoredFile, media_type: str, size: str) -> PictureFile:
    key = f"picture-{file.sha256}-{size}"
    if cached := cache.get(key):
        return PictureFile(*cached)
    picture = picture_files.shrink(_read(file, media_type), size)
    cache.set(key, (picture.content, picture.media_type), 30 * _DAY_SECONDS)
    return picture
