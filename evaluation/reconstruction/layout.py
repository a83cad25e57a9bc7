"""Find each case's true image and mask among the files of the ground truth, which may hold inputs too."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from evaluation import wording
from evaluation.contract import BadTruth, Problem
from evaluation.intake import Bundle
from evaluation.reconstruction import filenames
from evaluation.reconstruction.filenames import MASK_WORDS, SEPARATORS, Family
from evaluation.reconstruction.presets import PRESETS
from evaluation.reconstruction.settings import EVERY_IMAGE, ReconstructionSettings

_INPUT_WORDS = {"input", "inputs", "source", "noisy", "corrupted", "degraded", "undersampled", "lowdose"}
# Where the images of one upload differ in these words, some of them are probably inputs or masks.
_ROLE_WORDS = _INPUT_WORDS | {
    *("ct", "cbct", "ldct", "mr", "mri", "pet", "t1", "t1w", "t1c", "t1n", "t2", "t2w", "t2f", "flair"),
    *("lr", "hr", "lq", "hq", "low", "high", "full", "clean", "images", "labels", "seg", "body"),
    *("gt", "truth", "target", "targets", "reference"),
}
_TRUTH_WORDS = {"gt", "truth", "target", "targets", "reference", "images"}
_LONE_CASE = "case"  # The id of a case whose files are named only by their roles, such as ct.nii.gz.
_MAX_CASE_ID_BYTES = 255 - len("-pictures.zip")  # File systems allow a name 255 bytes.
_SAY_WHICH = (
    "Set truth_name to the word that marks the ground truth (ct for CASE/ct.nii.gz, CASE_ct.nii.gz or "
    "ct/CASE.nii.gz), or upload only the ground truth."
)


@dataclass(frozen=True)
class CaseFiles:
    """The paths of one case's true image and of its mask, if one is used."""

    image: str
    mask: str | None


@dataclass(frozen=True)
class Layout:
    """The files of the cases that are scored, and the ids of all cases, with the excluded ones."""

    files: dict[str, CaseFiles]
    ids: list[str]
    warnings: list[Problem]


def find_layout(truth: Bundle, settings: ReconstructionSettings) -> Layout:
    """Sort the ground truth's files into cases. Raise BadTruth where their roles would have to be guessed."""
    names = filenames.images_in(truth)
    mask_cases = {name: case for word in MASK_WORDS for name, case in _marked_by(word, truth, names).items()}
    others = [name for name in names if name not in mask_cases]
    true_cases = _true_images(truth, others, settings.truth_name.strip(), settings)
    true_cases, mask_cases = _paired_by_folder(true_cases, mask_cases)
    images = _one_per_case(true_cases, _SAY_WHICH)
    ids = {case.casefold(): case for case in images}
    excluded = {text.casefold() for name in settings.exclude for text in (name, filenames.stem(name))}
    scored = {case: name for case, name in images.items() if case.casefold() not in excluded}
    masks: dict[str, str] = {}
    if settings.mask != "ignored":
        _refuse_unclear_masks(truth, list(mask_cases), is_required=settings.mask == "required")
        found = _one_per_case(mask_cases, "Keep one mask for each case.")
        masks = {ids.get(case.casefold(), case): name for case, name in found.items()}
        _check_masks(masks, images, scored, is_required=settings.mask == "required")
    used = {*images.values(), *masks.values()}
    # An unused image that belongs to a case is its input. Any other may be all that is left of a case.
    strays = [name for name in names if name not in used and not filenames.cases_named_in(name, ids)]
    files = {case: CaseFiles(name, masks.get(case)) for case, name in scored.items()}
    return Layout(files, list(images), _unused_warnings(strays, filenames.unreadable_files(truth)))


def _marked_by(word: str, truth: Bundle, names: Sequence[str]) -> dict[str, str]:
    """Find the files that a word marks, by their name or else by a folder, and return each one's case."""
    escaped = re.escape(word)
    pattern = re.compile(f"(.+?)[{SEPARATORS}]+{escaped}|{escaped}[{SEPARATORS}]+(.+)", re.IGNORECASE)
    marked = {}
    for name in names:
        stem = filenames.stem(name)
        if stem.casefold() == word.casefold():
            marked[name] = PurePosixPath(name).parent.name or _LONE_CASE
        elif found := pattern.fullmatch(stem):
            marked[name] = found[1] or found[2]
    in_folder = [name for name in names if word.casefold() in filenames.folders_of(truth, name)]
    if marked and word not in MASK_WORDS:
        # In `CT/CASE/ct.nii.gz`, the folder is that of a data set, which holds inputs too.
        mixed = {PurePosixPath(name).parent for name in marked}
        in_folder = [
            name
            for name in in_folder
            if (folder := PurePosixPath(name).parent) not in mixed
            and folder.name.casefold() == word.casefold()
        ]
    return {name: filenames.stem(name) for name in in_folder} | marked


def _true_images(
    truth: Bundle, names: Sequence[str], word: str, settings: ReconstructionSettings
) -> dict[str, str]:
    """Choose the true images among the files that are no masks, and return each one's case."""
    names = [name for name in names if not filenames.is_in_inputs(truth, name)]
    if word and word != EVERY_IMAGE:
        images = _marked_by(word, truth, names)
        for name, case in images.items():
            if _INPUT_WORDS.intersection(filenames.words_of(case)):
                message = f"{name} is named like an input image. Rename it, or move it into a folder inputs."
                raise _layout_error(message, name)
        if not images and word.casefold() in truth.root.casefold().split("/"):
            return _true_images(truth, names, "", settings)  # The upload is that folder, and nothing else.
        is_from_preset = settings.preset and PRESETS[settings.preset].settings.get("truth_name") == word
        if not images and is_from_preset and _are_named_only_by_case(names):
            return _true_images(truth, names, "", settings)  # The preset's rules apply to other data too.
        if names and not images:
            raise _layout_error(
                f"The setting truth_name is {word}, but there is no file such as CASE/{word}.nii.gz, "
                f"CASE_{word}.nii.gz or {word}/CASE.nii.gz. The upload has {wording.listing(names, 3)}. Add "
                "the ground truth, or change truth_name, which is * if every image is a case."
            )
    else:
        if not word:
            # fastMRI's arrays say by their names that they are ground truth. Any other may be an input.
            unmarked = [
                name for name in names if settings.hdf5_dataset or filenames.family_of(name) != Family.HDF5
            ]
            _refuse_possible_inputs(truth, unmarked)
        images = {name: filenames.stem(name) for name in names}
    if not images:
        raise _layout_error(
            f"The ground truth holds no image to score against, only "
            f"{wording.listing((entry.name for entry in truth.entries), 3)}. Add one NIfTI, MetaImage, NRRD, "
            "PNG or HDF5 file for each case, such as CASE.nii.gz, outside the folders inputs and masks."
        )
    return images


def _are_named_only_by_case(names: Sequence[str]) -> bool:
    """Return whether no path has a word for a kind of image that could be an input, such as `mr`."""
    words = {each for name in names for each in filenames.words_of(name)}
    return words.isdisjoint(_ROLE_WORDS - _TRUTH_WORDS)


def _paired_by_folder(images: dict[str, str], masks: dict[str, str]) -> tuple[dict[str, str], dict[str, str]]:
    """Pair each file that is named just `mask` with the only true image beside it.

    Both arguments and both results map a file to its case. `CASE/image.nii.gz` takes its folder's name.
    """
    by_folder = defaultdict(list)
    for name in images:
        by_folder[PurePosixPath(name).parent].append(name)
    images, masks = dict(images), dict(masks)
    for mask, case in masks.items():
        beside = by_folder.get(PurePosixPath(mask).parent, [])
        if filenames.stem(mask).casefold() in MASK_WORDS and len(beside) == 1:
            [image] = beside
            if len(images) == 1 and case == _LONE_CASE:  # The two files are in no folder.
                masks[mask] = images[image]
            else:
                images[image] = case
    return images, masks


def _refuse_unclear_masks(truth: Bundle, masks: Sequence[str], *, is_required: bool) -> None:
    """Raise BadTruth if a mask cannot be read, or may be an input rather than the region to score."""
    for name in filenames.unreadable_files(truth):
        if not masks and not set(filenames.words_of(name.removeprefix(truth.root))).isdisjoint(MASK_WORDS):
            message = (
                f"{name} seems to be a mask, but its format is not read. Save it in the format of its true "
                "image, or set mask to ignored."
            )
            raise _layout_error(message, name)
    for name in masks:
        if not is_required and filenames.is_in_inputs(truth, name):
            message = (
                f"{name} lies among the inputs, so it may not be the region to score. Set mask to required "
                "to score only inside it, or to ignored to score the whole image."
            )
            raise _layout_error(message, name)


def _refuse_possible_inputs(truth: Bundle, names: Sequence[str]) -> None:
    """Raise BadTruth if the names suggest that some of these images are inputs, and not ground truth."""
    by_roles: dict[frozenset[str], str] = {}
    by_numbers: dict[tuple[str, ...], str] = {}
    by_stem = {filenames.stem(name): name for name in names}
    fix = f"{_SAY_WHICH} If every image is a case, set truth_name to *."
    for name in names:
        stem = filenames.stem(name)
        words = filenames.words_of("/".join([*filenames.folders_of(truth, name), stem]))
        if _INPUT_WORDS.intersection(words):
            raise _layout_error(f"{name} is named like an input image. {fix}", name)
        if any(word.endswith(MASK_WORDS) for word in words):
            message = (
                f"{name} is named like a mask. Name a mask masks/CASE.nii.gz or CASE_mask.nii.gz. If every "
                "image is a case, set truth_name to *."
            )
            raise _layout_error(message, name)
        by_roles.setdefault(frozenset(_ROLE_WORDS.intersection(words)), name)
        numbers = tuple(word for word in words if re.search("[0-9]", word))
        twin = by_numbers.setdefault(numbers, name) if numbers else name
        if len(by_roles) > 1:
            twin = next(iter(by_roles.values()))
        elif stem.endswith("_0000"):  # nnU-Net marks a case's first input like this.
            twin = by_stem.get(stem.removesuffix("_0000"), twin)
        if twin != name:
            raise _layout_error(f"{twin} and {name} may be an input and its ground truth. {fix}", name)


def _one_per_case(case_of: Mapping[str, str], fix: str) -> dict[str, str]:
    """Return the file of each case, sorted by id. Raise BadTruth if a case has several, or an unusable id."""
    files = defaultdict(list)
    for name, case in case_of.items():
        if not 0 < len(case.encode()) <= _MAX_CASE_ID_BYTES:
            message = f"{name} cannot name a case. Give it a name of 1 to {_MAX_CASE_ID_BYTES} bytes."
            raise _layout_error(message, name)
        files[case.casefold()].append(name)
    for names in files.values():
        if len(names) > 1:
            message = f"{wording.listing(names, 3)} would all belong to the case {case_of[names[0]]}. {fix}"
            raise _layout_error(message, names[0])
    return dict(sorted((case_of[name], name) for [name] in files.values()))


def _check_masks(
    masks: Mapping[str, str], images: Mapping[str, str], scored: Iterable[str], *, is_required: bool
) -> None:
    if orphans := [name for case, name in masks.items() if case not in images]:
        raise _layout_error(
            f"These masks have no true image of the same case: {wording.listing(orphans)}. Add the images, "
            "or remove or rename the masks.",
            orphans[0],
        )
    if (masks or is_required) and (bare := [case for case in scored if case not in masks]):
        raise _layout_error(
            f"There is no mask for {wording.listing(bare)}. Add masks/CASE.nii.gz or CASE/mask.nii.gz for "
            "every case, or set mask to ignored."
        )


def _unused_warnings(strays: Sequence[str], unreadable: Sequence[str]) -> list[Problem]:
    warnings = []
    if strays:
        message = (
            f"These images are not scored, and belong to no case: {wording.listing(strays)}. If they are "
            "inputs, their cases lack the ground truth."
        )
        warnings.append(Problem.warning("unused-files", message))
    if unreadable:
        message = (
            f"These files are not scored: {wording.listing(unreadable)}. If they are cases, save them as "
            "NIfTI, MetaImage, NRRD, PNG or HDF5."
        )
        warnings.append(Problem.warning("unused-files", message))
    return warnings


def _layout_error(message: str, file: str | None = None) -> BadTruth:
    return BadTruth(Problem.error("layout", message, file=file))
