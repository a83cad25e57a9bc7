"""Finds a truth's reference sets and its other real images."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

from evaluation import wording
from evaluation.contract import BadTruth, Manifest, Problem
from evaluation.intake import Bundle
from evaluation.synthesis.checking import Findings, image_names
from evaluation.synthesis.image_metrics import POOLED

_MOST_SETS = 8
_MASKS = re.compile(r"/(masks?|labels?|annotations?)/|[_-]mask\.", re.IGNORECASE)
_REFERENCES = "references"
_FOLDERS = (_REFERENCES, "known", "images")  # The development set has its images in the last.


@dataclass(frozen=True)
class RealImages:
    references: dict[str, str]  # Each one's file, by its id: SET/FILE.
    known: list[str]  # No distance is taken to these.
    stray: list[str]

    @classmethod
    def of(cls, truth: Bundle) -> "RealImages":
        found = cls({}, [], [])
        for name in image_names(truth):
            folder, rest = _place(name, truth.root)
            if folder == _REFERENCES:
                id_ = "/".join([_set_name(rest[0]), *rest[1:]] if len(rest) > 1 else ["real", *rest])
                if found.references.setdefault(id_, name) != name:
                    raise _refusal(
                        f"{name} and {found.references[id_]} are both the reference {id_}. Rename one"
                    )
            else:
                (found.known if folder else found.stray).append(name)
        return replace(found, references=dict(sorted(found.references.items())))

    def less(self, excluded: Collection[str], truth: Bundle) -> "RealImages":
        """An excluded reference is still a real image, which no run may copy. It may also be unreadable."""
        left_out, findings = set(excluded), Findings()
        kept = {id_: name for id_, name in self.references.items() if id_ not in left_out}
        spare = [
            name for id_, name in self.references.items() if id_ not in kept and findings.read(truth, name)
        ]
        return replace(self, references=kept, known=[*self.known, *spare])

    @property
    def sets(self) -> dict[str, list[str]]:
        sets: dict[str, list[str]] = {}
        for id_ in self.references:
            sets.setdefault(id_.partition("/")[0], []).append(id_)
        return sets

    def require_usable(self) -> None:
        if not 0 < len(sets := self.sets) <= _MOST_SETS:
            raise _refusal(
                f"The truth has {len(sets)} reference sets. Give 1 to {_MOST_SETS}, each a folder of images "
                "such as references/single/"
            )
        if POOLED in sets:
            raise _refusal(f"No reference set can be named {POOLED}, which stands for all of them. Rename it")
        if lone := [name for name, ids in sets.items() if len(ids) < 2]:
            raise _refusal(f"The reference set {lone[0]} has one image. A set needs at least two")

    def warnings(self, *, detects_copies: bool) -> Iterator[Problem]:
        if self.stray:
            message = (
                f"These images are in neither references/ nor known/, and are ignored: "
                f"{wording.listing(self.stray, 5)}. When adding files to a truth, name their folder in "
                "the form."
            )
            yield Problem.warning("stray-images", message, file=self.stray[0])
        if masks := [name for name in self.references.values() if _MASKS.search(name)]:
            message = f"These look like masks, but count as references: {wording.listing(masks, 5)}."
            yield Problem.warning("masks", message, file=masks[0])
        if detects_copies and not self.known:
            yield Problem.warning(
                "no-known-images",
                "known/ is empty, so only copies of the references can be caught. Put the development set "
                "there, and any public images that teams could send as their own.",
            )


def set_sizes(manifest: Manifest) -> dict[str, int]:
    """Excluded references included."""
    sizes = manifest.details["references"]
    assert isinstance(sizes, dict)
    return {name: size for name, size in sizes.items() if isinstance(size, int)}


def _place(name: str, root: str) -> tuple[str | None, list[str]]:
    """A truth has a file at its top, so the folders around that are only wrapping."""
    parts = name.removeprefix(root).split("/")
    for at, part in enumerate(parts[:-1]):
        if part.casefold() in _FOLDERS:
            return part.casefold(), parts[at + 1 :]
    return None, parts


def _set_name(folder: str) -> str:
    """It becomes part of a metric's name."""
    if not (name := re.sub(r"[^a-z0-9]+", "_", folder.casefold()).strip("_")) or len(name) > 40:
        raise _refusal(f"Name the reference set {folder} with up to 40 plain letters and digits")
    return name


def _refusal(words: str) -> BadTruth:
    return BadTruth(Problem.error("references", f"{words}."))
