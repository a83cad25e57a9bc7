"""Detect ground truth that is not secret: DICOM studies generated from a guessable random seed, or reused in
another task.
"""

import hashlib
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from evaluation.contract import Problem
from evaluation.intake import Bundle, IntakeError, read_text
from evaluation.intake.imaging.dicom import read_dicom
from evaluation.viewer.ground_truth.answer_keys import MANUFACTURER, SEED, AnswerKey
from evaluation.viewer.ground_truth.seeds import RandomStreams

MIN_SEED_BITS = 96
# A random seed has more than 20 different runs of three digits. 2**127 and 123123...123 have only a few.
_MIN_DIGIT_TRIPLES = 12
_SEEDS_TO_TRY = range(10_000)
_GUESSABLE = (
    "The studies were generated from a seed that is short or regular, so a team could guess it and generate "
    "the ground truth. Run `medalist viewer generate` again without --seed."
)


@dataclass(frozen=True)
class _Origin:
    """The values that identify a synthetic DICOM study, for testing whether a given
    random seed generated it.
    """

    study: str
    exam: str
    uid: str

    def comes_from(self, seed: int) -> bool:
        return RandomStreams(seed, self.study).uid("study", self.exam) == self.uid


def is_guessable(seed: int) -> bool:
    """Return whether a seed is too short or too regular to be a random one."""
    spellings = (str(abs(seed)), f"{abs(seed):x}")
    triples = min(len({digits[at : at + 3] for at in range(len(digits) - 2)}) for digits in spellings)
    return seed.bit_length() < MIN_SEED_BITS or triples < _MIN_DIGIT_TRIPLES


def seed_warnings(archive: Bundle) -> Iterator[Problem]:
    """Yield a warning for each `seed.txt` in a ground-truth archive whose random seed a team could guess, and
    use to regenerate the answers.
    """
    for name, seed in _listed_seeds(archive).items():
        if is_guessable(seed):
            message = f"{name} holds a seed that a team could guess. Generate the studies without --seed."
            yield Problem.warning("short-seed", message, file=name)


def guessable_tasks(archive: Bundle, keys: Mapping[str, AnswerKey]) -> Iterator[Problem]:
    """Yield an error for each synthetic DICOM study whose random seed a team could guess, and use to
    regenerate the answers.

    An organizer's own studies have no seed, whatever the archive's `seed.txt` says. Deleting or editing that
    file does not make a study safe, so the smallest seeds are tried on every study that the file does not
    account for.
    """
    listed = _listed_seeds(archive).values()
    for task, key in keys.items():
        origin = _read_origin(key)
        if origin is None:
            continue
        if matching := [seed for seed in listed if origin.comes_from(seed)]:
            guessable = any(map(is_guessable, matching))
        else:
            guessable = any(map(is_guessable, listed)) or any(map(origin.comes_from, _SEEDS_TO_TRY))
        if guessable:
            yield Problem.error("guessable-seed", _GUESSABLE, case=task)


def fingerprints(key: AnswerKey) -> list[str]:
    """Return digests of a task's study, for detecting another task with the same images or the same seed.

    One seed can give other bytes on another machine, but always gives the same UIDs.
    """
    digests = [key.files.digests[name.removeprefix(key.files.root)] for name in key.study_files]
    if origin := _read_origin(key):
        digests.append(hashlib.sha256(origin.uid.encode()).hexdigest())
    return sorted({digest[:16] for digest in digests})


def _listed_seeds(archive: Bundle) -> dict[str, int]:
    texts = {
        entry.name: read_text(archive, entry.name) for entry in archive.entries if entry.basename == SEED
    }
    return {name: int(text) for name, text in texts.items() if re.fullmatch("-?[0-9]{1,600}", text.strip())}


def _read_origin(key: AnswerKey) -> _Origin | None:
    """Read the StudyID and UID of a task's first DICOM file.

    Return None if it is unreadable, or is not from this package's generator of synthetic studies.
    """
    try:
        header = read_dicom(key.files, min(key.study_files), lazily=True)
    # `AnswerKey.open` reports this error.
    except IntakeError:
        return None
    if header.get("Manufacturer") != MANUFACTURER:
        return None
    return _Origin(key.listing.study, str(header.get("StudyID")), str(header.get("StudyInstanceUID")))
