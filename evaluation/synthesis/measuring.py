"""From a run's image files to all that is measured of them as a set. `prompts` comes here too."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from threadpoolctl import threadpool_limits

from evaluation.common.album import Album
from evaluation.contract import Artifact, Flag, Problem, Truth, Values
from evaluation.intake import Bundle
from evaluation.intake.imaging.images import Decoded
from evaluation.pipeline.splits import PUBLIC
from evaluation.synthesis import image_metrics
from evaluation.synthesis.checking import Findings
from evaluation.synthesis.copy_detection import copies, holds
from evaluation.synthesis.features.encoders import SIGNATURE, Encoders, Features
from evaluation.synthesis.features.feature_cache import kept_features
from evaluation.synthesis.real_images import RealImages, set_sizes
from evaluation.synthesis.settings import DINOV2, ImageSettings

_FOR_COPIES = (DINOV2, SIGNATURE)


@dataclass(frozen=True)
class Seen:
    """One image of a run."""

    sha256: str
    pixels: str  # Their digest.
    pictures: dict[int, str]  # By their longer side.


@dataclass
class Measured:
    problems: list[Problem]
    seen: dict[str, Seen] = field(default_factory=dict)  # By file. Empty if one could not be read.
    features: Features = field(default_factory=dict)
    repeats: dict[str, str] = field(default_factory=dict)  # The earlier file, by the later.
    sets: dict[str, Values] = field(default_factory=dict)
    flags: list[Flag] = field(default_factory=list)
    artifacts: list[Artifact] = field(default_factory=list)


def real_features(
    files: Bundle, real: RealImages, digests: Mapping[str, str], settings: ImageSettings, encoders: Encoders
) -> tuple[Features, Features]:
    """Of the references, and of the known images."""
    references = kept_features(
        files, list(real.references.values()), list(encoders.by_name), digests, encoders
    )
    known = real.known if settings.detect_copies else []
    return references, kept_features(files, known, _FOR_COPIES, digests, encoders)


def measure(
    run: Bundle,
    case_of: Mapping[str, str],
    truth: Truth,
    settings: ImageSettings,
    encoders: Encoders,
    *,
    sides: Sequence[int],
) -> Measured:
    """`case_of` has the run's files, in the order that seeds apply to. Each gets a picture for each side."""
    encoders.progress.total += len(case_of) * (2 if settings.detect_copies else 1)
    measured = _look_at(run, case_of, encoders, sides)
    if not measured.seen:
        return measured
    real = RealImages.of(truth.files).less(settings.exclude, truth.files)
    references, known = real_features(truth.files, real, truth.digests, settings, encoders)
    row_of = {id_: row for row, id_ in enumerate(real.references)}
    members = {name: real.sets.get(name, []) for name in set_sizes(truth.manifest)}
    with threadpool_limits(encoders.context.threads, "blas"):
        for split, ids in truth.splits.items():
            rows = [row for row, case in enumerate(case_of.values()) if case in ids]
            made = {encoder: measured.features[encoder][rows] for encoder in settings.measured}
            sets = {name: [row_of[id_] for id_ in own if id_ in ids] for name, own in members.items()}
            measured.sets[split] = image_metrics.distances(made, references, sets, settings, encoders)
    if settings.detect_copies:
        pools = _pools(truth, real, references, known)
        pixels = {name: each.pixels for name, each in measured.seen.items()}
        matches = copies.find(copies.Pool(run, list(case_of), measured.features), pixels, pools, encoders)
        measured.repeats = matches.earlier
        measured.problems += holds.repeat_warnings(matches.earlier, settings)
        for split, ids in truth.splits.items():
            measured.sets[split] |= _shares(matches, case_of, real, ids)
        with Album("pairs.zip", encoders.context) as album:
            measured.flags = _flags_by_split(matches, run, case_of, truth, real, settings, album)
        if measured.flags:
            measured.artifacts.append(Artifact(name=album.name, for_moderators=True))
    return measured


def _look_at(run: Bundle, case_of: Mapping[str, str], encoders: Encoders, sides: Sequence[int]) -> Measured:
    findings, seen = Findings(), {}
    numbers = {name: number for number, name in enumerate(case_of, 1)}
    with Album("thumbnails.zip", encoders.context) as album:

        def note(name: str, decoded: Decoded) -> None:
            image = decoded.image
            pictures = {side: album.add(f"{side}-{numbers[name]}", image, side=side) for side in sides}
            pixels = f"{image.size}{hashlib.sha256(image.tobytes()).hexdigest()}"
            seen[name] = Seen(decoded.sha256, pixels, pictures)

        features = encoders.stream(run, list(case_of), list(encoders.by_name), findings, note)
    if findings.errors:
        return Measured(findings.problems(case_of))
    return Measured(
        findings.problems(case_of), seen, features, artifacts=[Artifact(name=album.name, revealing=False)]
    )


def _pools(truth: Truth, real: RealImages, references: Features, known: Features) -> list[copies.Pool]:
    rows_by_splits = defaultdict(list)
    for row, id_ in enumerate(real.references):
        rows_by_splits[tuple(id_ in ids for ids in truth.splits.values())].append(row)
    names = list(real.references.values())
    pools = [
        copies.Pool(truth.files, [names[row] for row in rows], {e: references[e][rows] for e in _FOR_COPIES})
        for rows in rows_by_splits.values()
    ]
    return [*pools, copies.Pool(truth.files, real.known, known)] if real.known else pools


def _shares(
    matches: copies.Matches, case_of: Mapping[str, str], real: RealImages, ids: frozenset[str]
) -> Values:
    """A split's `copies` counts only its own references, or it would tell what is among the others."""
    hidden = {name for id_, name in real.references.items() if id_ not in ids}
    names = [name for name, case in case_of.items() if case in ids]
    return {
        "copies": sum(not hidden.issuperset(matches.real.get(name, ())) for name in names) / len(names),
        "duplicates": sum(name in matches.earlier for name in names) / len(names),
    }


def _flags_by_split(
    matches: copies.Matches,
    run: Bundle,
    case_of: Mapping[str, str],
    truth: Truth,
    real: RealImages,
    settings: ImageSettings,
    album: Album,
) -> list[Flag]:
    """Flag the public split by its own prompts and references alone, since its team sees a hold at once."""
    flags = []
    if other_splits := [split for split in truth.splits if split != PUBLIC]:
        found = _flags(matches, run, case_of, truth, settings, album)
        flags += [flag.model_copy(update={"splits": other_splits}) for flag in found]
    ids = truth.splits.get(PUBLIC, frozenset())
    if public_cases := {name: case for name, case in case_of.items() if case in ids}:
        private = {name for id_, name in real.references.items() if id_ not in ids}
        shown = {
            name: [each for each in matches.real.get(name, ()) if each not in private]
            for name in public_cases
        }
        public = copies.Matches(
            real={name: originals for name, originals in shown.items() if originals},
            earlier={
                later: first for later, first in matches.earlier.items() if {later, first} <= shown.keys()
            },
        )
        found = _flags(public, run, public_cases, truth, settings, album)
        flags += [flag.model_copy(update={"splits": [PUBLIC]}) for flag in found]
    return flags


def _flags(
    matches: copies.Matches,
    run: Bundle,
    case_of: Mapping[str, str],
    truth: Truth,
    settings: ImageSettings,
    album: Album,
) -> list[Flag]:
    """Repeats are no fraud, so they trouble a moderator only where they hold the run, or could pay."""
    pairs = {name: originals[0] for name, originals in matches.real.items()}
    hold = len(pairs) / len(case_of) > settings.hold_copies
    flags = list(
        copies.flags("copy", pairs, run=run, source=truth.files, case_of=case_of, hold=hold, album=album)
    )
    within = Counter(
        case_of[later] for later, first in matches.earlier.items() if case_of[later] == case_of[first]
    )
    sizes = Counter(case_of.values())
    shares = (len(matches.earlier) / len(case_of), *(count / sizes[case] for case, count in within.items()))
    if (hold := max(shares) > settings.hold_duplicates) or within:
        flags += copies.flags(
            "duplicate", matches.earlier, run=run, source=run, case_of=case_of, hold=hold, album=album
        )
    return flags
