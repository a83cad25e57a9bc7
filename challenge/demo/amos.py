"""The demo's `amos` challenge."""

from challenge.demo.phantoms import Skill
from challenge.domain.blueprints import ChallengeBlueprint, PhaseBlueprint, TaskBlueprint

BLUEPRINT = ChallengeBlueprint(
    slug="amos",
    title="AMOS demo",
    summary="Abdominal organ segmentation, on generated phantoms.",
    description=(
        "This demo follows the segmentation task of the AMOS challenge. **All its data is generated**: "
        "the scans are phantoms, and the rival teams are simulated. Their runs were scored by this "
        "site's workers, as yours will be."
    ),
    rules="1. One team per person.\n2. Five scored runs a day. An invalid file costs nothing.",
    published=True,
    tasks=[
        TaskBlueprint(
            slug="segmentation",
            title="Organ segmentation",
            kind="segmentation",
            description=(
                "Segment 15 abdominal organs in 8 CT and 4 MRI **generated phantoms**. Runs are ranked by "
                "Dice, with the normalized surface distance (NSD) at 1 mm beside it."
            ),
            phases=[PhaseBlueprint(slug="validation", title="Validation")],
        )
    ],
)

# Each simulated team's runs, in the order sent.
RIVALS = {
    "Simulated ensemble": [Skill(0.9, 1.2), Skill(0.55, 0.7)],
    "Simulated U-Net": [Skill(1.6, 2.0), Skill(0.9, 1.1)],
    "Simulated CT specialist": [Skill(0.4, 3.2, oversights=0.02)],
    "Simulated transformer": [Skill(1.3, 1.2, oversights=0.03)],
    "Simulated atlas": [Skill(3.2, 3.6, oversights=0.15)],
}
RUN_TO_TRY = Skill(0.75, 0.9)
