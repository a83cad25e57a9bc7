"""Build a corrected ground truth from the current one and a few replacement files."""

from functools import partial
from itertools import takewhile
from pathlib import Path

from evaluation import wording
from evaluation.contract import BadTruth, Problem
from evaluation.intake import Bundle
from evaluation.pipeline.packing import write_zip


def write_patched(truth: Bundle, patch: Bundle, *, folder: str, target: Path) -> None:
    """Write a corrected zip of the ground truth, in which each file of `patch` replaces the file of the same
    name.

    A file with a new name is added. If several ground truth files share a name, the replacement's own path or
    the argument `folder` must say which of them to replace.
    """
    sources = {entry.name: (truth, entry.name) for entry in truth.entries}
    for entry in patch.entries:
        destination = _destination(truth, _strip_outer_folders(truth, patch, entry.name), folder)
        if destination in sources and sources[destination][0] is patch:
            raise BadTruth(
                Problem.error(
                    "duplicate",
                    f"Two of the uploaded files would replace the ground truth's {destination}. Keep one.",
                )
            )
        sources[destination] = patch, entry.name
    write_zip(target, {name: partial(bundle.open, source) for name, (bundle, source) in sources.items()})


def _strip_outer_folders(truth: Bundle, patch: Bundle, name: str) -> str:
    """Drop the wrapper folders from the path of a file that corrects the ground truth.

    For example, `fixes/labels/a.nii` becomes `labels/a.nii` if the ground truth has a folder `labels`.
    """
    known = {folder for entry in truth.entries for folder in entry.name.casefold().split("/")[:-1]}
    wrapping = takewhile(lambda folder: folder.casefold() not in known, patch.root.split("/")[:-1])
    return name.split("/", len(list(wrapping)))[-1]


def _destination(truth: Bundle, name: str, folder: str) -> str:
    """Return the ground truth path that an uploaded correction replaces, or the new path under which it is
    added.
    """
    path = "/".join(filter(None, [*folder.replace("\\", "/").split("/"), name]))
    matches = [
        entry.name for entry in truth.entries if f"/{entry.name}".casefold().endswith(f"/{path}".casefold())
    ]
    if len(matches) > 1:
        message = (
            f"{path} could replace several ground truth files: {wording.listing(matches)}. Upload it again, "
            "and name the folder that it goes into."
        )
        raise BadTruth(Problem.error("ambiguous", message))
    if matches:
        return matches[0]
    # The new path may already begin with the end of the ground truth's root folder, which must not repeat.
    root_endings = (truth.root.split("/", count)[-1] for count in range(truth.root.count("/") + 1))
    return truth.root + path.removeprefix(next(ending for ending in root_endings if path.startswith(ending)))
