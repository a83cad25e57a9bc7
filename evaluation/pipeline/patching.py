"""Makes a corrected truth from the present one and a few files."""

from functools import partial
from itertools import takewhile
from pathlib import Path

from evaluation import wording
from evaluation.contract import BadTruth, Problem
from evaluation.intake import Bundle
from evaluation.pipeline.packing import write_zip


def write_patched(truth: Bundle, patch: Bundle, *, folder: str, target: Path) -> None:
    """Write a zip in which each file of `patch` replaces its namesake, or else is added.

    Where the truth has several files of one name, the folders around it, or `folder`, must tell which.
    """
    sources = {entry.name: (truth, entry.name) for entry in truth.entries}
    for entry in patch.entries:
        place = _place(truth, _unwrapped(truth, patch, entry.name), folder)
        if sources.get(place, (truth,))[0] is patch:
            raise BadTruth(Problem.error("duplicate", f"Two files would replace {place}. Keep one."))
        sources[place] = patch, entry.name
    write_zip(target, {name: partial(bundle.open, source) for name, (bundle, source) in sources.items()})


def _unwrapped(truth: Bundle, patch: Bundle, name: str) -> str:
    """`name` less the folders around the whole patch, up to the first that the truth has too."""
    known = {folder for entry in truth.entries for folder in entry.name.casefold().split("/")[:-1]}
    wrapping = takewhile(lambda folder: folder.casefold() not in known, patch.root.split("/")[:-1])
    return name.split("/", len(list(wrapping)))[-1]


def _place(truth: Bundle, name: str, folder: str) -> str:
    """The file of the truth whose path ends so, or else a new one."""
    given = "/".join(filter(None, [*folder.replace("\\", "/").split("/"), name]))
    found = [
        entry.name for entry in truth.entries if f"/{entry.name}".casefold().endswith(f"/{given}".casefold())
    ]
    if len(found) > 1:
        message = f"{given} could replace {wording.listing(found)}. Name the folder that it goes into."
        raise BadTruth(Problem.error("ambiguous", message))
    if found:
        return found[0]
    shared = (truth.root.split("/", count)[-1] for count in range(truth.root.count("/") + 1))
    return truth.root + given.removeprefix(next(ending for ending in shared if given.startswith(ending)))
