"""Match the label maps of a submission to the cases.

A file is for a case if it has the case's name (`CASE.nii.gz`), has that name and a postfix
(`CASE_seg.nii.gz`, as MONAI writes it, or `CASE-seg.nii.gz`), or lies in a folder of that name
(`CASE/segmentation.nii.gz`).
"""

import re
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath

from evaluation import wording
from evaluation.contract import Case, Problem
from evaluation.intake import Bundle
from evaluation.segmentation.files import filenames, roles
from evaluation.segmentation.files.formats import Format, format_of, is_picture, prediction_name, stem
from evaluation.segmentation.files.settings import USUAL_SUFFIXES, FileSettings

# These folders hold only scans. Predictions may lie in one that begins alike, such as `imagesTs_predicted`.
_SCAN_FOLDER = re.compile(r"(^|/)images(tr|ts|va)?/", re.IGNORECASE)
_MAX_FOLDERS_IN_ID = 4


def match_submission(
    submission: Bundle, cases: Sequence[Case], settings: FileSettings, *, allow_missing: bool
) -> tuple[dict[str, list[str]], list[Problem]]:
    """Match a submission's label maps to the cases.

    Return the files for each case, and any naming problems.
    """
    suggested = {case.id: prediction_name(case) for case in cases}
    if not (volumes := _possible_label_maps(submission, cases, settings)):
        return {}, [filenames.no_label_maps(submission, suggested[cases[0].id])]
    names = _FileNames(submission, volumes, list(suggested), settings)
    candidates = names.candidates
    by_case = filenames.group_by_key(
        (possible[0], name) for name, possible in candidates.items() if len(possible) == 1
    )
    files = {case: names.preferred(by_case[case]) for case in suggested if case in by_case}

    # A file that fits several cases does no harm if each of them has a file with exactly its name.
    open_cases = {case for case in suggested if case not in files or not names.exact[files[case][0]]}
    unplain_cases = {case for case in open_cases if case not in files or files[case][0] not in names.plain}
    ambiguous = {
        name: possible
        for name, possible in candidates.items()
        if len(possible) > 1
        and (open_cases if name in names.plain else unplain_cases).intersection(possible)
        and not roles.in_images_folder(submission, name)
    }
    if allow_missing and any(case_files[0] in names.plain for case_files in files.values()):
        # Beside plainly named NIfTI files, others may be leftovers. If unclear, their case is missing.
        files = {case: each for case, each in files.items() if len(each) == 1 or each[0] in names.plain}
        ambiguous = {name: possible for name, possible in ambiguous.items() if name in names.plain}

    problems = [filenames.duplicate_case(case, each) for case, each in files.items() if len(each) > 1]
    problems += [_ambiguous_error(name, possible, suggested) for name, possible in ambiguous.items()]
    accounted_for = set(files).union(*ambiguous.values())
    if missing := [case for case in suggested if case not in accounted_for]:
        is_allowed = allow_missing and bool(files)
        problems.append(_missing_cases_problem(missing, suggested[missing[0]], is_allowed=is_allowed))
    problems += _ignored_file_warnings(names, set(ambiguous).union(*files.values()), set(suggested))
    single = {case: case_files[0] for case, case_files in files.items() if len(case_files) == 1}
    return files, problems + _mixed_name_warnings(single, names.exact)


def _possible_label_maps(submission: Bundle, cases: Sequence[Case], settings: FileSettings) -> list[str]:
    """List a submission's files in the formats that this task takes. Other pictures are previews or scans."""
    formats = {Format.NIFTI, Format.METAIMAGE, Format.NRRD}
    if cases[0].details.get("is_2d"):
        formats |= {Format.PNG} if settings.png_threshold is None else {Format.PNG, Format.JPEG}
    return [entry.name for entry in submission.entries if format_of(entry.name) in formats]


class _FileNames:
    """Works out which cases the names and folders of a submission's files point to.

    A NIfTI file that is matched by its exact name, a postfix after `_` or a folder is called plain. A case's
    plain files always come before its others, which are in another format or have a postfix after `-`.
    """

    def __init__(
        self, submission: Bundle, volumes: Sequence[str], cases: Sequence[str], settings: FileSettings
    ) -> None:
        self._submission, self._suffixes = submission, {*USUAL_SUFFIXES, *settings.strip_suffixes}
        self._known = {case.casefold(): case for case in (*settings.exclude, *cases)}
        self.exact = {name: roles.case_named(name, self._known) for name in volumes}
        nifti = [name for name in volumes if format_of(name) == Format.NIFTI]
        self.plain = {
            name: possible for name, possible in self._match(nifti, is_plain=True).items() if possible
        }
        self.candidates = self._match(volumes, is_plain=False) | self.plain

    def is_scan(self, name: str) -> bool:
        """Return whether a file's name or folder marks it as a scan or a by-product, and not a prediction."""
        if self.exact[name]:
            return roles.in_images_folder(self._submission, name) or format_of(name) == Format.JPEG
        return roles.in_images_folder(self._submission, name) or self._is_named_as_scan(name)

    def preferred(self, names: list[str]) -> list[str]:
        """Choose among several files for one case. More than one is returned if they fit equally well."""
        if len(names) == 1:
            return names
        plain = [name for name in names if name in self.plain]
        if plain and not all(map(self._is_surely_scan, plain)):
            names = plain
        ranks = {name: self._rank(name) for name in names}
        return [name for name in names if ranks[name] == min(ranks.values())]

    def _rank(self, name: str) -> tuple[bool | int, ...]:
        file_format = format_of(name)
        assert file_format is not None
        # Among pictures and Slicer's files, `CASE.png` is the input if `CASE_mask.png` lies beside it.
        outranks_exact = is_picture(name) or name.casefold().endswith(".seg.nrrd")
        return (
            roles.in_images_folder(self._submission, name),
            self._is_named_as_scan(name),
            list(Format).index(file_format),
            not (outranks_exact and roles.without_suffix(name, self._suffixes) is not None),
            not self.exact[name],
        )

    def _is_named_as_scan(self, name: str) -> bool:
        if self.exact[name]:
            return False
        word = roles.scan_word(name)
        # In `CASE_seg_ct.nii.gz`, the word is only a part of the postfix.
        is_scan = word is not None and (not word[0] or word[0] in self._known)
        return is_scan or roles.is_by_product(self._submission, name)

    def _is_surely_scan(self, name: str) -> bool:
        path = name.removeprefix(self._submission.root)
        return _SCAN_FOLDER.search(path) is not None or self._is_named_as_scan(name)

    def _match(self, names: Sequence[str], *, is_plain: bool) -> dict[str, list[str]]:
        """List the cases that each file could be for. More than one means that it is ambiguous."""
        separators = "_" if is_plain else "_-"
        postfixed = {name: roles.cases_before_postfix(name, self._known, separators) for name in names}
        named_exactly = {self.exact[name] for name in names}
        # The folders around all files may have any names, even that of a case with a number for its id.
        # They name a case only if no file does.
        root = self._submission.root if any(named_exactly) or any(postfixed.values()) else ""
        matches = {}
        for name, by_postfix in postfixed.items():
            by_folder = self._by_folder(name.removeprefix(root), 1 if is_plain else _MAX_FOLDERS_IN_ID)
            if exact := self.exact[name]:
                # With the cases `a` and `a_1`, MONAI's postfix `1` makes `a/a_1.nii.gz` for the first.
                matches[name] = sorted({exact} | (by_postfix & by_folder) - named_exactly)
            elif format_of(name) == Format.NIFTI and ".nii" not in PurePosixPath(name).name.casefold():
                matches[name] = []  # Such as `CASE/log.txt.gz`.
            elif len(by_postfix) > 1 and not by_folder and (marked := self._case_before_suffix(name)):
                matches[name] = [marked]  # Named as the ground truth's files may be.
            else:
                matches[name] = sorted(by_postfix & by_folder or by_postfix | by_folder)
        return matches

    def _case_before_suffix(self, name: str) -> str | None:
        """Return the case whose id and one of the task's suffixes make up a file's name, if there is one."""
        return self._known.get((roles.without_suffix(name, self._suffixes) or "").casefold())

    def _by_folder(self, path: str, max_folders: int) -> set[str]:
        """Find the cases that a path's folders name, alone or up to `max_folders` in a row joined by `_`."""
        folders = path.split("/")[:-1]
        runs = (
            "_".join(folders[start : start + length])
            for length in range(1, max_folders + 1)
            for start in range(len(folders) - length + 1)
        )
        return {roles.case_named(run, self._known) for run in runs} - {""}


def _ambiguous_error(name: str, cases: Sequence[str], suggested: Mapping[str, str]) -> Problem:
    example = next(suggested[case] for case in reversed(cases) if case in suggested)
    message = (
        f"{name} could be for any of the cases {wording.listing(cases)}. "
        f"Name it after its case alone, such as {example}, and put it in no other case's folder."
    )
    return Problem.error("ambiguous-case", message, file=name)


def _missing_cases_problem(cases: Sequence[str], example: str, *, is_allowed: bool) -> Problem:
    problem = f"No label map for {wording.count(len(cases), 'case')}: {wording.listing(cases, 200)}."
    if is_allowed:
        return Problem.warning(
            "missing-cases", f"{problem} Each missing case is scored as an empty prediction, or worse."
        )
    return Problem.error("missing-cases", f"{problem} Name each file after its case, such as {example}.")


def _ignored_file_warnings(names: _FileNames, used: set[str], cases: set[str]) -> list[Problem]:
    """Warn about the files that are for no case, or for a case that has a better file."""
    problems = []
    if unknown := [name for name, possible in names.candidates.items() if not possible]:
        message = (
            f"These files are ignored, since their names match no test case: {wording.listing(unknown)}."
        )
        problems.append(Problem.warning("unknown-case", message, file=unknown[0]))
    surplus = [
        name
        for name, possible in names.candidates.items()
        if cases.intersection(possible) and name not in used and not names.is_scan(name)
    ]
    if surplus:
        message = (
            "These files are ignored, since each is for a case that has other files too: "
            f"{wording.listing(surplus)}. Send one label map per case, to be sure which is scored."
        )
        problems.append(Problem.warning("unknown-case", message, file=surplus[0]))
    return problems


def _mixed_name_warnings(files: Mapping[str, str], exact: Mapping[str, str]) -> list[Problem]:
    """Warn if label maps are named in several ways, since a stray file may pass for a missing one."""
    by_pattern = filenames.group_by_key(
        ("" if exact[name] else stem(name).casefold().replace(case.casefold(), "*", 1), case)
        for case, name in files.items()
    )
    if len(by_pattern) < 2:
        return []
    usual = "" if "" in by_pattern else max(by_pattern, key=lambda pattern: len(by_pattern[pattern]))
    unusual = [case for pattern, cases in by_pattern.items() if pattern != usual for case in cases]
    pairs = wording.listing(f"{files[case]} for {case}" for case in unusual)
    message = (
        "Some label maps are named unlike the rest. Check that these files are the predictions that "
        f"you meant to send: {pairs}."
    )
    return [Problem.warning("mixed-names", message, file=files[unusual[0]])]
