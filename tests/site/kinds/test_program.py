"""An organizer's own program scores submissions on the site, and tells teams only what they may know."""

import html
import io
import zipfile
from datetime import timedelta

import pytest
from django.core.files.base import ContentFile
from django.core.files.uploadedfile import SimpleUploadedFile
from django.utils import timezone

from challenge.domain.challenges import reveals
from challenge.domain.jobs import job_queue
from challenge.domain.operations.doctor import sandbox
from challenge.domain.operations.integrity import verifying
from challenge.domain.protocols import ground_truth_uploads
from challenge.domain.submissions import evaluations, moderation, program_runs
from challenge.models import Evaluation, Job, Phase, Submission
from tests.site.operations.test_doctor import HERE
from tests.site.support import algorithms
from tests.site.support.world import MANAGE, api, truth_page
from tests.support.container_images import write_image
from tests.support.files import zipped

pytestmark = pytest.mark.slow

# A case scores its guess minus its true value. The guesses `crash` and `refuse` do that.
PROGRAM = r"""
cat /truth/*.txt | sed 's/^/TRUTH-/'; ls /truth /submission
for file in /truth/*.txt; do
  id=$(basename $file .txt); guess=$(cat /submission/$id.txt)
  [ $guess = crash ] && exit 7
  [ $guess = refuse ] && echo "{\"problems\": [\"Fix $id.\"]}" > /output/result.json && exit
  cases="$cases${cases:+,}\"$id\": {\"score\": $(( SIGN * (guess - $(cat $file)) ))}"
done
echo "{\"cases\": {$cases}}" > /output/result.json
"""
VALUES = {"a": 7001, "b": 7002, "c": 7003, "z": 9009}
SPLITS = {"splits.csv": b"id,split\na,public\nb,public\nc,public\nz,private\n"}
SETTINGS = {"per_case": ["score"]}


@pytest.fixture
def truth(tmp_path):
    def truth(sign=1):
        image = write_image(tmp_path / "image.tar", PROGRAM.replace("SIGN", str(sign)))
        files = {f"reference_data/{id_}.txt": f"{value}\n".encode() for id_, value in VALUES.items()}
        return files | {"scoring_program.image": image.read_bytes(), "cases.csv": b"id\na\nb\nc\nz\n"}

    return truth


def guesses(**changed):
    return {f"{id_}.txt": str(value).encode() for id_, value in (VALUES | changed).items()}


def all_that_is_told(person, submission, mailoutbox):
    page, result = f"/submissions/{submission}/", f"/submissions/{submission}/result.json"
    texts = [
        person.browser.get(url + query).text for url in (page, result) for query in ("", "?split=private")
    ]
    return html.unescape(" ".join([*texts, str(person.run(submission)), *(each.body for each in mailoutbox)]))


def test_each_split_is_scored_alone_with_intervals_and_only_organizers_get_the_log(world, truth, mailoutbox):
    more = [f"n{number}" for number in range(9)]  # An interval needs twelve cases.
    files = truth() | {f"reference_data/{id_}.txt": b"0\n" for id_ in more}
    files["splits.csv"] = SPLITS["splits.csv"] + "".join(f"{id_},public\n" for id_ in more).encode()
    del files["cases.csv"]
    phase = world.phase(files, kind="program", settings=SETTINGS, feedback="full")
    ann, olga = world.participant(phase), world.organizer(phase)
    submission = ann.submit(phase, guesses(a=7002, b=7004, c=7009, z=9109, **dict.fromkeys(more, 3)))
    world.work()
    assert world.board(phase, "score") == [(1, "ann", (1 + 2 + 6 + 9 * 3) / 12)]
    assert world.board(phase, "score", client=olga.api, split="private") == [(1, "ann", 100)]
    [entry] = ann.api.get(f"{api(phase)}/leaderboard").json()["entries"]
    assert 1 <= entry["standing"]["low"] < 3 < entry["standing"]["high"] <= 6

    public, private = olga.page(f"/submissions/{submission}/").split("=== The private cases ===")
    assert "TRUTH-7001 TRUTH-7002 TRUTH-7003" in public
    assert "9009" not in public.split("printed:")[1]
    assert "z.txt" not in public
    assert "printed: TRUTH-9009 /submission: z.txt /truth: z.txt It wrote result.json" in private
    assert "TRUTH" not in all_that_is_told(ann, submission, mailoutbox)
    assert not Job.objects.filter(failed=True).exists()


def test_a_crash_or_a_refusal_is_free_and_one_on_private_cases_does_not_show(world, truth, mailoutbox):
    phase = world.phase(truth() | SPLITS, kind="program", settings=SETTINGS, feedback="full", daily_quota=9)
    ann, olga = world.participant(phase), world.organizer(phase)
    sent = {}
    for case, guess, status, remaining in [
        ("b", "crash", "failed", 9),
        ("b", "refuse", "invalid", 9),
        ("z", "crash", "scored", 8),
        ("z", "refuse", "scored", 7),
    ]:
        submission = sent[case, guess] = ann.submit(phase, guesses(**{case: guess}))
        world.work()
        assert (ann.run(submission)["status"], ann.remaining(phase)) == (status, remaining)
        told = all_that_is_told(ann, submission, mailoutbox[-1:])
        assert not any(text in told for text in ("TRUTH", "Fix z", "program failed", "no score on"))
        assert ("Fix b." in told) == (status == "invalid")
    assert "Its exit status is 7" in olga.page(f"/submissions/{sent['b', 'crash']}/")
    for query in ("", "?split=private"):
        assert "gave no score on the private cases" in olga.page(f"/submissions/{sent['z', 'crash']}/{query}")
    assert world.board(phase, "score") == [(1, "ann", 0)]
    assert world.board(phase, "score", client=olga.api, split="private") == []

    def obstacles():
        Phase.objects.update(closes_at=timezone.now())
        return reveals.obstacles(Phase.objects.get(), at=timezone.now() + timedelta(days=99))

    assert obstacles() == [
        "1 submission failed, and to be retried.",
        "2 submissions without a score on the private cases, and flagged for a decision.",
    ]
    for guess in ("crash", "refuse"):
        flagged = Submission.objects.get(pk=sent["z", guess])
        moderation.decide_submission(flagged, moderation.Decision.RESTORE, reason="Its fault.", by=olga.user)
    assert obstacles() == ["1 submission failed, and to be retried."]


@pytest.mark.commits
def test_a_submission_without_a_private_score_disturbs_no_other(world, truth):
    files = truth() | {
        "cases.csv": b"id,site\na,north\nb,north\nc,north\nz,south\n",
        "splits.csv": b"id,split\na,public\nb,private\nc,private\nz,private\n",
    }
    phase = world.phase(files, kind="program", settings=SETTINGS, feedback="cases")
    ann, olga = world.participant(phase), world.organizer(phase)
    sent = []
    for guess in ("crash", 9039, 9069):
        sent.append(ann.submit(phase, guesses(z=guess)))
        world.work()
    reveals.force(phase, reason="It is time.", by=olga.user)
    result = ann.browser.get(f"/submissions/{sent[1]}/result.json?split=private").json()
    # The mean of the site south is the value of z alone, which would give its ground truth away.
    assert (result["metrics"], "south" in result["groups"].get("site", {})) == ({"score": 30 / 3}, False)
    compare = f"{phase.task.get_absolute_url()}compare/?split=private&a={sent[2]}&b="
    assert [f"{60 / 3:.4f}" in olga.page(compare + other) for other in sent[:2]] == [False, True]
    assert verifying.verify().faults == []


def test_a_private_phase_refuses_in_fixed_words(world, truth, mailoutbox):
    phase = world.phase(truth(), kind="program", settings=SETTINGS, private=True)
    ann = world.participant(phase)
    submission = ann.submit(phase, guesses(b="refuse"))
    world.work()
    told = all_that_is_told(ann, submission, mailoutbox)
    assert ("refused this submission" in told, "Fix b" in told) == (True, False)


def test_changing_the_program_is_previewed_and_can_be_undone(world, truth):
    phase = world.phase(truth(), kind="program", settings=SETTINGS)
    ann, olga = world.participant(phase), world.organizer(phase)
    ann.submit(phase, guesses(a=7009))
    ann.submit(phase, guesses(a="crash"))  # It fails under both programs, so it needs no waiver.
    world.work()
    typed = {"settings-metrics": "score", "settings-per_case": "score"}
    file = SimpleUploadedFile("truth.zip", zipped(truth(sign=-1)))
    olga.press(truth_page(phase), "Start the re-score", file=file, reason="The sign was wrong.", **typed)
    world.work()
    preview = olga.page(truth_page(phase))
    assert all(text in preview for text in ("scoring_program.image", "2.0000", "-2.0000"))
    assert world.board(phase, "score") == [(1, "ann", 8 / 4)]
    assert olga.switch(phase) is None
    assert world.board(phase, "score") == [(1, "ann", -8 / 4)]
    olga.do(truth_page(phase), "go-back", id=phase.protocol_id, reason="It was right after all.")
    assert olga.switch(phase) is None
    assert world.board(phase, "score") == [(1, "ann", 8 / 4)]


def test_the_kit_has_the_sample_and_a_host_without_a_sandbox_keeps_the_job(
    world, truth, monkeypatch, tmp_path
):
    phase = world.phase(truth() | {"sample_submission/a.txt": b"0"}, kind="program", settings=SETTINGS)
    ann = world.participant(phase)
    kit = zipfile.ZipFile(io.BytesIO(ann.api.get(f"{api(phase)}/kit", follow=True).getvalue()))
    assert sorted(kit.namelist()) == ["README.md", "baseline.py", "manifest.json", "sample/a.txt"]

    job_queue.report_alive(HERE, ["cpu"])
    assert "Scoring scripts get" in str(list(sandbox.sandbox()))
    monkeypatch.setenv("PATH", str(tmp_path))
    assert [finding.status for finding in sandbox.sandbox()] == ["failed"]
    world.runner._verifier.stop()  # The next scoring process gets the new PATH.
    submission = ann.submit(phase, guesses())
    world.work()
    world.runner._verifier.stop()
    assert not Evaluation.objects.get().finished
    assert "apt-get install bubblewrap" in ann.page(f"/submissions/{submission}/")


@pytest.mark.long
def test_an_algorithm_can_crash_the_program_for_free_only_a_few_times(world, truth, monkeypatch, mailoutbox):
    monkeypatch.setattr(program_runs, "MAX_FREE_FAILURES", 1)
    phase = world.phase(None, kind="program", takes_algorithms=True, daily_quota=9)
    inputs = {f"{id_}.txt": str(value + 1).encode() for id_, value in VALUES.items()}
    ground_truth_uploads.upload_ground_truth(
        phase=phase,
        by=None,
        content=ContentFile(zipped(truth() | SPLITS), "truth.zip"),
        settings=SETTINGS,
        inputs=ContentFile(zipped(inputs), "inputs.zip"),
        algorithm={"examples": ["a"], "batch_size": 3},
    )
    world.work()
    ann, olga = world.participant(phase), world.organizer(phase)
    crash = "cp /input/* /output; if [ -e /input/b.txt ]; then echo crash > /output/b.txt; fi"
    for script, status, remaining in [
        (crash, "failed", 9),
        (f"{crash} # Again.", "invalid", 8),
        ("cp /input/* /output", "scored", 7),
    ]:
        submission = ann.submit(phase, algorithms.image(script), "image.tar")
        world.work()
        assert (ann.run(submission)["status"], ann.remaining(phase)) == (status, remaining)
        assert "TRUTH" not in all_that_is_told(ann, submission, mailoutbox)
        assert "TRUTH-7002" in olga.page(f"/submissions/{submission}/")
        if status == "failed":  # The organizers' retries do not use up the team's free failures.
            assert evaluations.retry_failed(phase, Evaluation.objects.all(), by=olga.user) == 1
            world.work()
            assert (ann.run(submission)["status"], ann.remaining(phase)) == (status, remaining)
    assert world.board(phase, "score") == [(1, "ann", 1)]


@pytest.mark.long
@pytest.mark.parametrize("has_cases", [True, False])
def test_the_analysis_pages_show_a_programs_scores(world, has_cases):
    script = (
        b"import json\n"
        b"shift = float(open('/submission/p.txt').read())\n"
        b"cases = {f'c{number}': {'error': shift + number % 2 * shift / 8} for number in range(20)}\n"
        b"metrics = {'error': shift * 17 / 16, 'a.b c': 5}\n"
        b"json.dump({'metrics': metrics, 'cases': cases}, open('/output/result.json', 'w'))"
    )
    rows = "".join(f"c{number},{'north' if number % 2 else 'south'}\n" for number in range(20))
    files = {"scoring_program/score.py": script} | (
        {"cases.csv": f"id,site\n{rows}".encode()} if has_cases else {}
    )
    settings = {
        "metrics": ["error", "a.b c"],
        "lower_is_better": ["error"],
        "per_case": ["error"] * has_cases,
    }
    phase = world.phase(files, kind="program", settings=settings)
    sent = [
        world.participant(phase, name).submit(phase, shift, "p.txt")
        for name, shift in (("ann", 3), ("bob", 1))
    ]
    world.work()
    assert world.board(phase, "error") == [(1, "bob", 17 / 16), (2, "ann", 51 / 16)]
    olga, task = world.organizer(phase), phase.task.get_absolute_url()
    behind = olga.api.get(f"{api(phase)}/leaderboard").json()["entries"][1]["standing"]
    assert (behind["verdict"] == "behind") == has_cases
    assert ",3.1875," in olga.browser.get(f"{task}board.csv").getvalue().decode()
    assert "bob" in olga.browser.get(f"{MANAGE}report.html").getvalue().decode()
    comparison = olga.page(f"{task}compare/?a={sent[0]}&b={sent[1]}")
    assert ("c19" in comparison) == has_cases
    assert ("north" in olga.page(f"/submissions/{sent[0]}/")) == has_cases
    analysis = olga.page(f"{task}analysis/")
    assert ("bob" in analysis, "north" in analysis) == (True, has_cases)
