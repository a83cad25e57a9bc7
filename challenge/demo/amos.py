"""Define the example challenge `amos` (abdominal CT and MRI): three tasks, generated ground truth and
simulated teams.
"""

import importlib.util
import shutil
from functools import partial

from challenge.demo import casebook, phantoms
from challenge.demo.parts import DemoTaskData, task
from challenge.demo.phantoms import Skill
from challenge.domain.blueprints import ChallengeBlueprint
from evaluation.contract import Unavailable
from evaluation.reports.judging.judge import identify
from evaluation.reports.settings import ReportSettings
from evaluation.runtime.local_context import verifier_config

SLUG = "amos"
_DAYS_OPEN = 180
SAMPLE_SKILL = Skill(0.75, 0.9)  # The quality of the sample submission that the demo offers for upload.


def blueprint() -> ChallengeBlueprint:
    green = _can_run_green()
    ranking = (
        "Submissions are ranked by GREEN."
        if green
        else "**This demo ranks by ROUGE-L,** since GREEN needs a GPU and weights that were not found."
    )
    tasks = [
        task(
            "segmentation",
            "Organ segmentation",
            "Segment 15 abdominal organs in 8 CT and 4 MRI **generated phantoms**. Submissions are ranked by "
            "Dice, with the normalized surface distance (NSD) at 1 mm beside it.",
            feedback="full",
            days=_DAYS_OPEN,
        ),
        task(
            "reports",
            "Report generation",
            f"Write findings and impressions for {len(casebook.SCANS)} imaginary patients. References are "
            f"**generated**, and there are no scans. {ranking}",
            judge="green" if green else "none",
            days=_DAYS_OPEN,
        ),
        task(
            "vqa",
            "Visual question answering",
            "Answer **generated** questions in six clinical scopes about the same patients. Submissions are "
            "ranked by accuracy.",
            days=_DAYS_OPEN,
        ),
    ]
    return ChallengeBlueprint(
        slug=SLUG,
        title="AMOS demo",
        forum="public",
        summary="Organ segmentation, report generation and question answering, on generated data.",
        description=(
            "This demo follows the three tasks of the AMOS challenge. **All its data is generated**: the "
            "scans are phantoms, the patients imaginary, and the rival teams simulated. Their submissions "
            "were scored by this site's workers, as yours will be.\n\n"
            "A predicted organ $P$ is compared with the true organ $G$ by its Dice coefficient:\n\n"
            r"$$\mathrm{Dice} = \frac{2 \left|P \cap G\right|}{\left|P\right| + \left|G\right|}$$"
        ),
        rules="1. One team per person.\n2. Five scored submissions a day. An invalid file costs nothing.",
        overall_board=True,
        published=True,
        tasks=tasks,
    )


def _can_run_green() -> bool:
    """Return whether this host has a GPU and the language model that the GREEN report metric needs.

    The demo does not download the model's 13 GB without being asked, and on a CPU the scoring would take
    hours.
    """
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
    "segmentation": DemoTaskData(
        lambda path: path.write_bytes(phantoms.ground_truth_zip()),
        ".zip",
        {
            name: [partial(phantoms.submission_zip, skill) for skill in skills]
            for name, skills in _SKILLS.items()
        },
    ),
    **{
        kind: DemoTaskData(
            lambda path: path.write_bytes(casebook.ground_truth()),
            ".json",
            {name: [partial(build, ability)] for name, ability in _ABILITIES.items()},
        )
        for kind, build in (("reports", casebook.reports_submission), ("vqa", casebook.answers_submission))
    },
}
