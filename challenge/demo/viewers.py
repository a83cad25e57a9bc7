"""Define the example challenge `dicom-viewers`, in which AI agents operate a DICOM viewer, and its simulated
teams.
"""

import secrets
import tempfile
from functools import partial
from pathlib import Path

from django.conf import settings

from challenge.config import data_folder
from challenge.demo.parts import DemoTaskData, task, zipped
from challenge.domain.blueprints import ChallengeBlueprint
from evaluation.pipeline.packing import folder_sources, write_zip
from evaluation.runtime.local_context import available_threads

SLUG = "dicom-viewers"


def blueprint() -> ChallengeBlueprint:
    description = (
        "Have your agent measure, annotate and export in a DICOM viewer. The studies are **generated "
        "phantoms,** and their ground truth is synthetic. Each of a team's methods is ranked."
    )
    viewer = task("viewer", "Viewer tasks", description)
    phases = [phase.model_copy(update={"ranks_methods": True}) for phase in viewer.phases]
    return ChallengeBlueprint(
        slug=SLUG,
        title="DICOM viewers demo",
        summary="Tasks for agents that operate a DICOM viewer, on generated studies.",
        description="**All of this demo's studies are generated,** and its rival teams are simulated: no "
        "agent was run.",
        rules=(
            "1. One team per person.\n2. Five scored submissions a day.\n3. Read a study with its "
            "viewer alone."
        ),
        published=True,
        tasks=[viewer.model_copy(update={"phases": phases})],
    )


def _site_seed() -> int:
    """Return the secret random seed of the demo's DICOM studies, kept in a file to survive a restart."""
    data_folder.write_once(path := settings.DATA / "demo-viewer-seed", str(secrets.randbits(128)))
    return int(path.read_text())


def _write_ground_truth(path: Path) -> None:
    from evaluation.viewer.generator import generate
    from evaluation.viewer.tasks.catalog import CATALOG

    with tempfile.TemporaryDirectory() as folder:
        generate.generate(CATALOG, _site_seed(), Path(folder), threads=available_threads())
        write_zip(path, folder_sources(Path(folder, generate.GROUND_TRUTH)))


def _build_submission(solved: str, guessed: str, *, seed: int) -> bytes:
    """Build a simulated team's zipped submission, with correct answers to the tasks in `solved` and guesses
    for those in `guessed`.

    A guess is the right answer for a DICOM study that was generated from another random seed.
    """
    from evaluation.viewer.generator import generate
    from evaluation.viewer.tasks.catalog import CATALOG

    files = {
        f"{id_}/output/{name}": data
        for id_ in f"{solved} {guessed}".split()
        for name, data in generate.solution(
            CATALOG[id_], generate.make(id_, _site_seed() if id_ in solved else seed)
        ).items()
    }
    return zipped(files)


DATA = {
    "viewer": DemoTaskData(
        _write_ground_truth,
        ".zip",
        {
            "Simulated agent lab": [
                partial(
                    _build_submission,
                    "T01 T02 T03 T04 T09 T10 T11 T15 T16 T17 T19",
                    "T05 T06 T07 T08 T12 T18",
                ),
                partial(_build_submission, "T02 T11 T15 T19", "T03 T08 T09 T16 T20"),
            ],
            "Simulated ensemble": [partial(_build_submission, "T03 T07 T08 T12 T13 T14 T16 T19 T20", "")],
        },
        methods=("Large model", "Small model"),
    )
}
