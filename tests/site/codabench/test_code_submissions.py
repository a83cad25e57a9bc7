"""A zip of code on its way from upload to leaderboard, in the real sandbox."""

import json

import pytest
from django.core.files.base import ContentFile

from challenge.domain.common import files
from challenge.domain.submissions import submitting
from challenge.domain.submissions.algorithms import weights
from challenge.models import AlgorithmRun, Challenge, Kit, Phase
from evaluation.algorithms.code_submissions import archives
from tests.site.challenges.test_challenge_files import NEW, bring, send, unzipped
from tests.site.codabench.bundles import CODE_TASK, FILES, bundle, open_phase
from tests.support.files import write, zipped

# It answers 2, 3 and 6, with the errors 0, 1 and 4. It fails if it can find the reference data.
PLUS_ONE = b"""
import os
found = [name for _, _, names in os.walk("/app") for name in names]
assert sorted(found) == ["metadata", "model.py", "numbers.json", "run.py"], found
predict = lambda number: number + 1
"""


@pytest.mark.slow
def test_code_is_scored_without_seeing_the_truth_and_every_run_is_charged_and_silent(world):
    root = world.admin()
    phase = open_phase(world, root, bundle())
    ann = world.participant(phase)
    page = ann.page(phase.get_absolute_url())
    assert ("drop a zip of code" in page, "an image" in page, "docker" in page) == (True, False, False)

    no_zip = ann.submit(phase, PLUS_ONE, "model.py")
    checkpoint = ann.submit(phase, zipped({"model/data.pkl": b"x", "model/version": b"3"}), "model.pt")
    good = ann.submit(phase, zipped({"code/model.py": PLUS_ONE}), "good.zip")
    crash = ann.submit(phase, zipped({"model.py": b"def predict(n): raise KeyError('LEAK')"}), "crash.zip")
    # This one makes the scoring program crash, which must not be a free way to learn about the inputs.
    text = ann.submit(phase, zipped({"model.py": b"predict = lambda n: 'LEAK'"}), "text.zip")
    world.work()
    told = [ann.run(each) for each in (no_zip, checkpoint, good, crash, text)]
    assert [(each["status"], [problem["code"] for problem in each["problems"]]) for each in told] == [
        ("invalid", ["not-a-zip"]),
        ("invalid", ["not-a-zip"]),
        ("scored", []),
        ("invalid", ["failed"]),
        ("invalid", ["invalid-output"]),
    ]
    assert [[row[2] for row in world.board(phase, name)] for name in ("error", "right")] == [[5], [1]]
    assert ann.remaining(phase) == 2
    seen = json.dumps(told) + "".join(ann.page(f"/submissions/{each}/") for each in (good, crash, text))
    assert [word for word in ("LEAK", "HIDDEN-INPUTS", "REFERENCE") if word in seen] == []
    assert "LEAK" in AlgorithmRun.objects.get(submission=crash).log
    assert "REFERENCE [2, 4, 10]" in root.page(f"/submissions/{text}/")

    with files.open_stored(Kit.objects.get().file) as stream:
        kit = unzipped(stream.read())
    assert (sorted(kit), b"a zip of code" in kit["README.md"]) == (["README.md", "manifest.json"], True)

    own = "/challenges/doubling/manage/as-files/"
    exported = unzipped(root.browser.post(f"{own}export/", {"ground_truth": "on"}).getvalue())
    assert "Nothing to change" in send(root, zipped(exported), url=own)[1]
    exported["challenge.yaml"] = exported["challenge.yaml"].replace(b"slug: doubling", b"slug: again")
    bring(root, zipped(exported), url=NEW)
    world.work()
    again = Phase.objects.get(task__challenge=Challenge.objects.get(slug="again")).protocol
    assert (again.algorithm, again.batches.get().key) == (
        phase.protocol.algorithm,
        phase.protocol.batches.get().key,
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("data", "words"),
    [
        (bundle({"dev/input/labels": FILES["dev/reference/answers.json"]}), "input_data/labels is the same"),
        (bundle(tasks=[CODE_TASK | {"input_data": "dev"}]), "input_data/reference/answers.json is the same"),
    ],
    ids=["a copy", "an enclosing folder"],
)
def test_inputs_that_hold_the_reference_data_are_refused(world, data, words):
    bring(world.admin(), data, url=NEW)
    world.work()
    phase = Phase.objects.get()
    assert phase.protocol is None
    assert words in phase.truth_uploads.get().problems[0]["message"]


@pytest.mark.parametrize(
    ("data", "code"),
    [(zipped({".DS_Store": b"1"}), "empty"), (zipped({"a": b"1", "a/b": b"2"}), "duplicate"), (b"", "empty")],
    ids=["only leftovers", "file and folder", "no bytes"],
)
def test_a_zip_that_cannot_be_unpacked_is_refused_before_it_is_charged(tmp_path, data, code):
    assert [problem.code for problem in archives.check(write(tmp_path / "a.zip", data), "a.zip")] == [code]


def test_neither_a_package_nor_a_link_is_taken_for_an_enclosing_folder(tmp_path):
    write(tmp_path / "package/model/__init__.py", b"")
    (tmp_path / "link").mkdir()
    (tmp_path / "link/code").symlink_to(tmp_path / "package")
    assert [archives.code_folder(tmp_path / name).name for name in ("package", "link")] == ["package", "link"]


@pytest.mark.long
def test_correcting_a_broken_scoring_program_scores_the_stored_outputs(world):
    root = world.admin()
    phase = open_phase(world, root, bundle({"scoring/score.py": b"raise SystemExit(1)"}, slug="c"))
    ann = world.participant(phase)
    sent = ann.submit(phase, zipped({"model.py": PLUS_ONE}), "code.zip")
    world.work()
    assert (ann.run(sent)["status"], ann.remaining(phase)) == ("invalid", 4)

    bring(root, bundle(), reason="The program had a fault.")
    world.work()
    assert root.switch(phase) is None
    assert [row[2] for row in world.board(phase, "error")] == [5]
    assert (AlgorithmRun.objects.count(), ann.remaining(phase)) == (1, 4)


@pytest.mark.slow
def test_weights_that_cannot_be_unpacked_end_the_submission(world):
    root = world.admin()
    phase = open_phase(world, root, bundle())
    ann = world.participant(phase)
    broken = weights.add(phase, ContentFile(b"This is no archive.", "weights.zip"), by=ann.user)
    code = ContentFile(zipped({"model.py": PLUS_ONE}), "code.zip")
    sent = submitting.submit(phase=phase, by=ann.user, content=code, weights_sha256=broken.file_id).submission
    world.work()
    assert (ann.run(sent.pk)["status"], AlgorithmRun.objects.get().cause) == ("invalid", "bad-image")
