"""A toy task kind with one set-level metric: how far a number lies from the mean of the references.

A second line in the submission makes the verifier misbehave, for the tests of workers.
"""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from statistics import fmean

from evaluation.contract import (
    Manifest,
    Metric,
    Problem,
    Scores,
    Settings,
    TruthReport,
    Unavailable,
    Verifier,
)
from evaluation.intake import read_table, read_text


def references(truth):
    rows = read_table(truth, truth.find("references.csv").name, columns=["id", "value"])
    return {row["id"]: float(row["value"]) for _, row in rows}


def lines(submission):
    return [*read_text(submission, submission.entries[0].name).splitlines(), ""]


class Gap(Verifier[Settings]):
    title = "Gap"
    version = int(os.environ.get("MEDALIST_VERIFIER_TOY_VERSION", "1"))
    settings_model = Settings
    bias = 0

    def metrics(self, settings, manifest):
        return [Metric(name="gap", label="Gap", higher_is_better=False, aggregation="set")]

    def describe(self, truth, settings, context):
        return TruthReport(manifest=Manifest(), references=list(references(truth)))

    def write_sample(self, manifest, settings, folder):
        (folder / "number.txt").write_text("0")

    def check(self, submission, manifest, settings, context):
        try:
            float(lines(submission)[0])
        except ValueError:
            return [Problem.error("no-number", f"{lines(submission)[0]} is not a number.")]
        return []

    def score(self, submission, truth, settings, context):
        number, order, *_ = lines(submission)
        self.misbehave(*order.split(" ", 1))
        values = references(truth.files)
        gaps = {
            split: abs(float(number) + self.bias - fmean(values[id_] for id_ in ids))
            for split, ids in truth.splits.items()
        }
        return Scores(sets={} if order == "forget" else {split: {"gap": gap} for split, gap in gaps.items()})

    def misbehave(self, order, path=None):
        if order in ("hang", "hog", "raise"):
            self.bias = 100  # Would spoil later scores, if this process lived on.
        hoard = []
        while order == "hog" and len(hoard) < 100:
            hoard.append(b"x" * 20_000_000)
            time.sleep(0.01)
        if order == "hog-child":
            time.sleep(0.2)  # The worker has looked for children by now, and must look again.
            script = "import time; hoard = b'x' * 450_000_000; time.sleep(10)"
            subprocess.run([sys.executable, "-c", script], check=True)
        if order in ("hang", "hog"):
            time.sleep(600)
        if order == "raise" or (order == "flaky" and not Path(path).exists()):
            raise ZeroDivisionError("a secret of the truth")
        if order == "fill":
            raise OSError(28, "No space left on device")
        if order == "crash":
            os.kill(os.getpid(), signal.SIGKILL)
        if order == "kill-worker":
            os.kill(os.getppid(), signal.SIGKILL)
            time.sleep(600)
        if order == "sleep":
            time.sleep(float(path))
        if order == "needs" and not Path(path).exists():
            raise Unavailable("The model is not installed.")
        if order == "await":
            with Path(f"{path}.started").open("a") as started:
                print(os.getpid(), file=started)
            while not Path(path).exists():
                time.sleep(0.02)
