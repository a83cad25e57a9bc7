"""The demo's `amos` challenge."""

import importlib.util
import shutil
from functools import partial

from challenge.demo import casebook, phantoms
from challenge.demo.parts import Data, task
from challenge.demo.phantoms import Skill
from challenge.domain.blueprints import ChallengeBlueprint
from evaluation.contract import Unavailable
from evaluation.reports.judging.judge import identify
from evaluation.reports.settings import ReportSettings
from evaluation.runtime.local_context import verifier_config

SLUG = "amos"
RUN_TO_TRY = Skill(0.75, 0.9)


def blueprint() -> ChallengeBlueprint:
    green = _can_run_green()
    ranking = (
        "Runs are ranked by GREEN."
        if green
        else "**This demo ranks by ROUGE-L,** since GREEN needs a GPU and weights that were not found."
    )
    tasks = [
        task(
            "segmentation",
            "Organ segmentation",
            "Segment 15 abdominal organs in 8 CT and 4 MRI **generated phantoms**. Runs are ranked by "
            "Dice, with the normalized surface distance (NSD) at 1 mm beside it.",
        ),
        task(
            "reports",
            "Report generation",
            f"Write findings and impressions for {len(casebook.SCANS)} imaginary patients. References are "
            f"**generated**, and there are no scans. {ranking}",
            judge="green" if green else "none",
        ),
        task(
            "vqa",
            "Visual question answering",
            "Answer **generated** questions in six clinical scopes about the same patients. Runs are "
            "ranked by accuracy.",
        ),
    ]
    return ChallengeBlueprint(
        slug=SLUG,
        title="AMOS demo",
        summary="Organ segmentation, report generation and question answering, on generated data.",
        description=(
            "This demo follows the three tasks of the AMOS challenge. **All its data is generated**: "
            "the scans are phantoms, the patients imaginary, and the rival teams simulated. Their runs were "
            "scored by this site's workers, as yours will be."
        ),
        rules="1. One team per person.\n2. Five scored runs a day. An invalid file costs nothing.",
        overall_board=True,
        published=True,
        tasks=tasks,
    )


def _can_run_green() -> bool:
    """The demo does not download 13 GB unasked, and on a CPU it would be judging for hours."""
    try:
        identify(ReportSettings(), verifier_config())
    except Unavailable:
        return False
    return bool(shutil.which("nvidia-smi") and importlib.util.find_spec("transformers"))


_SKILLS = {
    "Simulated ensemble": [Skill(0.9, 1.2), Skill(0.55, 0.7)],
    "Simulated U-Net": [Skill(1.6, 2.0), Skill(0.9, 1.1)],
    "Simulated CT specialist": [Skill(0.4, 3.2, oversights=0.02)],
    "Simulated transformer": [Skill(1.3, 1.2, oversights=0.03)],
    "Simulated atlas": [Skill(3.2, 3.6, oversights=0.15)],
}
_ABILITIES = {"Simulated ensemble": 0.8, "Simulated transformer": 0.7, "Simulated CT specialist": 0.45}

DATA = {
    "segmentation": Data(
        lambda path: path.write_bytes(phantoms.truth_zip()),
        ".zip",
        {name: [partial(phantoms.run_zip, skill) for skill in skills] for name, skills in _SKILLS.items()},
    ),
    **{
        kind: Data(
            lambda path: path.write_bytes(casebook.truth()),
            ".json",
            {name: [partial(run, a)] for name, a in _ABILITIES.items()},
        )
        for kind, run in (("reports", casebook.report_run), ("vqa", casebook.answer_run))
    },
}
