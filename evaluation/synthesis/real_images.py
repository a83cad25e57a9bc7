"""Find the real images in an image generation task's ground truth, for scoring and for detecting copies."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

from evaluation import wording
from evaluation.contract import BadTruth, Manifest, Problem
from evaluation.intake import Bundle
from evaluation.synthesis.checking import ImageReader, image_names
from evaluation.synthesis.image_metrics import POOLED

_MAX_SETS = 8
_MASKS = re.compile(r"/(masks?|labels?|annotations?)/|[_-]mask\.", re.IGNORECASE)
_REFERENCES = "references"
_FOLDERS = (_REFERENCES, "known", "images")  # The development set keeps its images in `images`.


@dataclass(frozen=True)
class RealImages:
    """The real images of a ground truth, sorted into references for scoring and others
    for detecting copies.
    """

    references: dict[str, str]  # Each reference's file, by its id, which is SET/FILE.
    known: list[str]  # Other real images. They are used to find copies, and for no distance.
    stray: list[str]  # Images in no recognized folder, which are ignored.

    @classmethod
    def of(cls, truth: Bundle) -> "RealImages":
        """Sort the ground truth's images by folder: references for scoring, images for detecting copies, and
        ignored.
        """
        images = cls({}, [], [])
        for name in image_names(truth):
            folder, rest = _split_at_folder(name, truth.root)
            if folder == _REFERENCES:
                id_ = "/".join([_set_name(rest[0]), *rest[1:]] if len(rest) > 1 else ["real", *rest])
                if images.references.setdefault(id_, name) != name:
                    raise _bad_references(
                        f"{name} and {images.references[id_]} are both the reference {id_}. Rename one"
                    )
            elif folder:
                images.known.append(name)
            else:
                images.stray.append(name)
        return replace(images, references=dict(sorted(images.references.items())))

    def without_excluded(self, excluded: Collection[str], truth: Bundle) -> "RealImages":
        """Leave the real images that an organizer excluded out of scoring, but keep them for detecting
        copies.

        An excluded image that cannot be read is dropped altogether.
        """
        left_out = set(excluded)
        reader = ImageReader()
        included = {id_: name for id_, name in self.references.items() if id_ not in left_out}
        spare = [
            name for id_, name in self.references.items() if id_ not in included and reader.read(truth, name)
        ]
        return replace(self, references=included, known=[*self.known, *spare])

    @property
    def sets(self) -> dict[str, list[str]]:
        """Return the ids of the real images that submissions are scored against, grouped by their folder's
        name.
        """
        sets: dict[str, list[str]] = {}
        for id_ in self.references:
            sets.setdefault(id_.partition("/")[0], []).append(id_)
        return sets

    def require_usable(self) -> None:
        """Raise BadTruth unless the real images for scoring form 1 to 8 sets (folders) of at least two images
        each.
        """
        sets = self.sets
        if not 0 < len(sets) <= _MAX_SETS:
            raise _bad_references(
                f"The ground truth has {len(sets)} reference sets. Give 1 to {_MAX_SETS}, each a folder of "
                "images such as references/single/"
            )
        if POOLED in sets:
            raise _bad_references(
                f"No reference set can be named {POOLED}, which stands for all of them. Rename it"
            )
        if too_small := [name for name, ids in sets.items() if len(ids) < 2]:
            raise _bad_references(f"The reference set {too_small[0]} has one image. A set needs at least two")

    def warnings(self, *, detects_copies: bool) -> Iterator[Problem]:
        if self.stray:
            message = (
                "These ground truth images are ignored, since they are in neither references/ nor known/: "
                f"{wording.listing(self.stray, 5)}. Move them there, or fill in the upload form's Folder "
                "field if you are adding single files."
            )
            yield Problem.warning("stray-images", message, file=self.stray[0])
        if masks := [name for name in self.references.values() if _MASKS.search(name)]:
            message = (
                "These files are named like segmentation masks, but are used as real reference images: "
                f"{wording.listing(masks, 5)}. Remove them if they are masks."
            )
            yield Problem.warning("masks", message, file=masks[0])
        if detects_copies and not self.known:
            yield Problem.warning(
                "no-known-images",
                "The ground truth's folder known/ is empty, so submissions are checked for copies of the "
                "hidden reference images only. Put the development set there, and any public images that "
                "teams could send as their own.",
            )


def set_sizes(manifest: Manifest) -> dict[str, int]:
    """Return the number of real images in each of a task's reference sets, including the excluded images."""
    sizes = manifest.details["references"]
    assert isinstance(sizes, dict)
    return {name: size for name, size in sizes.items() if isinstance(size, int)}


def _split_at_folder(name: str, root: str) -> tuple[str | None, list[str]]:
    """Split a ground truth file's path at its first folder named `references`, `known` or `images`.

    Return that folder's name, or None, and the path's remaining parts. `root`, which all files share, is
    ignored.
    """
    parts = name.removeprefix(root).split("/")
    for index, part in enumerate(parts[:-1]):
        if part.casefold() in _FOLDERS:
            return part.casefold(), parts[index + 1 :]
    return None, parts


def _set_name(folder: str) -> str:
    """Normalize the name of a folder of real images, so that it can be part of a metric's name, as in
    `fid_NAME`.
    """
    name = re.sub(r"[^a-z0-9]+", "_", folder.casefold()).strip("_")
    if not name or len(name) > 40:
        raise _bad_references(f"Name the reference set {folder} with up to 40 plain letters and digits")
    return name


def _bad_references(message: str) -> BadTruth:
    return BadTruth(Problem.error("references", f"{message}."))
