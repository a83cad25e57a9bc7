"""What teams, organizers and admins see and do on the pages of a phase that takes algorithms."""

import hashlib
import io
import re
import zipfile

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from challenge.domain.challenges import reveals
from challenge.domain.jobs import job_queue
from challenge.domain.submissions.algorithms import progress
from challenge.models import AlgorithmRun, AuditEvent, Job, Phase, Submission
from tests.site.access.test_every_route import assert_no_inline_script
from tests.site.support import form_checks, forms
from tests.site.support.algorithms import algorithm_phase, image
from tests.site.support.contest import organs
from tests.site.support.world import MANAGE, api, close, truth_page
from tests.support.container_images import tar_of
from tests.support.files import zipped

TASK = "/challenges/c/tasks/segmentation/"
SPLITS = b"id,split\nopen1,public\nopen2,public\nclosed,private\n"
TRUTH = {f"{case}.nii": organs(10, 10) for case in ("shown", "open1", "open2", "closed")} | {
    "splits.csv": SPLITS
}
# An algorithm that copies these gets a Dice of 2n / (10 + n): 2/3 and 3/4 on the public cases.
INPUTS = {
    f"{case}.nii": organs(n, n) for case, n in {"shown": 4, "open1": 5, "open2": 6, "closed": 8}.items()
}
PUBLIC_DICE = f"{(2 / 3 + 3 / 4) / 2:.4f}"


def copying(failing_on="nothing"):
    return f"""
        echo "<i>Reading</i>" $(ls /input) $(cat /opt/ml/model/name.txt 2> /dev/null)
        if ls /input | grep -q {failing_on}; then exit 9; fi
        cp /input/* /output/
    """


def segmentation_phase(world, **fields):
    algorithm = {"examples": ["shown"], "limits": {"seconds": 45}}
    return algorithm_phase(world, TRUTH, INPUTS, kind="segmentation", algorithm=algorithm, **fields)


def work_until(world, condition):
    while not condition():
        assert world.runner.run_next()


def words(person, url):
    response = person.browser.get(url)
    assert response.status_code == 200
    assert_no_inline_script(response, url)
    return forms.words(response)


def test_the_ground_truth_form_names_each_wrong_setting_and_keeps_the_rest(world):
    phase = world.phase(None, kind="segmentation", takes_algorithms=True)
    olga = world.organizer(phase)
    typed = {"algorithm-seconds": "0", "algorithm-memory_mb": "750", "algorithm-output_socket": "../out"}
    answer = olga.press(truth_page(phase), "Validate", **typed)
    assert forms.errors(answer) == [
        "Give the id of at least one case, on which algorithms are tried first.",
        "It should be greater than or equal to 1.",
        "Give a path such as images/ct or age.json, made of letters, digits, - and _.",
    ]
    kept = forms.with_button(answer, "Validate").values()
    assert {name: kept[name][0] for name in typed} == typed

    files = {"file": zipped(TRUTH), "inputs": zipped(INPUTS)}
    typed |= {name: SimpleUploadedFile(f"{name}.zip", data) for name, data in files.items()}
    typed |= {"algorithm-seconds": "20", "algorithm-examples": "shown\r\n", "algorithm-output_socket": ""}
    olga.press(answer, "Validate", **typed, **{"algorithm-gpu": "on"})
    upload = phase.truth_uploads.get()
    assert upload.inputs_id == hashlib.sha256(files["inputs"]).hexdigest()
    assert (upload.algorithm["examples"], upload.algorithm["gpu"]) == (["shown"], True)
    assert (upload.algorithm["limits"]["seconds"], upload.algorithm["limits"]["memory_mb"]) == (20, 750)


@pytest.mark.slow
def test_a_team_follows_its_algorithm_and_organizers_see_every_run(world, settings, monkeypatch):
    settings.IMAGE_LIMIT_BYTES = 25 * 10**9
    phase = segmentation_phase(world, feedback="full", shows_costs=True)
    ann, bob, olga = world.participant(phase), world.participant(phase, "bob"), world.organizer(phase)
    task = words(ann, TASK)
    for text in ("of up to 25 GB", "Inputs /input", "GPU No", "45 s for each run", "algorithm.tar.gz --wait"):
        assert text in task
    page = f"/submissions/{ann.submit(phase, image(copying('closed')), 'image.tar')}/"
    work_until(world, lambda: AlgorithmRun.objects.exclude(finished_at=None).count() == 2)
    assert "Running on the hidden cases Under way 1 of 2 public cases" in words(ann, page)
    assert "Running on the hidden cases Under way 1 of 3 cases" in words(olga, page)
    world.work()

    seen = words(ann, page)
    for text in (
        f"Dice {PUBLIC_DICE}",
        "Scoring Done",
        "Exit status 0",
        "<i>Reading</i> shown.nii",
        "open1 0.6667",
    ):
        assert text in seen
    assert "closed" not in seen
    assert "open1.nii" not in seen + words(ann, f"{page}runs/")
    assert "disagrees most" in words(olga, page)
    assert ("disagrees most" in seen, "opens its images" in seen) == (False, False)
    assert ann.browser.get(f"{page}images/").status_code == 404
    with monkeypatch.context() as patch:
        patch.setattr(progress, "LOG_END_CHARACTERS", 6)
        assert "The end of the log n.nii Download the whole log" in words(ann, page)
    assert "4 runs shown example succeeded" in words(olga, f"{page}runs/")
    troubled = words(olga, f"{page}runs/?troubled")
    assert "1 run closed private failed The program ended with an error. Exit status 9" in troubled

    runs = {run.log.split()[1]: run for run in AlgorithmRun.objects.all()}
    example, hidden = (f"{page}runs/{runs[name].pk}/" for name in ("shown.nii", "open1.nii"))
    assert ann.browser.get(f"{example}log.txt").text == "<i>Reading</i> shown.nii\n"
    outputs = zipfile.ZipFile(io.BytesIO(ann.browser.get(f"{example}outputs.zip").getvalue()))
    assert outputs.read("shown.nii") == INPUTS["shown.nii"]
    inputs_url = f"/challenges/c/manage/protocols/{phase.protocol_id}/inputs"
    for url in (f"{hidden}log.txt", f"{hidden}outputs.zip", f"{page}outputs", inputs_url):
        statuses = [person.browser.get(url).status_code for person in (ann, bob, olga)]
        assert (set(statuses[:2]) <= {403, 404}, statuses[2]) == (True, 200), url
    assert [bob.browser.get(url).status_code for url in (f"{page}runs/", f"{example}log.txt")] == [404, 404]
    downloads = AuditEvent.objects.filter(action__endswith=".downloaded").order_by("pk")
    assert [(each.actor, each.action) for each in downloads] == [
        (olga.user, f"{what}.downloaded") for what in ("log", "outputs", "outputs", "inputs")
    ]

    for name, seconds, peak in (("open1.nii", 1200, 3e6), ("open2.nii", 34.5, 7e6), ("closed.nii", 99, 9e9)):
        AlgorithmRun.objects.filter(pk=runs[name].pk).update(seconds=seconds, peak_memory_bytes=peak)
    assert "1,234.5 7 MB" in words(bob, TASK)
    Phase.objects.update(shows_costs=False)
    assert "1,234.5" not in words(bob, TASK)


@pytest.mark.long
def test_a_rescore_and_the_reveal_bear_an_algorithm_without_a_private_score(world):
    phase = segmentation_phase(world, feedback="cases", rivals_cases=True)
    ann, bob, olga = world.participant(phase), world.participant(phase, "bob"), world.organizer(phase)
    failing = ann.submit(phase, image(copying("closed")), "image.tar")
    working = bob.submit(phase, image(copying()), "image.tar")
    world.work()
    page = f"/submissions/{failing}/"
    assert "no score on the private cases" in words(olga, f"{page}?split=private")
    olga.press(truth_page(phase), "Start the re-score", reason="Less time.", **{"algorithm-seconds": "44"})
    work_until(world, phase.rescores.exists)
    assert "Every algorithm runs again on 4 cases" in words(olga, truth_page(phase))
    olga.press(truth_page(phase), "Cancel the re-score")
    corrected = SimpleUploadedFile("truth.zip", zipped(TRUTH | {"open1.nii": organs(9, 9)}))
    olga.press(truth_page(phase), "Start the re-score", reason="A mistake.", file=corrected)
    world.work()
    preview = words(olga, truth_page(phase))
    assert "No algorithm runs again" in preview
    assert f"Dice, public: {PUBLIC_DICE} → {(10 / 14 + 3 / 4) / 2:.4f}" in preview
    assert olga.switch(phase) is None
    close(phase)
    reveals.force(phase, reason="It is time.", by=olga.user)
    world.work()
    seen = words(ann, page)
    assert "no score on the private cases" in seen
    assert "Your algorithm failed on at least one of the private cases." in seen
    assert ann.run(failing)["metrics"] == {"dice": None, "nsd": None}
    assert ann.api.get(f"/api/v1/submissions/{failing}/result").json()["valid"] is False
    entries = ann.api.get(f"{api(phase)}/leaderboard").json()["entries"]
    assert (entries[0]["team"]["name"], entries[0]["metrics"]["dice"]) == ("bob", pytest.approx(16 / 18))
    for name in ("", "analysis/", "analysis/cases.svg", "cases.csv", "board.csv", "board.tex", "history/"):
        for person in (ann, olga):
            assert person.browser.get(f"{TASK}{name}?split=private").status_code == 200, name
    for name in ("", "report.html", "figures.zip", "runs/", "runs.csv", "audit/"):
        assert olga.browser.get(f"{MANAGE}{name}").status_code == 200, name
    assert ann.browser.get("/my/").status_code == 200
    pair = f"{TASK}compare/?a={failing}&b={working}&split="
    refusals = ["needs two scored" in words(ann, pair + split) for split in ("public", "private")]
    assert refusals == [False, True]
    assert olga.browser.get(f"/submissions/{working}/images/?with={failing}").status_code == 404


@pytest.mark.long
def test_only_an_algorithm_that_ran_on_hidden_cases_is_said_to_count(world):
    phase = segmentation_phase(world)
    ann, olga = world.participant(phase), world.organizer(phase)
    early, late = (ann.submit(phase, image(copying(case)), "image.tar") for case in ("shown", "open"))
    world.work()
    seen = words(ann, f"/submissions/{early}/")
    assert "It cost no quota." in seen
    assert "Checking the examples' outputs Ended here Running on the hidden cases Not reached" in seen
    assert "Exit status 9" in seen
    seen = words(ann, f"/submissions/{late}/")
    assert "It counts against the quota, because it has run on them." in seen
    assert ("no quota" in seen, "Exit status 9" in seen) == (False, False)
    assert "4 of 5 submissions left today" in words(ann, TASK)
    olga.press(
        truth_page(phase), "Start the re-score", reason="Stricter.", **{"algorithm-on_failure": "invalid"}
    )
    world.work()
    assert "algorithm on_failure: worst → invalid" in words(olga, truth_page(phase))


@pytest.mark.slow
def test_the_forms_for_weights_images_and_runs(world):
    """The walk of every form has no algorithms, so its checks are made here."""
    phase, final = segmentation_phase(world), segmentation_phase(world, slug="final")
    ann, olga, root = world.participant(phase), world.organizer(phase), world.admin()
    weights_page, weights = f"{TASK}weights/?phase=p", tar_of({"name.txt": "large"})

    def check_form(person, url, label, **typed):
        form = forms.with_button(person.browser.get(url), label)
        typed = form_checks.filled_in(form, weights) | typed
        form_checks.assert_refusal_keeps_what_was_typed(person.browser, form, typed)
        assert form_checks.assert_applied_once(person.browser, form, typed)[1]

    assert "has sent no image" in words(ann, weights_page)
    check_form(ann, weights_page, "Upload the weights")
    ann.press(weights_page, "Upload the weights", file=SimpleUploadedFile("large.tar", weights))
    check_form(ann, weights_page, "Remove")
    digest = hashlib.sha256(weights).hexdigest()
    archive = SimpleUploadedFile("image.tar", image(copying()))
    ann.press(f"{TASK}?phase=p", "Upload", file=archive, weights=digest)
    first = Submission.objects.get()
    world.work()
    assert "shown.nii large" in words(ann, first.get_absolute_url())

    check_form(ann, f"{TASK}weights/?phase=final", "Submit")
    answer = ann.press(f"{TASK}weights/?phase=final", "Submit", method="Without weights")
    again = final.submissions.get()
    assert (forms.address(answer), again.file, again.weights) == (again.get_absolute_url(), first.file, None)
    bob = world.participant(phase, "bob")
    assert "large.tar" not in words(bob, weights_page)
    bob.attempt(weights_page, "submit-again", image=first.pk)
    assert "no longer exists" in bob.attempt(weights_page, "remove", id=phase.challenge.weights.get().pk)
    assert Submission.objects.count() == 2

    runs_page, run = f"{first.get_absolute_url()}runs/", first.runs.latest("pk")
    assert "Only the challenge's organizers" in ann.attempt(runs_page, "again", id=run.pk)
    check_form(olga, runs_page, "Run again")

    work_until(world, Job.objects.filter(run__submission=again).exists)
    job_queue.report_alive("a worker", ["algorithms"])
    job = job_queue.claim(["algorithms"], worker="a worker")
    assert re.search(r"Running algorithms.*image\.tar.*ann", root.page("/admin/status/"))
    assert "login" in olga.browser.post("/admin/status/stop/", {"id": job.pk}).url
    check_form(root, "/admin/status/", "Stop")
    root.press("/admin/status/", "Stop")
    assert "Running algorithms" not in root.page("/admin/status/")
    assert "or an admin stopped it. It cost no quota." in words(ann, again.get_absolute_url())
