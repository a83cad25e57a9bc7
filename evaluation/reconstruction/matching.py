"""Match the images of a submission to the cases."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from evaluation import wording
from evaluation.contract import Case, Problem
from evaluation.intake import Bundle
from evaluation.reconstruction import filenames

# What a copy of a data set's folders holds beside the predictions.
_INPUT_WORDS = {"input", "inputs", "mr", "cbct"}


class _Candidate(NamedTuple):
    """A file that names a case, and the other words in its path."""

    name: str
    words: set[str]


def match_submission(
    submission: Bundle, cases: Sequence[Case], excluded: Sequence[str]
) -> tuple[dict[str, str], list[Problem]]:
    """Return the file of each case that has exactly one, and the problems of the other cases and files.

    A file is for a case if its name is the case's id, has that id among its words (`sct_CASE.mha`), or lies
    in a folder that is named so (`CASE/sct.nii.gz`). If a task has only one case, a lone image is for that.
    """
    # The file of an excluded case `a_1_2` must not be taken for the case `a_1`.
    ids = {id_.casefold(): id_ for id_ in (*excluded, *(case.id for case in cases))}
    images = [
        name for name in filenames.images_in(submission) if not filenames.is_in_inputs(submission, name)
    ]
    if len(ids) == len(images) == 1 and not filenames.cases_named_in(images[0], ids):
        [name], [case] = images, cases
        message = f"{name} is not named after a case. It is scored as {case.id}, which is the only one."
        return {case.id: name}, [Problem.warning("file-name", message, file=name, case=case.id)]
    candidates = defaultdict(list)
    for name in images:
        if len(named := filenames.cases_named_in(name, ids)) == 1:
            [id_] = named
            path = "/".join([*filenames.folders_of(submission, name), filenames.stem(name)])
            words = set(filenames.words_of(path)) - set(filenames.words_of(id_))
            if words.isdisjoint(filenames.MASK_WORDS):
                candidates[id_].append(_Candidate(name, words))
    files, problems, missing = {}, [], []
    for case, names in zip(cases, _without_inputs(cases, candidates), strict=True):
        if len(names) == 1:
            files[case.id] = names[0]
        elif names:
            message = f"The case {case.id} has several files: {wording.listing(names, 5)}. Send only one."
            problems.append(Problem.error("duplicate-case", message, file=names[0], case=case.id))
        else:
            missing.append(case)
    if missing:
        formats = filenames.family_of_case(missing[0]).formats
        message = (
            f"The submission has no image for {wording.count(len(missing), 'case')}: "
            f"{wording.listing(case.id for case in missing)}. Send one {formats} file for every case, "
            f"named like {filenames.prediction_name(missing[0])}."
        )
        problems.append(Problem.error("missing-cases", message))
    used = set(files.values())
    unused = [name for name in filenames.images_in(submission) if name not in used]
    if unused := unused + filenames.unreadable_files(submission):
        problems.append(
            Problem.warning("unused-files", f"These files are not scored: {wording.listing(unused)}.")
        )
    return files, problems


def _without_inputs(cases: Sequence[Case], candidates: Mapping[str, list[_Candidate]]) -> list[list[str]]:
    """List each case's files without the inputs and previews that may lie beside its prediction."""
    by_case = []
    for case in cases:
        family = filenames.family_of_case(case)
        in_format = [each for each in candidates[case.id] if filenames.family_of(each.name) == family]
        by_case.append(in_format or candidates[case.id])
    others = [each for files in by_case for each in files if each.words.isdisjoint(_INPUT_WORDS)]
    # In a task from CT to MRI, `mr` is the prediction. So it is left out only beside files such as `sct`.
    input_words = _INPUT_WORDS if any("ct" not in each.words for each in others) else set()
    return [[each.name for each in files if each.words.isdisjoint(input_words)] for files in by_case]
