"""Tell a site which studies a ground truth has, and whether a team could generate them itself."""

import hashlib
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from evaluation.contract import Problem
from evaluation.intake import Bundle, IntakeError, read_text
from evaluation.intake.imaging.dicom import read_dicom
from evaluation.viewer.generator.generated_task import Chance
from evaluation.viewer.ground_truth.answer_keys import MAKER, SEED, Key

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
    """The tags of a generated study that follow from its seed."""

    study: str
    exam: str
    uid: str

    def comes_from(self, seed: int) -> bool:
        return Chance(seed, self.study).uid("study", self.exam) == self.uid


def is_guessable(seed: int) -> bool:
    """Return whether a seed is too short or too regular to be a random one."""
    spellings = (str(abs(seed)), f"{abs(seed):x}")
    triples = min(len({digits[at : at + 3] for at in range(len(digits) - 2)}) for digits in spellings)
    return seed.bit_length() < MIN_SEED_BITS or triples < _MIN_DIGIT_TRIPLES


def seed_warnings(truth: Bundle) -> Iterator[Problem]:
    for name, seed in _listed_seeds(truth).items():
        if is_guessable(seed):
            message = f"{name} holds a seed that a team could guess. Generate the studies without --seed."
            yield Problem.warning("short-seed", message, file=name)


def guessable_tasks(truth: Bundle, keys: Mapping[str, Key]) -> Iterator[Problem]:
    """Yield an error for each generated study whose seed can be guessed.

    An organizer's own studies have no seed, whatever `seed.txt` says. Deleting or editing that file does not
    make a study safe, so the smallest seeds are tried on every study that the file does not account for.
    """
    listed = _listed_seeds(truth).values()
    for task, key in keys.items():
        if origin := _origin(key):
            used = [seed for seed in listed if origin.comes_from(seed)]
            if any(map(is_guessable, used or listed)) or (
                not used and any(map(origin.comes_from, _SEEDS_TO_TRY))
            ):
                yield Problem.error("guessable-seed", _GUESSABLE, case=task)


def fingerprints(key: Key) -> list[str]:
    """Return digests that another task shares if it has any of this task's images, or the same seed.

    One seed can give other bytes on another machine, but always gives the same UIDs.
    """
    digests = [key.files.digests[name.removeprefix(key.files.root)] for name in key.study_files]
    if origin := _origin(key):
        digests.append(hashlib.sha256(origin.uid.encode()).hexdigest())
    return sorted({digest[:16] for digest in digests})


def _listed_seeds(truth: Bundle) -> dict[str, int]:
    texts = {entry.name: read_text(truth, entry.name) for entry in truth.entries if entry.basename == SEED}
    return {name: int(text) for name, text in texts.items() if re.fullmatch("-?[0-9]{1,600}", text.strip())}


def _origin(key: Key) -> _Origin | None:
    """Read a study's first image. Return None unless the generator made it."""
    try:
        header = read_dicom(key.files, min(key.study_files), lazily=True)
    except IntakeError:  # `Key.open` names the fault.
        return None
    if header.get("Manufacturer") != MAKER:
        return None
    return _Origin(key.listing.study, str(header.get("StudyID")), str(header.get("StudyInstanceUID")))
