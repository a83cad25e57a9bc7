"""Time the scoring of VQA questions, from files to Result. Run as `python -m benchmarks.questions`.

No text repeats, and three answers in four are more than a bare letter.
"""

import json
import random
import tempfile
import time
from pathlib import Path
from statistics import median

from tests.support.scoring import score


def seconds_for_questions(count: int, folder: Path, seed: int) -> float:
    rng, entries = random.Random(f"{count} {seed}"), []
    for scan in range(0, count, 7):
        items = []
        for _ in range(min(7, count - scan)):
            options = {letter: f"A lesion of {rng.randrange(10**6)} mm" for letter in "ABCD"}
            prediction = rng.choice(
                ["B", "(c)", options["A"], f"The answer is D. {options['D']}, which is round."]
            )
            text = f"How large is lesion {rng.randrange(10**6)}?"
            items.append(
                {
                    "question": text,
                    "options": options,
                    "answer": "B",
                    "prediction": prediction,
                    "type": f"s{scan % 6}",
                }
            )
        entries.append({"image": f"amos_{scan}.nii.gz", "labels": {"qa": items}})
    path = folder / "qa.json"
    path.write_text(json.dumps({"validation": entries}))
    started = time.perf_counter()
    result = score(path, path, kind="vqa")
    assert (len(result.cases), result.problems) == (count, [])
    return time.perf_counter() - started


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        times = [[seconds_for_questions(n, Path(name), seed) for n in (2_787, 27_870)] for seed in range(5)]
    one, ten = map(median, zip(*times, strict=True))
    print(f"2,787 questions: {one:.2f} s. Ten times as many: {ten:.2f} s, {ten / one:.1f}×")
