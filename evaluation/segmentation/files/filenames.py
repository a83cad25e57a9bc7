"""Decide from the ground truth's file names which files are its label maps, and what their case ids are."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import PurePosixPath

from evaluation import wording
from evaluation.contract import BadTruth, Manifest, Problem
from evaluation.intake import Bundle
from evaluation.segmentation.files import roles
from evaluation.segmentation.files.formats import Format, format_of, format_of_case, is_picture, stem
from evaluation.segmentation.files.settings import FileSettings

# The formats in which label maps are looked for, in turn.
_FORMAT_ORDER = ((Format.NIFTI,), (Format.METAIMAGE, Format.NRRD), (Format.PNG,), (Format.JPEG,))


def case_id(name: str) -> str:
    """Remove the folders and the extension from a name that an organizer typed for a case."""
    return stem(name)


def ground_truth_files(truth: Bundle, settings: FileSettings) -> dict[str, str]:
    """Find the ground truth label map of each case, sorted by case id.

    Raise BadTruth if there is none, or if a case has several.
    """
    return _find_label_maps(truth, settings.strip_suffixes)


def files_of_cases(truth: Bundle, manifest: Manifest, settings: FileSettings) -> dict[str, str]:
    """Find the label maps of a ground truth that has been validated, under the case ids of its manifest.

    The result includes the excluded cases.
    """
    if all(format_of_case(case) == Format.NIFTI for case in manifest.cases):
        # Stored scoring rules may lack `strip_suffixes`, which then gets its default. Their ids are whole
        # file names, such as `a_seg`.
        with suppress(BadTruth):
            files = _find_label_maps(truth, [])
            if files.keys() - set(settings.exclude) == {case.id for case in manifest.cases}:
                return files
    return ground_truth_files(truth, settings)


def aliases(files: Mapping[str, str]) -> dict[str, str]:
    """Map each label map's own name, such as `a_seg`, to its case id, where the two differ."""
    by_name = group_by_key((stem(file), case) for case, file in files.items())
    return {name: cases[0] for name, cases in by_name.items() if len(cases) == 1 and name not in files}


def without_excluded(files: Mapping[str, str], settings: FileSettings) -> dict[str, str]:
    """Leave out the label maps of the cases that the setting `exclude` names, by id or by file name."""
    known = {name.casefold(): case for name, case in aliases(files).items()}
    known |= {case.casefold(): case for case in files}
    excluded = {name if name in files else known.get(stem(name).casefold()) for name in settings.exclude}
    return {case: file for case, file in files.items() if case not in excluded}


def layout_warnings(truth: Bundle, files: Mapping[str, str]) -> list[Problem]:
    """Warn about files that might have been meant as cases, but are not among the label maps `files`."""
    owners, used = CaseFinder(files), set(files.values())
    has_volumes = not all(map(is_picture, used))
    folders = {PurePosixPath(name).parent for name in used}
    unused, taken_as_scans = [], []
    for name in _candidates(truth):
        case = owners.case_of(name)
        if name in used:
            continue
        has_case_name = bool(case and roles.case_named(name, {case.casefold(): case}))
        if case and _is_expected_beside(truth, name, case, files[case]):
            is_elsewhere = PurePosixPath(name).parent != PurePosixPath(files[case]).parent
            if has_case_name and is_elsewhere and format_of(name) == format_of(files[case]):
                taken_as_scans.append((name, files[case]))
            continue
        # A picture beside volumes is a preview, unless it could be the label map of a further case.
        could_be_case = PurePosixPath(name).parent in folders or _is_named_like(name, files)
        if has_volumes and is_picture(name) and (case or not could_be_case):
            continue
        unused.append(name)
    warnings = []
    if taken_as_scans:
        scan, label_map = taken_as_scans[0]
        message = (
            f"Files such as {label_map} are used as the label maps, and those such as {scan} as their "
            "scans. If it is the other way round, put the label maps in a folder called labels."
        )
        warnings.append(Problem.warning("taken-as-scan", message, file=scan))
    if unused:
        case, file = next(iter(files.items()))
        message = (
            f"These files are not scored as cases: {wording.listing(unused)}. If one is a case's label map, "
            f"name and save it like {file}, which is the case {case}. If they are scans, move them into a "
            "folder called images."
        )
        warnings.append(Problem.warning("unused-files", message, file=unused[0]))
    return warnings


class CaseFinder:
    """Finds the case that a file of the ground truth belongs to, by its name or by its folder."""

    def __init__(self, files: Mapping[str, str]) -> None:
        self._known = {case.casefold(): case for case in files}
        by_folder = group_by_key((str(PurePosixPath(file).parent), case) for case, file in files.items())
        self._folders = {
            folder: cases[0]
            for folder, cases in by_folder.items()
            if len(cases) == 1 and cases[0].casefold().endswith(folder.rpartition("/")[2].casefold())
        }

    def case_of(self, name: str) -> str:
        """Return the id of a file's case, or "" if it belongs to none."""
        if exact := roles.case_named(name, self._known):
            return exact
        if by_postfix := roles.cases_before_postfix(name, self._known, "_-."):
            return max(by_postfix, key=len)
        folders = map(str, PurePosixPath(name).parents)
        return next((self._folders[folder] for folder in folders if folder in self._folders), "")


def _candidates(truth: Bundle) -> list[str]:
    """List the files that are in a label map's format and outside the `images` folders."""
    names = (entry.name for entry in truth.entries if not roles.in_images_folder(truth, entry.name))
    return [name for name in names if _may_be_label_map(name)]


def _may_be_label_map(name: str) -> bool:
    file_format = format_of(name)
    return ".nii" in name.casefold() if file_format == Format.NIFTI else file_format is not None


def _find_label_maps(truth: Bundle, suffixes: Sequence[str]) -> dict[str, str]:
    names = _candidates(truth)
    if suffixes:
        # Beside a folder such as `labelsTr`, a file such as `body/a_mask.nii.gz` is no label map.
        names = [name for name in names if roles.in_labels_folder(truth, name)] or names
        names = _without_scans(truth, names, suffixes)
    files: dict[str, str] = {}
    for formats in _FORMAT_ORDER:
        if files and (not suffixes or formats[0].is_picture):
            break
        taken, ids = CaseFinder(files), {case.casefold() for case in files}
        fitting = [name for name in names if format_of(name) in formats and not taken.case_of(name)]
        found = _with_suffixes(fitting, suffixes) if suffixes else _by_whole_name(fitting)
        files |= _one_file_per_case(
            (case, name) for name, case in found.items() if case.casefold() not in ids
        )
    if not files:
        raise BadTruth(no_label_maps(truth, "CASE.nii.gz, CASE.mha, CASE.nrrd or CASE.png"))
    return dict(sorted(files.items()))


def _without_scans(truth: Bundle, names: Sequence[str], suffixes: Sequence[str]) -> list[str]:
    """Leave out the files that are named as scans, such as `imaging.nii.gz` or `a-t1c.nii.gz`.

    A name such as `a_ct` can also be a case's id. So it counts as a scan only if there is a file `a`, or if
    the label maps are marked by a suffix.
    """
    volumes = [name for name in names if not is_picture(name)]
    stems = {stem(name).casefold() for name in volumes or names}
    has_marks = any(roles.without_suffix(name, suffixes) is not None for name in volumes or names)

    def is_scan(name: str) -> bool:
        if roles.is_by_product(truth, name):
            return True
        word = roles.scan_word(name)
        if word is None or roles.without_suffix(name, suffixes) is not None:
            return False
        return has_marks or not word[0] or word[0] in stems

    # If all volumes have a scan's name, they are the label maps after all. Their voxels will tell.
    return (
        [name for name in names if not is_scan(name)] if not all(map(is_scan, volumes or names)) else [*names]
    )


def _with_suffixes(names: Sequence[str], suffixes: Sequence[str]) -> dict[str, str]:
    """Choose the label maps among files of one format, and return the case id of each."""
    stripped = {name: roles.without_suffix(name, suffixes) for name in names}
    marked = {name: case for name, case in stripped.items() if case}
    marked |= _by_folder([name for name, case in stripped.items() if case == ""])
    plain = [name for name in names if name not in marked]
    owners = CaseFinder({case: name for name, case in marked.items()})
    if not any(map(owners.case_of, plain)):
        return marked | _by_whole_name(plain)
    # Scans seem to lie beside the label maps, so a file without a suffix is no label map. But one stray
    # `a_seg` or `mask` in a folder of label maps must not turn all the others into scans.
    strays = [name for name in plain if len(marked) == 1 or not owners.case_of(name)]
    known = {case.casefold(): case for case in marked.values()}
    if len(strays := [name for name in strays if not roles.case_named(name, known)]) > len(marked):
        message = (
            f"It is unclear which files are the label maps: {wording.listing(marked, 3)} by their suffix, or "
            f"the more numerous {wording.listing(strays, 3)}. Name all label maps alike, and move any scans "
            "into a folder called images."
        )
        raise BadTruth(Problem.error("unclear-layout", message, file=strays[0]))
    return marked


def _by_whole_name(names: Sequence[str]) -> dict[str, str]:
    """Take each file's name as its case id, or its folder's if all files have the same name."""
    stems = {stem(name).casefold() for name in names}
    folders = {roles.folder_of(name).casefold() for name in names}
    if len(stems) == 1 and len(folders) == len(names) > 1 and all(folders):
        return {name: roles.folder_of(name) for name in names}
    # If every case has the suffix, it is not part of the ids. It would hide the number that tells a case's
    # subgroup.
    suffix = roles.CHANNEL_SUFFIX if all(each.endswith(roles.CHANNEL_SUFFIX) for each in stems) else ""
    return {name: stem(name).removesuffix(suffix) for name in names}


def _by_folder(names: Sequence[str]) -> dict[str, str]:
    """Take the case ids of files such as `CASE/segmentation.nii.gz` from their folders.

    The nearest level of folders that tells all cases apart is used. If no single level does, as with
    `PATIENT/VISIT/seg.nii.gz`, the nearest levels are joined by `_`.
    """
    paths = {name: PurePosixPath(name).parent.parts or (stem(name),) for name in names}
    depths = range(1, min(map(len, paths.values()), default=0) + 1)
    single = ({name: parts[-depth] for name, parts in paths.items()} for depth in depths)
    joined = ({name: "_".join(parts[-depth:]) for name, parts in paths.items()} for depth in depths)
    for ids in (*single, *joined):
        if len({case.casefold() for case in ids.values()}) == len(set(paths.values())):
            return ids
    return {name: parts[-1] for name, parts in paths.items()}


def _one_file_per_case(pairs: Iterable[tuple[str, str]]) -> dict[str, str]:
    """Turn pairs of case id and file into a dictionary, or raise BadTruth if a case has several files."""
    ids = {name: case for case, name in pairs}
    by_case = group_by_key((case.casefold(), name) for name, case in ids.items())
    fix = "Keep one, and move any scans into a folder called images."
    if problems := [duplicate_case(ids[each[0]], each, fix) for each in by_case.values() if len(each) > 1]:
        raise BadTruth(*problems)
    return {case: name for name, case in ids.items()}


def _is_expected_beside(truth: Bundle, name: str, case: str, label_map: str) -> bool:
    """Return whether a file that belongs to a case is clearly its scan or a by-product, and no other case."""
    word = roles.scan_word(name)
    if roles.is_by_product(truth, name) or (word is not None and not word[0]):
        return True
    has_case_name = bool(roles.case_named(name, {case.casefold(): case}))
    if format_of(name) == Format.JPEG:
        return has_case_name or word is not None
    # Beside the label map `a`, the file `a_ct` could be a case of its own. Beside `a_seg`, it is a scan.
    is_marked = stem(label_map) != case or label_map.casefold().endswith(".seg.nrrd")
    return is_marked and (word is not None or has_case_name)


def _is_named_like(name: str, files: Mapping[str, str]) -> bool:
    """Return whether a file's name has the pattern of the first label map's, apart from its digits."""
    first = next(iter(files.values()))
    one, other = ("".join(c for c in stem(each) if not c.isdigit()) for each in (name, first))
    return one == other


def group_by_key(pairs: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    """Collect the second items of some pairs into a list for each first item."""
    groups = defaultdict(list)
    for key, name in pairs:
        groups[key].append(name)
    return dict(groups)


def duplicate_case(case: str, names: list[str], fix: str = "Keep one.") -> Problem:
    """Build the error for a case that has more than one label map."""
    message = f"{len(names)} files are for the case {case}: {wording.listing(names)}. {fix}"
    return Problem.error("duplicate-case", message, file=names[0], case=case)


def no_label_maps(bundle: Bundle, example: str) -> Problem:
    """Build the error for an upload that has no label map. `example` is a file name to suggest."""
    names = [entry.name for entry in bundle.entries]
    problem = (
        "is neither an archive nor a label map"
        if names == [bundle.name]
        else f"holds no label map, only {wording.listing(names, 5)}"
    )
    message = f"{bundle.name} {problem}. Send a zip with one label map per case, such as {example}."
    return Problem.error("no-label-maps", message, file=bundle.name)


def scan_files(truth: Bundle, files: Mapping[str, str]) -> dict[str, str]:
    """Find the scan of each case that has one, given the label map of each case.

    Of several nnU-Net channels, the first is used.
    """
    owners, label_maps = CaseFinder(files), set(files.values())
    best: dict[str, tuple[int, str]] = {}
    for name in (entry.name for entry in truth.entries):
        if name in label_maps or format_of(name) is None or not (case := owners.case_of(name)):
            continue
        if (rank := _rank_as_scan(truth, name, case, files[case])) is not None:
            best[case] = min(best.get(case, (rank, name)), (rank, name))
    return {case: name for case, (_, name) in best.items()}


def _rank_as_scan(truth: Bundle, name: str, case: str, label_map: str) -> int | None:
    """Rank a file as the background of its case's pictures, lowest first. None means that it is no scan."""
    if is_picture(name) != is_picture(label_map) or roles.is_by_product(truth, name):
        return None
    if not roles.case_named(name, {case.casefold(): case}):
        word = roles.scan_word(name)
        return None if word is None else word[1]
    if roles.in_images_folder(truth, name):
        return -2
    return -1 if _is_expected_beside(truth, name, case, label_map) else None


def has_scans(truth: Bundle) -> bool:
    """Return whether the ground truth has volumes in an `images` folder."""
    names = (entry.name for entry in truth.entries if roles.in_images_folder(truth, entry.name))
    return any(format_of(name) is not None and not is_picture(name) for name in names)
