"""Score one phantom, so that the segmentation kernels are compiled before a worker needs them.

`medalist demo` runs this module while the site and its workers start. It needs no site.
"""

import signal
import tempfile
from pathlib import Path

from challenge.demo.parts import zipped
from challenge.demo.phantoms import PHANTOMS, Skill
from evaluation.intake import open_bundle
from evaluation.pipeline import scoring
from evaluation.pipeline.rubric import make_rubric
from evaluation.runtime.local_context import local_context


def score_one_phantom() -> None:
    phantom = PHANTOMS[0]
    with tempfile.TemporaryDirectory() as folder, local_context("segmentation", threads=1) as context:
        truth, submission = Path(folder, "truth.zip"), Path(folder, "submission.zip")
        truth.write_bytes(zipped(dict([phantom.file(phantom.labels(), "labels")])))
        submission.write_bytes(zipped(dict([phantom.file(phantom.labels(Skill(2, 2)), "predictions")])))
        with open_bundle(truth) as files:
            scoring.score(make_rubric("segmentation", files, {}, context), submission, files, context)


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    score_one_phantom()
