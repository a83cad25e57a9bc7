"""A small Codabench bundle, whose task is to double the numbers 1, 2 and 5."""

import yaml

from challenge.models import Challenge, Phase
from tests.site.challenges.test_challenge_files import NEW, bring
from tests.support.files import zipped

SCORING = b"""
import json
answers = json.load(open("/app/input/res/answers.json"))
truth = json.load(open("/app/input/ref/answers.json"))
print("REFERENCE", truth)
errors = [abs(answer - right) for answer, right in zip(answers, truth, strict=True)]
json.dump({"error": sum(errors), "right": errors.count(0)}, open("/app/output/scores.json", "w"))
"""
INGESTION = b"""
import json, sys
data, output, code = sys.argv[1:]
sys.path.append(code)
from model import predict
numbers = json.load(open(f"{data}/numbers.json"))
print("HIDDEN-INPUTS", numbers)
json.dump([predict(number) for number in numbers], open(f"{output}/answers.json", "w"))
"""
FILES = {
    "scoring/metadata.yaml": b"command: python3 score.py",
    "scoring/score.py": SCORING,
    "ingestion.zip": zipped(
        {
            "metadata": b"command: python $ingestion_program/run.py $input $output $submission_program",
            "run.py": INGESTION,
        }
    ),
    "dev/reference/answers.json": b"[2, 4, 10]",
    "dev/input/numbers.json": b"[1, 2, 5]",
    "solution/model.py": b"predict = lambda number: 2 * number",
    "kit/model.py": b"predict = lambda number: number",
    "terms.md": b"Be fair.",
    "about.md": b"Double each number.",
}
TASK = {"index": 0, "scoring_program": "scoring/", "reference_data": "dev/reference/"}
CODE_TASK = TASK | {"ingestion_program": "ingestion.zip", "input_data": "dev/input"}
PHASE = {"name": "First try", "start": "1-2-2020", "tasks": [0], "starting_kit": "kit"}
COLUMNS = [
    {"index": 0, "key": "right", "title": "Right answers"},
    {"index": 1, "key": "error", "sorting": "asc"},
]
COMPETITION = {
    "version": 2,
    "title": "Doubling",
    "terms": "terms.md",
    "registration_auto_approve": True,
    "pages": [{"title": "About", "file": "about.md"}],
    "tasks": [CODE_TASK],
    "solutions": [{"index": 0, "tasks": [0], "path": "solution/"}],
    "phases": [PHASE],
    "leaderboards": [{"primary_index": 1, "columns": COLUMNS}],
}


def files(beside=None, **keys):
    return FILES | {"competition.yaml": yaml.safe_dump(COMPETITION | keys).encode()} | (beside or {})


def bundle(beside=None, **keys):
    return zipped(files(beside, **keys))


def open_phase(world, root, data):
    """Import a bundle in the browser, publish it, and return its first phase, with its deadline removed."""
    bring(root, data, url=NEW)
    world.work()
    Challenge.objects.update(published=True)
    Phase.objects.update(closes_at=None)
    phase = Phase.objects.first()
    assert phase.protocol, phase.truth_uploads.last().problems
    return phase
