"""Makes a corrected truth from the present one and a few files."""

import shutil
import zipfile
from pathlib import Path

from evaluation import wording
from evaluation.contract import BadTruth, Problem
from evaluation.intake import Bundle


def write_patched(truth: Bundle, patch: Bundle, *, folder: str, target: Path) -> None:
    """Write a zip in which each file of `patch` replaces its namesake, or else is added.

    Where the truth has several files of one name, the folders around it, or `folder`, must tell which.
    """
    sources = {entry.name: (truth, entry.name) for entry in truth.entries}
    for entry in patch.entries:
        given = "/".join(filter(None, [*folder.split("/"), entry.name]))
        place = _namesake(truth, given) or truth.root + given.removeprefix(patch.root if not folder else "")
        if sources.get(place, (truth,))[0] is patch:
            raise BadTruth(Problem.error("duplicate", f"Two files would replace {place}. Keep one."))
        sources[place] = patch, entry.name
    with zipfile.ZipFile(target, "w") as archive:
        for name, (bundle, source) in sorted(sources.items()):
            info = zipfile.ZipInfo(name)
            packed = name.casefold().endswith((".gz", ".png", ".jpg", ".jpeg"))
            info.compress_type = zipfile.ZIP_STORED if packed else zipfile.ZIP_DEFLATED
            with bundle.open(source) as stream, archive.open(info, "w", force_zip64=True) as out:
                shutil.copyfileobj(stream, out, 1 << 20)


def _namesake(truth: Bundle, given: str) -> str | None:
    """The file whose path ends most like `given`."""
    parts = given.casefold().split("/")
    for start in range(len(parts)):
        ending = "/" + "/".join(parts[start:])
        found = [entry.name for entry in truth.entries if f"/{entry.name.casefold()}".endswith(ending)]
        if len(found) > 1:
            message = f"{given} could replace {wording.listing(found)}. Name the folder that it goes into."
            raise BadTruth(Problem.error("ambiguous", message))
        if found:
            return found[0]
    return None
