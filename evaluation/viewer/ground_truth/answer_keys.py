"""Load the answer keys from a ground-truth archive.

Each task has `gold.json`, masks and a study in `dicom/`.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from pydantic import ValidationError

from evaluation import wording
from evaluation.contract import BadTruth, Problem
from evaluation.intake import Bundle, read_json
from evaluation.intake.imaging.images import read_image
from evaluation.viewer.ground_truth import validation
from evaluation.viewer.imaging.masks import Mask
from evaluation.viewer.imaging.study import Study, read_images
from evaluation.viewer.scoring.task import GroundTruth
from evaluation.viewer.tasks import packs
from evaluation.viewer.tasks.catalog import CATALOG, TaskListing

GROUND_TRUTH_FILE = "gold.json"
SEED = "seed.txt"
STUDY = "dicom/"
INPUT = "input/"
MANUFACTURER = "Medalist"  # The Manufacturer tag of a generated study.


@dataclass(frozen=True)
class AnswerKey:
    """One task's folder in the ground-truth archive: its study, expected values and masks."""

    listing: TaskListing
    files: Bundle
    folder: str  # Ends with a slash.
    digests: Mapping[str, str] | None = None  # The same as `files.digests`. They let headers be cached.

    @property
    def study_files(self) -> list[str]:
        return self._files_under(STUDY)

    @property
    def pack_files(self) -> list[str]:
        """Return the files that teams get for this task, including any instruction that
        the organizer wrote.
        """
        return self.study_files + self._files_under(INPUT) + self._files_named(packs.INSTRUCTION)

    def open(self) -> tuple[Study, GroundTruth]:
        """Read and validate the task's study and ground truth, decoding few pixels or none.

        Raise BadTruth if anything is missing or inconsistent.
        """
        ground_truth = self._read_ground_truth()
        images = read_images(self.files, self.study_files, self.folder + STUDY, self.digests)
        for name in self.listing.load().inputs:
            if not self._files_named(INPUT + name):
                raise _invalid(f"{self.folder}{INPUT}{name} is missing")
        problems = list(validation.find_image_problems(images)) if images else ["there is no image"]
        if problems:
            raise _invalid(f"In {self.folder}{STUDY}, {_first_few(problems)}")
        study = Study(images)
        if problems := validation.find_ground_truth_problems(study, ground_truth):
            name = self.folder + GROUND_TRUTH_FILE
            raise _invalid(f"{name} does not fit its study or masks: {_first_few(problems)}")
        return study, ground_truth

    def _files_under(self, folder: str) -> list[str]:
        return [entry.name for entry in self.files.entries if entry.name.startswith(self.folder + folder)]

    def _files_named(self, stem: str, suffixes: Sequence[str] = ("",)) -> list[str]:
        names = {self.folder + stem + suffix for suffix in suffixes}
        return [entry.name for entry in self.files.entries if entry.name in names]

    def _read_ground_truth(self) -> GroundTruth:
        name = self.folder + GROUND_TRUTH_FILE
        model = self.listing.load().ground_truth
        try:
            ground_truth: GroundTruth = model.model_validate(read_json(self.files, name))
        except ValidationError as error:
            problems = (f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors())
            raise _invalid(f"{name} does not fit {self.listing.id}. {wording.listing(problems, 5)}") from None
        pictures = {
            picture: read_image(self.files, name).image
            for picture in ground_truth.PICTURES
            for name in self._files_named(picture, (".png", ".jpg", ".jpeg", ".tif", ".tiff"))
        }
        masks = {mask: self._read_mask(mask) for mask in ground_truth.MASKS}
        return ground_truth.with_masks(**masks).with_pictures(**pictures)

    def _read_mask(self, mask: str) -> Mask:
        if not (names := self._files_named(mask, (".nii.gz", ".nii"))):
            raise _invalid(f"{self.folder}{mask}.nii.gz is missing")
        region = Mask.read(self.files, names[0])
        if not region.voxels.any():
            raise _invalid(f"{names[0]} is empty. The mask must mark at least one voxel")
        return region


def find_answer_keys(archive: Bundle, digests: Mapping[str, str] | None = None) -> dict[str, AnswerKey]:
    """Return the answer key of each task in a ground-truth archive, by task id."""
    keys: dict[str, AnswerKey] = {}
    for entry in archive.entries:
        if entry.basename == GROUND_TRUTH_FILE:
            folder = entry.name.removesuffix(GROUND_TRUTH_FILE)
            id_ = folder.rstrip("/").rpartition("/")[2].upper()
            if id_ not in CATALOG:
                raise _invalid(
                    f"{entry.name} is not in a folder named for a task. The tasks are "
                    f"{wording.listing(CATALOG)}"
                )
            if id_ in keys:
                raise _invalid(f"{id_} is both in {keys[id_].folder} and in {folder}. Keep one")
            key = keys[id_] = AnswerKey(CATALOG[id_], archive, folder, digests)
            if not key.study_files:
                raise _invalid(f"{folder}{STUDY} is missing or empty")
    if not keys:
        raise _invalid(
            f"The ground truth has no task, such as T03/{GROUND_TRUTH_FILE}. `medalist viewer generate` "
            "writes them"
        )
    return dict(sorted(keys.items()))


def identity_warnings(key: AnswerKey, study: Study) -> Iterator[Problem]:
    """Yield a warning if an organizer's own study has an image that is not marked as de-identified."""
    for image in study.images:
        if (
            image.header.get("Manufacturer") != MANUFACTURER
            and image.header.get("PatientIdentityRemoved") != "YES"
        ):
            name = key.folder + STUDY + image.name
            message = (
                f"{name} does not say that it is de-identified. Teams get the study unchanged, so check "
                "that it holds no patient's identity."
            )
            yield Problem.warning("identity", message, file=name)
            return


def _first_few(problems: Sequence[str]) -> str:
    return "; ".join(problems[:5]) + (f"; and {len(problems) - 5} more" if len(problems) > 5 else "")


def _invalid(words: str) -> BadTruth:
    return BadTruth(Problem.error("viewer-truth", f"{words}."))
