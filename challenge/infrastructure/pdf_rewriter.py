"""Write a copy of a PDF that can do nothing but be read. This program runs in a process of its own.

    python pdf_rewriter.py SOURCE TARGET MAX_TARGET_BYTES

It prints a JSON object with either the number of `pages` and the sorts of things that were `removed`, or a
`problem`. The copy is made from the objects that were inspected. So it has nothing that another reader would
parse differently, such as an earlier revision, a second cross-reference table or data after the end.
"""

import json
import re
import resource
import sys
from collections.abc import Iterator
from pathlib import Path

import pikepdf
from pikepdf import Array, Dictionary, Name, Object, Stream, String

_MAX_MEMORY_BYTES = 1_000_000_000
_MAX_CPU_SECONDS = 20
_SCRIPT_KEYS = ("/XFA", "/OnInstantiate")  # An XML form, and the script of a 3D model.
_SCRIPT_LINK = re.compile(r"\s*(java|vb)script:", re.IGNORECASE)
_WEB_LINK = re.compile(r"\s*(https?://|ftp://|mailto:|doi:|www\.)", re.IGNORECASE)
_PAGE_TURNS = {"/NextPage", "/PrevPage", "/FirstPage", "/LastPage", "/GoBack", "/GoForward"}
# The other action types of ISO 32000-2 that reach beyond the document's own pages, with what they are called
# in the message to the user.
_REMOVED_ACTIONS = {
    **dict.fromkeys(("/GoToR", "/GoToE", "/Thread", "/URI"), "links to files"),
    **dict.fromkeys(("/SubmitForm", "/ImportData", "/Named"), "buttons"),
    **dict.fromkeys(("/Rendition", "/Sound", "/Movie", "/RichMediaExecute"), "media"),
}
_AUTOMATIC_ACTIONS = "automatic actions"
_TRIGGERS = "/E /X /D /U /Fo /Bl /PO /PC /PV /PI /O /C /K /F /V /WC /WS /DS /WP /DP"
_FILE_KEYS = "/F /UF /DOS /Mac /Unix"
# The entries that are removed wherever they stand. A font or a glyph may happen to have one of these names,
# so each is recognized by the keys that its value needs in order to do anything.
_REMOVED_ENTRIES = {
    "/AA": (set(_TRIGGERS.split()), _AUTOMATIC_ACTIONS),
    "/EF": (set(_FILE_KEYS.split()), "attached files"),
    "/RF": (set(_FILE_KEYS.split()), "attached files"),
    "/RichMediaContent": ({"/Assets", "/Configurations"}, "media"),
}


class _Unacceptable(Exception):
    """The PDF is refused. The argument is the code of its problem."""


def rewrite(source: Path, target: Path) -> dict[str, object]:
    try:
        with pikepdf.open(source) as pdf:
            if pdf.is_encrypted:  # It opens without a password, but forbids printing or copying.
                raise _Unacceptable("encrypted")
            if not pdf.pages:
                raise _Unacceptable("damaged")
            dictionaries = list(_dictionaries(pdf))
            for dictionary in dictionaries:
                _require_no_program(dictionary)
            removed = set(_remove_from_catalog(pdf.Root))
            for dictionary in dictionaries:
                removed.update(_remove_active_content(dictionary))
            # Streams are copied as they are, so one that would unpack to gigabytes costs nothing.
            pdf.save(target, compress_streams=False, fix_metadata_version=False, deterministic_id=True)
            return {"pages": len(pdf.pages), "removed": sorted(removed)}
    except pikepdf.PasswordError:
        return {"problem": "encrypted"}
    except pikepdf.PdfError:
        return {"problem": "damaged"}
    except _Unacceptable as error:
        return {"problem": str(error)}


def _dictionaries(pdf: pikepdf.Pdf) -> Iterator[Object]:
    """Yield every dictionary and stream that can be reached from the trailer, which are those to be saved."""
    seen: set[tuple[int, int]] = set()
    waiting: list[object] = [pdf.trailer]
    while waiting:
        item = waiting.pop()
        if not isinstance(item, Array | Dictionary | Stream):
            continue
        if item.is_indirect:
            if item.objgen in seen:
                continue
            seen.add(item.objgen)
        if isinstance(item, Array):
            waiting.extend(item.as_list())
        else:
            yield item
            waiting.extend(value for _, value in item.items())


def _require_no_program(dictionary: Object) -> None:
    action = _text(dictionary, "/S")
    # A font or a named destination may be called "JS" too, but its value is no code.
    has_code = isinstance(dictionary.get("/JS"), String | Stream)
    has_code |= any(key in dictionary for key in _SCRIPT_KEYS)
    if has_code or action == "/JavaScript" or _SCRIPT_LINK.match(_text(dictionary, "/URI")[1:]):
        raise _Unacceptable("script")
    if action == "/Launch":
        raise _Unacceptable("launch")


def _remove_from_catalog(catalog: Object) -> Iterator[str]:
    """Remove what acts when the document is opened, except for going to a page. Yield what was removed."""
    opening = catalog.get("/OpenAction")
    if isinstance(opening, Dictionary | Stream) and (_text(opening, "/S") != "/GoTo" or "/Next" in opening):
        del catalog["/OpenAction"]
        yield _AUTOMATIC_ACTIONS
    if isinstance(names := catalog.get("/Names"), Dictionary):
        _delete(names, "/JavaScript", "/EmbeddedFiles")
    _delete(catalog, "/Collection", "/URI")  # A portfolio's cover, and the base of relative links.


def _remove_active_content(dictionary: Object) -> Iterator[str]:
    """Remove what reaches beyond the document from one dictionary. Yield what was removed."""
    action = _text(dictionary, "/S")
    is_web_link = action == "/URI" and _WEB_LINK.match(_text(dictionary, "/URI")[1:])
    turns_page = action == "/Named" and _text(dictionary, "/N") in _PAGE_TURNS
    if action in _REMOVED_ACTIONS and not is_web_link and not turns_page:
        _delete(dictionary, *(dictionary.keys() - {"/Length"}))  # A stream must keep its length.
        yield _REMOVED_ACTIONS[action]
    for key, (inner_keys, what) in _REMOVED_ENTRIES.items():
        value = dictionary.get(key)
        if isinstance(value, Dictionary | Stream) and not inner_keys.isdisjoint(value.keys()):
            del dictionary[key]
            yield what


def _text(dictionary: Object, key: str) -> str:
    """Return a name with its slash, or a string with a slash before it, since some readers take either."""
    value = dictionary.get(key)
    if isinstance(value, Name):
        return bytes(value).decode("latin-1")
    return f"/{value}" if isinstance(value, String) else ""


def _delete(dictionary: Object, *keys: str) -> None:
    for key in keys:
        if key in dictionary:
            del dictionary[key]


def main() -> None:
    source, target, max_target_bytes = sys.argv[1:]
    limits = {
        resource.RLIMIT_CPU: _MAX_CPU_SECONDS,
        resource.RLIMIT_FSIZE: int(max_target_bytes),
        resource.RLIMIT_CORE: 0,
    }
    if sys.platform == "linux":  # macOS does not enforce this one.
        limits[resource.RLIMIT_AS] = _MAX_MEMORY_BYTES
    for name, limit in limits.items():
        resource.setrlimit(name, (limit, limit))
    print(json.dumps(rewrite(Path(source), Path(target))))


if __name__ == "__main__":
    main()
