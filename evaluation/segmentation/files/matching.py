"""Match the label maps of a submission to the cases.

A file is for a case if it has the case's name (`CASE.nii.gz`), has that name and a postfix
(`CASE_seg.nii.gz`, as MONAI writes it), or lies in a folder of that name (`CASE/segmentation.nii.gz`).
"""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import PurePosixPath

from evaluation import wording
from evaluation.contract import Problem
from evaluation.intake import Bundle
from evaluation.segmentation.files import filenames


def match_files(
    submission: Bundle, cases: Sequence[str], *, excluded: Iterable[str], allow_missing: bool
) -> tuple[dict[str, list[str]], list[Problem]]:
    """Match a submission's label maps to the cases.

    Return the files for each case, and any naming problems.
    """
    if not (volumes := filenames.volumes(submission)):
        return {}, [filenames.no_label_maps(submission, cases[0])]
    names = _FileNames(submission, volumes, {case.casefold(): case for case in (*excluded, *cases)})
    candidates = {name: names.possible_cases(name) for name in volumes}
    by_case = filenames.group_by_key(
        (possible[0], name) for name, possible in candidates.items() if len(possible) == 1
    )
    files = {case: names.preferred(by_case[case]) for case in cases if case in by_case}
    problems = [
        filenames.duplicate_case(case, case_files)
        for case, case_files in files.items()
        if len(case_files) > 1
    ]

    # A file that fits several cases does no harm if each of them has a file with exactly its name.
    open_cases = {case for case in cases if case not in files or not names.exact[files[case][0]]}
    ambiguous = {
        name: possible
        for name, possible in candidates.items()
        if len(possible) > 1 and open_cases.intersection(possible) and not filenames.is_scan(submission, name)
    }
    problems += [_ambiguous_error(name, possible) for name, possible in ambiguous.items()]

    accounted_for = set(files).union(*ambiguous.values())
    if missing := [case for case in cases if case not in accounted_for]:
        problems.append(_missing_cases_problem(missing, scores_zero=allow_missing and bool(files)))
    if unknown := [name for name, possible in candidates.items() if not possible]:
        message = (
            f"These files are ignored, since their names match no test case: {wording.listing(unknown)}."
        )
        problems.append(Problem.warning("unknown-case", message, file=unknown[0]))

    used, scored = set(ambiguous).union(*files.values()), set(cases)
    surplus = [
        name
        for name, possible in candidates.items()
        if scored.intersection(possible) and name not in used and not filenames.is_scan(submission, name)
    ]
    if surplus:
        message = (
            "These files are ignored, since each is for a case that also has a file named exactly by its "
            f"case id, which is scored instead: {wording.listing(surplus)}."
        )
        problems.append(Problem.warning("unknown-case", message, file=surplus[0]))
    single = {case: case_files[0] for case, case_files in files.items() if len(case_files) == 1}
    return files, problems + _mixed_name_warnings(single, names.exact)


class _FileNames:
    """Works out which cases the names and folders of a submission's files point to."""

    def __init__(self, submission: Bundle, volumes: Sequence[str], known: Mapping[str, str]) -> None:
        self._submission, self._known = submission, known
        self.exact = {name: filenames.case_named(name, known) for name in volumes}
        self._named_exactly = set(self.exact.values())
        # The folders around all files may have any names, even that of a case with a number for its id.
        # They name a case only if no file does.
        named = any(self.exact[name] or self._by_postfix(name) for name in volumes)
        self._ignored_root = submission.root if named else ""

    def possible_cases(self, name: str) -> list[str]:
        """List the cases that a file could be for. More than one means that it is ambiguous."""
        by_postfix, by_folder = self._by_postfix(name), self._by_folder(name)
        if exact := self.exact[name]:
            # With the cases `a` and `a_1`, MONAI's postfix `1` makes `a/a_1.nii.gz` for the first.
            return sorted({exact} | (by_postfix & by_folder) - self._named_exactly)
        if ".nii" not in PurePosixPath(name).name.casefold():  # Such as `CASE/log.txt.gz`.
            return []
        return sorted(by_postfix & by_folder or by_postfix | by_folder)

    def preferred(self, names: list[str]) -> list[str]:
        """Choose among several files for one case: label maps before scans, and exact names before others."""
        # Scans may lie beside the predictions, but predictions may also lie in `imagesTs_predicted`.
        maps = [name for name in names if not filenames.is_scan(self._submission, name)] or names
        return [name for name in maps if self.exact[name]] or maps

    def _by_postfix(self, name: str) -> set[str]:
        stem = filenames.case_id(name).casefold()
        prefixes = (stem[:end] for end, character in enumerate(stem) if character == "_")
        return {self._known[prefix] for prefix in prefixes if prefix in self._known}

    def _by_folder(self, name: str) -> set[str]:
        folders = name.removeprefix(self._ignored_root).split("/")[:-1]
        return {filenames.case_named(folder, self._known) for folder in folders} - {""}


def _ambiguous_error(name: str, cases: Sequence[str]) -> Problem:
    message = (
        f"{name} could be for any of the cases {wording.listing(cases)}. "
        f"Name it after its case alone, such as {cases[-1]}.nii.gz, and put it in no other case's folder."
    )
    return Problem.error("ambiguous-case", message, file=name)


def _missing_cases_problem(cases: Sequence[str], *, scores_zero: bool) -> Problem:
    problem = f"No label map for {wording.count(len(cases), 'case')}: {wording.listing(cases, 200)}."
    if scores_zero:
        return Problem.warning("missing-cases", f"{problem} Each missing case scores 0.")
    fix = f"Name each file after its case, such as {cases[0]}.nii.gz."
    return Problem.error("missing-cases", f"{problem} {fix}")


def _mixed_name_warnings(files: Mapping[str, str], exact: Mapping[str, str]) -> list[Problem]:
    """Warn if a submission's label maps are named in several ways, since a stray file may pass for a missing
    one.
    """
    by_pattern = filenames.group_by_key(
        ("" if exact[name] else filenames.case_id(name).casefold().replace(case.casefold(), "*", 1), case)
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
