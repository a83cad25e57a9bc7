"""Define the example challenge `screening-demo`: one classification task, on generated labels and scores."""

from functools import partial

import numpy as np

from challenge.demo.parts import DemoTaskData, end_of_day_in, task, zipped
from challenge.domain.blueprints import ChallengeBlueprint, PhaseBlueprint, QuestionBlueprint

SLUG = "screening-demo"
_PATIENTS = 400
_EYES = ("left", "right")
_SITES = ("North", "South", "Mobile unit")

# The ground truth: each patient has a site, and a severity that both eyes share in part.
_rng = np.random.default_rng(2030)
_SITE = np.repeat(_rng.choice(len(_SITES), _PATIENTS, p=(0.45, 0.35, 0.2)), len(_EYES))
_IS_ILL = (
    np.repeat(_rng.normal(size=_PATIENTS), len(_EYES)) + _rng.normal(0, 0.6, _PATIENTS * len(_EYES)) > 0.8
)
_DIFFICULTY = _rng.normal(0, 0.7, len(_IS_ILL))  # All teams find the same images hard.
_IDS = [f"p{patient:03}_{eye}" for patient in range(_PATIENTS) for eye in _EYES]


def blueprint() -> ChallengeBlueprint:
    description = (
        f"Give each of {len(_IDS)} imaginary eyes a probability of disease. The labels are **generated**, "
        "and there are no images. Submissions are ranked by AUROC, and a patient's two eyes are resampled "
        "together."
    )
    # Generated labels need no hiding, so teams see their curves in the validation phase.
    eyes = task("classification", "Eye screening", description, feedback="full", days=90, task="binary")
    test = PhaseBlueprint(
        slug="test",
        title="Test",
        closes_at=end_of_day_in(120),
        reveal_at=end_of_day_in(127),
        paper="required",
        paper_closes_at=end_of_day_in(125),
        daily_quota=None,
        total_quota=6,
        settings=eyes.phases[0].settings,
    )
    return ChallengeBlueprint(
        slug=SLUG,
        title="Screening demo",
        summary="Binary classification with intervals for AUROC, on generated data.",
        description=(
            "**All the data of this demo is generated,** and its rival teams are simulated. The best of "
            "them lie so close that their order could be chance, as on many real leaderboards.\n\n"
            "The test phase has a **private leaderboard**. Half of its patients decide the final ranking, "
            "and only the organizers see those scores until the reveal."
        ),
        rules=(
            "1. One team per person.\n2. Five scored submissions a day in the validation phase, and six in "
            "all in the test phase. An invalid file costs nothing."
        ),
        agreement=(
            "This is an example of a data-use agreement. The demo's data is generated.\n\n"
            "1. I will use the data only for this challenge.\n"
            "2. I will not pass the data on.\n"
            "3. I will not try to identify any patient."
        ),
        questions=[
            QuestionBlueprint(
                slug="sector",
                label="Where do you work?",
                type="choice",
                choices=["Hospital", "University", "Industry"],
            ),
            QuestionBlueprint(
                slug="institute",
                label="I work at an organizer's institute",
                type="tick-box",
                not_for_prize=True,
            ),
        ],
        published=True,
        tasks=[eyes.model_copy(update={"phases": [*eyes.phases, test]})],
    )


def _ground_truth() -> str:
    rows = (
        f"{id_},{int(is_ill)},{id_.partition('_')[0]},{_SITES[site]}"
        for id_, is_ill, site in zip(_IDS, _IS_ILL, _SITE, strict=True)
    )
    return "\n".join(["id,label,patient,site", *rows, ""])


def _ground_truth_with_private_half() -> bytes:
    rows = (f"{id_},{'private' if at // len(_EYES) % 2 else 'public'}" for at, id_ in enumerate(_IDS))
    splits = "\n".join(["id,split", *rows, ""])
    return zipped({"labels.csv": _ground_truth().encode(), "splits.csv": splits.encode()})


def _submission(noise: float, noise_in_mobile_unit: float, *, seed: int) -> bytes:
    """Simulate a model whose scores separate the classes less well the more noise it has."""
    spread = np.where(_SITES.index("Mobile unit") == _SITE, noise_in_mobile_unit, noise)
    evidence = 2 * _IS_ILL + _DIFFICULTY + np.random.default_rng(seed).normal(0, spread)
    probabilities = 1 / (1 + np.exp(3 - 2 * evidence))
    rows = (f"{id_},{probability:.5f}" for id_, probability in zip(_IDS, probabilities, strict=True))
    return "\n".join(["id,score", *rows, ""]).encode()


_NOISE = {
    "Simulated ensemble": (0.6, 0.7),
    "Simulated transformer": (0.6, 0.9),
    "Simulated ResNet": (0.55, 1.8),
    "Simulated logistic regression": (1.8, 1.9),
}

DATA = {
    "classification": DemoTaskData(
        lambda path: path.write_text(_ground_truth(), "utf-8"),
        ".csv",
        {name: [partial(_submission, *noise)] for name, noise in _NOISE.items()},
    )
}
# A real challenge would have other cases in its test phase.
TEST_DATA = {
    "classification": DemoTaskData(
        lambda path: path.write_bytes(_ground_truth_with_private_half()),
        ".csv",
        DATA["classification"].rivals,
        phase="test",
        ground_truth_suffix=".zip",
    )
}


def participants_attempts() -> dict[str, bytes]:
    """Return the files that the demo's participant has already sent to the test phase, by their names."""
    noise_by_name = {"first-try.csv": 2.2, "more-epochs.csv": 1.2, "augmented.csv": 0.8}
    files = {name: _submission(noise, noise + 0.3, seed=0) for name, noise in noise_by_name.items()}
    return {"wrong-columns.csv": b"image,eye\np000,left\n", **files}
