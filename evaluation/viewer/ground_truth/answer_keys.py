"""A truth's tasks: for each a folder with `gold.json`, any masks, and the study in `dicom/`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pydantic import ValidationError

from evaluation import wording
from evaluation.contract import BadTruth, Problem
from evaluation.intake import Bundle, read_json
from evaluation.intake.imaging.images import read_image
from evaluation.viewer.ground_truth import validation
from evaluation.viewer.imaging.masks import Mask
from evaluation.viewer.imaging.study import Study, read_images
from evaluation.viewer.scoring.task import Gold
from evaluation.viewer.tasks import packs
from evaluation.viewer.tasks.catalog import CATALOG, Listing

GOLD, STUDY, INPUT, SEED = "gold.json", "dicom/", "input/", "seed.txt"
MAKER = "Medalist"  # Of a generated study.


@dataclass(frozen=True)
class Key:
    """What one task is marked with."""

    listing: Listing
    files: Bundle
    folder: str  # With its final slash.

    @property
    def study_files(self) -> list[str]:
        return self._under(STUDY)

    @property
    def pack_files(self) -> list[str]:
        """All that teams get of it. An organizer's instruction replaces ours."""
        return self.study_files + self._under(INPUT) + self._named(packs.INSTRUCTION)

    def open(self) -> tuple[Study, Gold]:
        """Raises BadTruth at whatever is missing or inconsistent. It decodes few pixels, if any."""
        gold, images = self._gold(), read_images(self.files, self.study_files, self.folder + STUDY)
        for name in self.listing.load().inputs:
            if not self._named(INPUT + name):
                raise _refusal(f"{self.folder}{INPUT}{name} is missing")
        if faults := list(validation.image_faults(images)) or ["there is no image"] * (not images):
            raise _refusal(f"In {self.folder}{STUDY}, {_first_few(faults)}")
        if faults := validation.gold_faults(study := Study(images), gold):
            raise _refusal(f"{self.folder}{GOLD} does not fit its study or masks: {_first_few(faults)}")
        return study, gold

    def _under(self, folder: str) -> list[str]:
        return [entry.name for entry in self.files.entries if entry.name.startswith(self.folder + folder)]

    def _named(self, stem: str, suffixes: Sequence[str] = ("",)) -> list[str]:
        names = {self.folder + stem + suffix for suffix in suffixes}
        return [entry.name for entry in self.files.entries if entry.name in names]

    def _gold(self) -> Gold:
        name, model = self.folder + GOLD, self.listing.load().gold
        try:
            gold: Gold = model.model_validate(read_json(self.files, name))
        except ValidationError as error:
            faults = (f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors())
            raise _refusal(f"{name} does not fit {self.listing.id}. {wording.listing(faults, 5)}") from None
        pictures = {
            picture: read_image(self.files, name).image
            for picture in gold.PICTURES
            for name in self._named(picture, (".png", ".jpg", ".jpeg", ".tif", ".tiff"))
        }
        return gold.with_masks(**{mask: self._mask(mask) for mask in gold.MASKS}).with_pictures(**pictures)

    def _mask(self, mask: str) -> Mask:
        if not (found := self._named(mask, (".nii.gz", ".nii"))):
            raise _refusal(f"{self.folder}{mask}.nii.gz is missing")
        if not (read := Mask.read(self.files, found[0])).voxels.any():
            raise _refusal(f"{found[0]} is empty")
        return read


def find_keys(truth: Bundle) -> dict[str, Key]:
    keys: dict[str, Key] = {}
    for entry in truth.entries:
        if entry.basename == GOLD:
            folder = entry.name.removesuffix(GOLD)
            id_ = folder.rstrip("/").rpartition("/")[2].upper()
            if id_ not in CATALOG:
                raise _refusal(
                    f"{entry.name} is in no task's folder. The tasks are {wording.listing(CATALOG)}"
                )
            if keys.setdefault(id_, key := Key(CATALOG[id_], truth, folder)) is not key:
                raise _refusal(f"{id_} is both in {keys[id_].folder} and in {folder}. Keep one")
            if not key.study_files:
                raise _refusal(f"{folder}{STUDY} is missing or empty")
    if not keys:
        raise _refusal(f"The truth has no task, such as T03/{GOLD}. `medalist viewer generate` writes them")
    return dict(sorted(keys.items()))


def identity_warnings(key: Key, study: Study) -> Iterator[Problem]:
    for image in study.images:
        if image.header.get("Manufacturer") != MAKER and image.header.get("PatientIdentityRemoved") != "YES":
            name = key.folder + STUDY + image.name
            message = (
                f"{name} does not say that it is de-identified. Teams get the study unchanged: check it."
            )
            yield Problem.warning("identity", message, file=name)
            return


def _first_few(faults: Sequence[str]) -> str:
    return "; ".join(faults[:5]) + (f"; and {len(faults) - 5} more" if len(faults) > 5 else "")


def _refusal(words: str) -> BadTruth:
    return BadTruth(Problem.error("viewer-truth", f"{words}."))
