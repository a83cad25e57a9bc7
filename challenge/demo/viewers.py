"""Define the example challenge `dicom-viewers`, in which AI agents operate a DICOM viewer, and its simulated
teams.
"""

import secrets
import tempfile
import zipfile
from functools import partial
from pathlib import Path

from django.conf import settings

from challenge.config import data_folder
from challenge.demo.parts import DemoTaskData, task, zipped
from challenge.domain.blueprints import ChallengeBlueprint
from evaluation.runtime.local_context import available_threads

SLUG = "dicom-viewers"
_solutions: dict[str, dict[str, bytes]] = {}  # The files of each task's right answer, by the task's id.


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

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        generate.generate(CATALOG, _site_seed(), folder, processes=available_threads())
        for id_ in CATALOG:
            _solutions[id_] = _read_folder(folder / generate.SOLUTION / id_ / "output")
        # Without compression, which would only slow down this step and every scoring.
        with zipfile.ZipFile(path, "w") as archive:
            for file in sorted((folder / generate.GROUND_TRUTH).rglob("*")):
                archive.write(file, file.relative_to(folder / generate.GROUND_TRUTH))


def _read_folder(folder: Path) -> dict[str, bytes]:
    files = (path for path in sorted(folder.rglob("*")) if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def _build_submission(solved: str, guessed: str, *, seed: int) -> bytes:
    """Build a simulated team's zipped submission, with correct answers to the tasks in `solved` and guesses
    for those in `guessed`.

    A guess is the right answer for a DICOM study that was generated from another random seed.
    """
    # After a restart, the solutions that were written with the ground truth are gone.
    outputs = {id_: _solutions.get(id_) or _solve(id_, _site_seed()) for id_ in solved.split()}
    outputs |= {id_: _solve(id_, seed) for id_ in guessed.split()}
    return zipped(
        {f"{id_}/output/{name}": data for id_, files in outputs.items() for name, data in files.items()}
    )


def _solve(id_: str, seed: int) -> dict[str, bytes]:
    from evaluation.viewer.generator import generate
    from evaluation.viewer.tasks.catalog import CATALOG

    return generate.solution(CATALOG[id_], generate.make(id_, seed))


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
