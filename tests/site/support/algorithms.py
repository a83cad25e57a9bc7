"""Set up phases that take algorithms, and submit shell scripts to them as container images."""

import tempfile
from pathlib import Path

from django.core.files.base import ContentFile

from challenge.domain.protocols import ground_truth_uploads
from challenge.models import Job
from tests.support.container_images import write_image
from tests.support.files import zipped

# `ex` is the example, the cases with p are public, and those with q are private. Each input holds a score.
LABELS = {"ex": 1, "p1": 1, "p2": 0, "p3": 0, "q1": 1, "q2": 0}
SCORES = {"ex": 0.5, "p1": 0.8, "p2": 0.1, "p3": 0.9, "q1": 0.7, "q2": 0.2}  # AUROC 1/2 in public, and 1.
ECHO = """echo id,score > /output/p.csv
for f in /input/*; do echo "$(basename $f .txt),$(cat $f)" >> /output/p.csv; done
"""


def labels(**changed):
    rows = (
        f"{case},{label},{'private' if case >= 'q' else 'public'}"
        for case, label in (LABELS | changed).items()
    )
    return {"truth.csv": "\n".join(["id,label,split", *rows]).encode()}


def inputs(**changed):
    return {f"{case}.txt": str(score).encode() for case, score in (SCORES | changed).items()}


def upload(phase, truth=None, files=None, **algorithm):
    """Upload any of a phase's ground truth, inputs and settings for algorithms."""
    return ground_truth_uploads.upload_ground_truth(
        phase=phase,
        by=None,
        content=truth and ContentFile(zipped(truth), "truth.zip"),
        settings=ground_truth_uploads.current_settings(phase),
        inputs=files and ContentFile(zipped(files), "inputs.zip"),
        algorithm={"examples": ["ex"]} | algorithm,
        reason="A correction.",
    )


def algorithm_phase(world, truth=None, files=None, *, kind="classification", algorithm=None, **fields):
    phase = world.phase(None, kind=kind, takes_algorithms=True, **fields)
    sent = upload(phase, truth or labels(), files or inputs(), **(algorithm or {}))
    world.work()
    sent.refresh_from_db()
    phase.refresh_from_db()
    assert phase.protocol, sent.problems
    return phase


def image(script=ECHO, **options):
    """Return the bytes of a `docker save` archive that runs a shell script."""
    with tempfile.TemporaryDirectory() as folder:
        return write_image(Path(folder, "image.tar"), script, **options).read_bytes()


def failing_on(case, how="exit 1", then=ECHO):
    return f"if [ -e /input/{case}.txt ]; then {how}; fi\n{then}"


def containers_run():
    return Job.objects.filter(type=Job.Type.RUN, attempts__gt=0).count()
