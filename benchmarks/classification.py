"""Time the scoring of tables against scikit-learn and pandas. Run as `python -m benchmarks.classification`.

Every time is processor time on one thread, and each ratio compares two times of the same run. Each large
table is scored in a process of its own, whose peak memory includes Python and its libraries.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TypeVar

import numpy as np
import psutil

from evaluation.classification.presets import PRESETS
from evaluation.intake import open_bundle
from evaluation.pipeline import kinds, scoring
from evaluation.pipeline.rubric import make_rubric
from evaluation.ranking.pooled import draws
from evaluation.runtime.local_context import local_context

T = TypeVar("T")
KIND = "classification"
ROWS = 750_000
TEAMS, CASES, LOOPED_DRAWS = 50, 5_000, 1_000  # The loop is timed for one team, and scaled to all.
LAYOUTS = {"one score per case": {}, "RSNA's long table": {"preset": "rsna-ich"}}


def write_table(path: Path, header: str, ids: list[str], values: list[float]) -> None:
    path.write_text(
        header + "\n" + "".join(f"{id_},{value}\n" for id_, value in zip(ids, values, strict=True))
    )


def write_tables(folder: Path, settings: Mapping[str, str], rows: int = ROWS) -> None:
    """Write a ground truth and a submission at full precision, each with its rows in another random order."""
    random = np.random.default_rng(0)
    suffixes = [f"_{name}" for name in PRESETS["rsna-ich"].settings["classes"]] if settings else [""]
    images = random.choice(16**9, rows // len(suffixes), replace=False).tolist()
    ids = np.array([f"ID_{image:09x}{suffix}" for image in images for suffix in suffixes])
    labels = (random.random(rows) < 0.1).astype(int)
    scores = 1 / (1 + np.exp(2 - 2 * labels - random.normal(size=rows)))
    order = random.permutation(rows)
    write_table(folder / "truth.csv", "ID,Label", ids.tolist(), labels.tolist())
    write_table(folder / "sent.csv", "ID,Label", ids[order].tolist(), scores[order].tolist())


def timed(action: Callable[[], T]) -> tuple[float, T]:
    started = time.process_time()
    value = action()
    return time.process_time() - started, value


def peak_megabytes() -> float:
    status = Path("/proc/self/status")
    if not status.exists():
        return psutil.Process().memory_info().rss / 1e6
    return int(status.read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e6


def score_large_table(folder: Path, settings: Mapping[str, str]) -> dict[str, float]:
    """Do what `medalist score` does after start-up, and then the draws that only a worker makes."""
    kinds.load(KIND)
    with local_context(KIND) as context, open_bundle(folder / "truth.csv") as files:
        validating, rubric = timed(lambda: make_rubric(KIND, files, settings, context))
        scoring_, scored = timed(
            lambda: scoring.score_with_records(rubric, folder / "sent.csv", files, context)
        )
    assert scored["all"].result.valid
    figures = {"validating": validating, "scoring": scoring_, "megabytes": peak_megabytes()}
    figures["result_bytes"] = len(scored["all"].result.model_dump_json())
    if "--no-draws" not in sys.argv:
        figures["draws"], _ = timed(lambda: draws.compute(scoring.pooler_of(rubric), scored["all"].records))
    return figures | {"megabytes_with_draws": peak_megabytes()}


def compare_with_pandas(folder: Path, layout: str) -> None:
    import pandas as pd

    write_tables(folder, LAYOUTS[layout])
    command = [sys.executable, "-m", "benchmarks.classification", str(folder), layout]
    runs, reading = [], []
    for options in ([], ["--no-draws"], ["--no-draws"]):
        reading.append(timed(lambda: pd.read_csv(folder / "sent.csv"))[0])
        runs.append(json.loads(subprocess.check_output([*command, *options])))
    pandas, best = min(reading), min(runs, key=lambda run: run["validating"] + run["scoring"])
    total = best["validating"] + best["scoring"]
    print(
        f"{ROWS:,} rows, {layout} ({(folder / 'sent.csv').stat().st_size / 1e6:.0f} MB), best of 3:\n"
        f"  pandas reads the submission alone in {pandas:.2f} s.\n"
        f"  Validating the ground truth and scoring take {total:.2f} s, or {total / pandas:.1f} times that "
        f"(target: under 5), in {best['megabytes']:.0f} MB (target: under 500).\n"
        f"  The Result has {best['result_bytes'] / 1e3:.0f} kB (target: under 10 MB).\n"
        f"  A worker scores in {best['scoring']:.2f} s, or {best['scoring'] / pandas:.1f} times, and then "
        f"draws for {runs[0]['draws']:.1f} s, in {runs[0]['megabytes_with_draws']:.0f} MB."
    )


def compare_with_scikit_learn(folder: Path, share_positive: float) -> None:
    from sklearn.metrics import roc_auc_score

    random = np.random.default_rng(0)
    ids, labels = (
        [f"case{number}" for number in range(CASES)],
        (random.random(CASES) < share_positive).astype(int),
    )
    ids = [f"{id_}-{share_positive}" for id_ in ids]  # Other ids get other draws, so none is cached yet.
    write_table(folder / "truth.csv", "id,label", ids, labels.tolist())
    teams = []
    with local_context(KIND) as context, open_bundle(folder / "truth.csv") as files:
        rubric = make_rubric(KIND, files, {"metrics": ["auroc"]}, context)
        for _ in range(TEAMS):
            scores = labels + random.normal(size=CASES)
            write_table(folder / "sent.csv", "id,score", ids, scores.tolist())
            teams.append(
                scoring.score_with_records(rubric, folder / "sent.csv", files, context)["all"].records
            )
    picks = random.integers(0, CASES, (LOOPED_DRAWS, CASES))
    looped, _ = timed(lambda: [roc_auc_score(labels[rows], scores[rows]) for rows in picks])
    loop = looped * TEAMS * draws.MAX_DRAWS / LOOPED_DRAWS
    ours, drawn = timed(lambda: [draws.compute(scoring.pooler_of(rubric), records) for records in teams])
    assert all(len(each["auroc", ""].values) == draws.MAX_DRAWS for each in drawn)
    print(
        f"{draws.MAX_DRAWS:,} draws of AUROC for {TEAMS} teams on {CASES:,} cases, {share_positive:.0%} "
        f"positive: {ours:.2f} s. A scikit-learn loop takes {loop:.0f} s (1/{TEAMS} of it was timed). That "
        f"is 1/{loop / ours:.0f} (target: at most 1/50)."
    )


if __name__ == "__main__":
    if len(sys.argv) > 1:
        print(json.dumps(score_large_table(Path(sys.argv[1]), LAYOUTS[sys.argv[2]])))
        sys.exit()
    from threadpoolctl import threadpool_limits

    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    with tempfile.TemporaryDirectory() as name, threadpool_limits(1):
        for share in (0.1, 0.5):
            compare_with_scikit_learn(Path(name), share)
        for each in LAYOUTS:
            compare_with_pandas(Path(name), each)
