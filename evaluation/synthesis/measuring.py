"""Measure a submission's images as a set: distances to the real images, copies and repeats.

Both the `synthesis` and the `prompts` task kind use this module.
"""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from threadpoolctl import threadpool_limits

from evaluation.common.album import Album
from evaluation.contract import Artifact, Flag, Problem, Truth, Values
from evaluation.intake import Bundle
from evaluation.intake.imaging.images import DecodedImage
from evaluation.pipeline.splits import PUBLIC
from evaluation.synthesis import holds, image_metrics
from evaluation.synthesis.checking import ImageReader
from evaluation.synthesis.copy_detection import copies
from evaluation.synthesis.features.encoders import SIGNATURE, Encoders, Features
from evaluation.synthesis.features.feature_cache import cached_features
from evaluation.synthesis.real_images import RealImages, set_sizes
from evaluation.synthesis.settings import DINOV2, ImageSettings

_COPY_ENCODERS = (DINOV2, SIGNATURE)


@dataclass(frozen=True)
class SubmittedImage:
    """The hashes of one submitted image's file and pixels, and the names of its thumbnails."""

    sha256: str  # The digest of the file.
    pixels: str  # The digest of the decoded pixels.
    pictures: dict[int, str]  # The names of its pictures, by their longer side in pixels.


@dataclass
class Measurements:
    """The outcome of analysing a submission's images: metrics, feature vectors, duplicates and moderators'
    notes.
    """

    problems: list[Problem]
    # By file. It is empty if any file could not be read.
    images: dict[str, SubmittedImage] = field(default_factory=dict)
    features: Features = field(default_factory=dict)
    # For each repeat, the earlier file that it repeats.
    repeats: dict[str, str] = field(default_factory=dict)
    sets: dict[str, Values] = field(default_factory=dict)
    flags: list[Flag] = field(default_factory=list)
    artifacts: list[Artifact] = field(default_factory=list)


def real_features(
    files: Bundle, real: RealImages, digests: Mapping[str, str], settings: ImageSettings, encoders: Encoders
) -> tuple[Features, Features]:
    """Return the feature vectors of the real images used for scoring, and of those used only to detect
    copies.
    """
    references = cached_features(
        files, list(real.references.values()), list(encoders.by_name), digests, encoders
    )
    known = real.known if settings.detect_copies else []
    return references, cached_features(files, known, _COPY_ENCODERS, digests, encoders)


def measure(
    submission: Bundle,
    case_of: Mapping[str, str],
    truth: Truth,
    settings: ImageSettings,
    encoders: Encoders,
    *,
    sides: Sequence[int],
) -> Measurements:
    """Compute a submission's image metrics, such as FID, for each test split, and flag copied or duplicate
    images.

    `case_of` maps each file name to its test case. Its order matters, because some metrics draw seeded random
    subsets. Each image gets one thumbnail for each size in `sides`.
    """
    encoders.progress.total += len(case_of) * (2 if settings.detect_copies else 1)
    measured = _encode_submission(submission, case_of, encoders, sides)
    if not measured.images:
        return measured
    real = RealImages.of(truth.files).without_excluded(settings.exclude, truth.files)
    references, known = real_features(truth.files, real, truth.digests, settings, encoders)
    row_of = {id_: row for row, id_ in enumerate(real.references)}
    members = {name: real.sets.get(name, []) for name in set_sizes(truth.manifest)}
    with threadpool_limits(encoders.context.threads, "blas"):
        for split, ids in truth.splits.items():
            rows = [row for row, case in enumerate(case_of.values()) if case in ids]
            generated = {encoder: measured.features[encoder][rows] for encoder in settings.measured}
            sets = {name: [row_of[id_] for id_ in set_ids if id_ in ids] for name, set_ids in members.items()}
            measured.sets[split] = image_metrics.compute_metrics(
                generated, references, sets, settings, encoders
            )
    if settings.detect_copies:
        pools = _pools(truth, real, references, known)
        pixels = {name: each.pixels for name, each in measured.images.items()}
        matches = copies.find_copies(
            copies.ImagePool(submission, list(case_of), measured.features), pixels, pools, encoders
        )
        measured.repeats = matches.earlier
        measured.problems += holds.repeat_warnings(matches.earlier, settings)
        for split, ids in truth.splits.items():
            measured.sets[split] |= _copy_shares(matches, case_of, real, ids)
        with Album("pairs.zip", encoders.context) as album:
            measured.flags = _flags_by_split(matches, submission, case_of, truth, real, settings, album)
        if measured.flags:
            measured.artifacts.append(Artifact(name=album.name, for_moderators=True))
    return measured


def _encode_submission(
    submission: Bundle, case_of: Mapping[str, str], encoders: Encoders, sides: Sequence[int]
) -> Measurements:
    reader = ImageReader()
    images = {}
    numbers = {name: number for number, name in enumerate(case_of, 1)}
    with Album("thumbnails.zip", encoders.context) as album:

        def record_image(name: str, decoded: DecodedImage) -> None:
            image = decoded.image
            pictures = {side: album.add(f"{side}-{numbers[name]}", image, side=side) for side in sides}
            pixels = f"{image.size}{hashlib.sha256(image.tobytes()).hexdigest()}"
            images[name] = SubmittedImage(decoded.sha256, pixels, pictures)

        features = encoders.stream(submission, list(case_of), list(encoders.by_name), reader, record_image)
    if reader.errors:
        return Measurements(reader.problems(case_of))
    return Measurements(
        reader.problems(case_of), images, features, artifacts=[Artifact(name=album.name, revealing=False)]
    )


def _pools(truth: Truth, real: RealImages, references: Features, known: Features) -> list[copies.ImagePool]:
    """Divide the real images into sets that are searched separately for the originals of copied images.

    Those used for scoring are divided by test split, such as public or private. All others form one more set.
    """
    rows_by_splits = defaultdict(list)
    for row, id_ in enumerate(real.references):
        rows_by_splits[tuple(id_ in ids for ids in truth.splits.values())].append(row)
    names = list(real.references.values())
    pools = [
        copies.ImagePool(
            truth.files,
            [names[row] for row in rows],
            {encoder: references[encoder][rows] for encoder in _COPY_ENCODERS},
            truth.digests,
        )
        for rows in rows_by_splits.values()
    ]
    return [*pools, copies.ImagePool(truth.files, real.known, known, truth.digests)] if real.known else pools


def _copy_shares(
    matches: copies.CopyMatches, case_of: Mapping[str, str], real: RealImages, ids: frozenset[str]
) -> Values:
    """Compute the shares of a test split's submitted images that copy a real image, or another submitted one.

    Copies of real images from another split are not counted, because that would reveal those hidden images.
    """
    hidden = {name for id_, name in real.references.items() if id_ not in ids}
    names = [name for name, case in case_of.items() if case in ids]
    return {
        "copies": sum(not hidden.issuperset(matches.real.get(name, ())) for name in names) / len(names),
        "duplicates": sum(name in matches.earlier for name in names) / len(names),
    }


def _flags_by_split(
    matches: copies.CopyMatches,
    submission: Bundle,
    case_of: Mapping[str, str],
    truth: Truth,
    real: RealImages,
    settings: ImageSettings,
    album: Album,
) -> list[Flag]:
    """Write notes for moderators on submitted images that copy real ones or each other, for each test split.

    The public split's notes use only its own prompts and real images. A note can keep a submission off the
    leaderboard, which its team sees at once, so it could otherwise leak private data.
    """
    flags = []
    if other_splits := [split for split in truth.splits if split != PUBLIC]:
        split_flags = _flags(matches, submission, case_of, truth, settings, album)
        flags += [flag.model_copy(update={"splits": other_splits}) for flag in split_flags]
    ids = truth.splits.get(PUBLIC, frozenset())
    public_cases = {name: case for name, case in case_of.items() if case in ids}
    if public_cases:
        private = {name for id_, name in real.references.items() if id_ not in ids}
        shown = {
            name: [each for each in matches.real.get(name, ()) if each not in private]
            for name in public_cases
        }
        public = copies.CopyMatches(
            real={name: originals for name, originals in shown.items() if originals},
            earlier={
                later: first for later, first in matches.earlier.items() if {later, first} <= shown.keys()
            },
        )
        split_flags = _flags(public, submission, public_cases, truth, settings, album)
        flags += [flag.model_copy(update={"splits": [PUBLIC]}) for flag in split_flags]
    return flags


def _flags(
    matches: copies.CopyMatches,
    submission: Bundle,
    case_of: Mapping[str, str],
    truth: Truth,
    settings: ImageSettings,
    album: Album,
) -> list[Flag]:
    """Flag every submitted image that copies a real one, and some that repeat another submitted image.

    Repeats are not fraud, so they are flagged only if there are enough to hold the submission for review, or
    if they lie within one case, where they could raise the score.
    """
    pairs = {name: originals[0] for name, originals in matches.real.items()}
    hold = len(pairs) / len(case_of) > settings.hold_copies
    flags = list(
        copies.flag_pairs(
            "copy", pairs, submission=submission, source=truth.files, case_of=case_of, hold=hold, album=album
        )
    )
    repeats_by_case = Counter(
        case_of[later] for later, first in matches.earlier.items() if case_of[later] == case_of[first]
    )
    sizes = Counter(case_of.values())
    shares = (
        len(matches.earlier) / len(case_of),
        *(count / sizes[case] for case, count in repeats_by_case.items()),
    )
    hold = max(shares) > settings.hold_duplicates
    if hold or repeats_by_case:
        flags += copies.flag_pairs(
            "duplicate",
            matches.earlier,
            submission=submission,
            source=submission,
            case_of=case_of,
            hold=hold,
            album=album,
        )
    return flags
