"""The image browser's page and images: who gets which, and how the cache behaves."""

import gzip
import re
import shutil
from datetime import timedelta

import nibabel as nib
import numpy as np
import pytest
from django.core.files.storage import default_storage
from django.core.management import call_command
from django.db.models import F

from challenge.domain.challenges import reveals
from challenge.domain.common import disclosures, outages, rate_limits
from challenge.domain.jobs import job_queue
from challenge.domain.operations import cleaning
from challenge.domain.operations.backup import backups, restoring
from challenge.domain.operations.integrity import verifying
from challenge.domain.submissions.images import cache
from challenge.models import AuditEvent, Job, Phase, Protocol, Tally
from challenge.models.images import CaseImage
from tests.site.access.test_every_route import client_of
from tests.site.support.backups import own_storage, stored_names  # noqa: F401
from tests.site.support.world import close
from tests.support.files import nifti
from workers.handlers import HANDLERS

CASES = ("open", "open2", "closed")
LAYERS = ("scan", "truth", "prediction")
SHAPE = (16, 2, 2)
# Each image has a marker in its voxels: text in a scan, and a pattern of labels in a label map.
MARKERS = {(case, "scan"): f"SCAN-{case.upper()}!".encode() for case in CASES} | {
    (case, layer): bytes([2, *[1] * (2 + number + 3 * (layer == "truth")), 2])
    for number, case in enumerate(CASES)
    for layer in ("truth", "prediction")
}


def with_marker(case, layer):
    voxels = np.frombuffer(MARKERS[case, layer].ljust(64, b"\0"), np.uint8).reshape(SHAPE, order="F")
    return nifti(voxels, edit=lambda image: image.header.__setitem__("descrip", b"HEADER-TEXT"))


TRUTH = {
    **{f"labels/{case}.nii": with_marker(case, "truth") for case in CASES},
    **{f"images/{case}.nii": with_marker(case, "scan") for case in CASES},
    "splits.csv": b"id,split\nopen,public\nopen2,public\nclosed,private\n",
}
SENT = {f"{case}.nii": with_marker(case, "prediction") for case in CASES}
PERFECT = {f"{case}.nii": with_marker(case, "truth") for case in CASES}
SETTINGS = {"labels": {1: "<b>core</b>", 2: "rim"}, "metrics": ["dice"], "pictures": 0}


@pytest.fixture
def scored(world):
    phase = world.phase(TRUTH, kind="segmentation", settings=SETTINGS, feedback="full", scans_public=True)
    ann = world.participant(phase)
    submission = ann.submit(phase, SENT)
    world.work()
    return phase, ann, submission


def url_of(submission, case, layer):
    return f"/submissions/{submission}/images/{layer}.nii.gz?case={case}"


def fetch(world, client, *image):
    response = client.get(url_of(*image), headers={"Accept": "application/json"})
    if response.status_code == 202:
        world.work()
        response = client.get(url_of(*image), headers={"Accept": "application/json"})
    return response


def markers_seen(world, client, submission):
    seen = set()
    for case in CASES:
        for layer in LAYERS:
            response = fetch(world, client, submission, case, layer)
            assert response.status_code in (200, 302, 404)
            if response.status_code == 200:
                assert {"no-store", "private"} <= set(response["Cache-Control"].split(", "))
                data = gzip.decompress(response.getvalue())
                assert b"HEADER-TEXT" not in data
                assert {key for key, marker in MARKERS.items() if marker in data[352:]} == {(case, layer)}
                seen.add((case, layer))
    return seen


def allowed(feedback, scans_public, revealed):
    """The rule for a submission's own team, written out."""
    if feedback in ("none", "summary"):
        return set()
    layers = ["prediction", *["truth"] * (feedback == "full"), *["scan"] * scans_public]
    return {(case, layer) for case in (CASES if revealed else CASES[:2]) for layer in layers}


@pytest.mark.slow
def test_images_go_exactly_where_the_rule_allows_even_once_they_are_cached(world, scored):
    phase, ann, submission = scored
    olga, page = world.organizer(phase), f"/submissions/{submission}/images/"
    outsiders = [
        None,
        world.participant(phase, "bob"),
        world.organizer(world.phase(None, challenge="o"), "otto"),
    ]
    Phase.objects.update(feedback="none", scans_public=False, rivals_cases=True)
    assert markers_seen(world, olga.browser, submission) == set(MARKERS)
    for revealed in (False, True):
        if revealed:
            close(phase)
            reveals.force(phase, reason="It is time.", by=olga.user)
        for feedback in ("none", "summary", "cases", "full"):
            for scans_public in (False, True):
                Phase.objects.update(feedback=feedback, scans_public=scans_public)
                rule = allowed(feedback, scans_public, revealed)
                assert markers_seen(world, ann.browser, submission) == rule, (feedback, scans_public)
                pages = [ann.browser.get(f"{page}?split={split}").text for split in ("public", "private")]
                offered = set(re.findall(r"images/(\w+)\.nii\.gz", "".join(pages)))
                assert offered == {layer for _, layer in rule}
                assert ("closed" in "".join(pages)) == (("closed", "prediction") in rule)
    for person in outsiders:
        assert markers_seen(world, client_of(person), submission) == set()
        assert client_of(person).get(page).status_code in (302, 404)


def test_a_hidden_image_is_never_prepared_and_looks_like_one_that_does_not_exist(world, scored):
    _, ann, submission = scored
    Phase.objects.update(feedback="cases", scans_public=False)
    asked = [("closed", "prediction"), ("open", "truth"), ("open", "scan"), ("%00", "scan"), ("open", "x")]
    answers = {fetch(world, ann.browser, submission, *each).content for each in asked}
    assert len(answers) == 1
    assert not Job.objects.filter(type="images").exists()
    assert fetch(world, ann.browser, submission, "open", "prediction").status_code == 200
    assert list(CaseImage.objects.values_list("layer", flat=True)) == ["prediction"]


def test_a_private_phase_has_no_images_for_a_team(world):
    truth = {name: data for name, data in TRUTH.items() if name != "splits.csv"}
    phase = world.phase(
        truth, kind="segmentation", settings=SETTINGS, feedback="full", scans_public=True, private=True
    )
    ann = world.participant(phase)
    submission = ann.submit(phase, SENT)
    world.work()
    assert markers_seen(world, ann.browser, submission) == set()


def test_the_page_starts_at_the_worst_case_and_compares_only_what_the_reader_can_open(world, scored):
    phase, ann, submission = scored
    perfect, rivals = ann.submit(phase, PERFECT), world.participant(phase, "bob").submit(phase, PERFECT)
    world.work()
    url = f"/submissions/{submission}/images/"
    assert f'href="{url}?split=public"' in ann.page(f"/submissions/{submission}/")
    page = ann.page(f"{url}?with={perfect}")
    # The core of `open` has 2 predicted voxels among 5 true ones: 4/7. The two rims, of 2 voxels each,
    # share one. In `open2` the core has 3 among 6, which is better.
    assert "<h1>open</h1>" in page
    assert re.search(r"&lt;b&gt;core&lt;/b&gt;</label>.*?>0\.571\d*</td><td[^>]*>1\.0+<", page)
    assert re.search(r" rim</label>.*?>0\.50*</td><td[^>]*>1\.0+<", page)
    assert "<b>" not in page
    assert re.search(rf'rel="next" href="\?with={perfect}&amp;case=open2"', page)
    assert rivals not in page
    for query in (f"with={rivals}", "with=x", "case=closed", "split=private"):
        assert ann.browser.get(f"{url}?{query}").status_code == 404
    assert rivals in world.organizer(phase).page(f"{url}?with={rivals}&split=private")
    policies = {ann.browser.get(each)["Content-Security-Policy"] for each in (url, "/")}
    assert len(policies) == 1


def test_submissions_share_a_scan_and_scoring_goes_first(world, scored):
    phase, ann, first = scored
    assert not CaseImage.objects.exists()
    waiting = ann.browser.get(url_of(first, "open", "scan"))
    assert (waiting.status_code, waiting.json()["code"]) == (202, "being-prepared")
    assert "No worker is serving" in ann.browser.get(url_of(first, "open", "truth")).json()["message"]
    second = ann.submit(phase, PERFECT)
    world.work()
    order = list(Job.objects.order_by("finished_at", "priority").values_list("type", flat=True))
    assert (order[-1], order.count("images")) == ("images", 1)
    assert ann.browser.get(url_of(second, "open", "scan")).status_code == 200
    data = gzip.decompress(fetch(world, ann.browser, second, "open", "prediction").getvalue())
    assert np.array_equal(*(nib.Nifti1Image.from_bytes(each).dataobj for each in (data, PERFECT["open.nii"])))
    assert sorted(CaseImage.objects.values_list("layer", flat=True)) == sorted([*LAYERS, "prediction"])


def test_one_reader_cannot_fill_the_queue_or_the_disk(world, scored, monkeypatch):
    phase, _, submission = scored
    olga = world.organizer(phase).browser
    now = rate_limits.database.now()
    monkeypatch.setattr(rate_limits.database, "now", lambda: now)
    assert [olga.get(url_of(submission, case, "scan")).status_code for case in CASES] == [202] * 3
    assert Job.objects.filter(type="images").count() == 2
    world.work()
    with monkeypatch.context() as full:
        full.setattr(outages, "free_bytes", lambda: 10**6)
        assert olga.get(url_of(submission, "closed", "scan")).status_code == 507
    assert Tally.objects.filter(key__startswith="IMAGES", count=2).update(count=30)
    assert olga.get(url_of(submission, "closed", "scan")).status_code == 429
    assert olga.get(url_of(submission, "open", "scan")).status_code == 200


def cached_files():
    return {name for name in stored_names() if name.startswith("images/")}


@pytest.mark.slow
def test_the_cache_drops_what_was_used_longest_ago_and_prepares_it_again(world, scored, monkeypatch):
    phase, _, submission = scored
    olga = world.organizer(phase).browser
    for case in CASES[:2]:
        fetch(world, olga, submission, case, "scan")
    monkeypatch.setattr(cache, "MAX_BYTES", sum(CaseImage.objects.values_list("size", flat=True)) + 40)
    CaseImage.objects.update(used_at=F("used_at") - timedelta(hours=1))
    for layer in LAYERS:
        fetch(world, olga, submission, "open", layer)
    fetch(world, olga, submission, "closed", "scan")
    assert sorted(CaseImage.objects.values_list("case", flat=True)) == ["closed"] * 3 + ["open"] * 3
    assert cached_files() == {image.storage_name for image in CaseImage.objects.all()}
    for name in cached_files():
        default_storage.delete(name)
    assert markers_seen(world, olga, submission) == set(MARKERS)


def test_cleaning_deletes_old_images_and_those_without_a_row(world, scored):
    _, ann, submission = scored
    fetch(world, ann.browser, submission, "open", "scan")
    CaseImage.objects.filter(layer="truth").update(used_at=F("used_at") - timedelta(days=8))
    CaseImage.objects.filter(layer="prediction").delete()
    cleaning.clean(dry_run=True, grace=timedelta(0))
    assert len(cached_files()) == 3
    cleaning.clean(grace=timedelta(seconds=-1))
    assert cached_files() == {CaseImage.objects.get(layer="scan").storage_name}


@pytest.mark.slow
@pytest.mark.commits
def test_a_backup_leaves_the_cache_out_and_the_restored_site_fills_it_again(
    world, scored, settings, tmp_path
):
    _, ann, submission = scored
    before = backups.take(tmp_path / "backup")
    fetch(world, ann.browser, submission, "open", "scan")
    ann.browser.get(url_of(submission, "open2", "scan"))
    after = backups.take(tmp_path / "backup")
    assert (after.rows, after.files, after.problems) == (before.rows, before.files, [])
    assert verifying.verify().faults == []
    call_command("flush", interactive=False, verbosity=0)
    shutil.rmtree(settings.DATA / "files")
    assert restoring.restore(tmp_path / "backup").problems == []
    assert markers_seen(world, client_of(ann), submission) == allowed("full", True, False)


def test_a_failed_job_leaves_the_score_alone_and_is_tried_again_after_five_minutes(
    world, scored, monkeypatch
):
    _, ann, submission = scored
    with monkeypatch.context() as broken:
        broken.setitem(HANDLERS, Job.Type.IMAGES, lambda job, context: job_queue.finish(job, log="A fault."))
        refusal = fetch(world, ann.browser, submission, "open", "scan")
    assert (refusal.status_code, refusal.json()["code"]) == (409, "images-failed")
    assert ann.run(submission)["status"] == "scored"
    Job.objects.update(finished_at=F("finished_at") - timedelta(minutes=6))
    assert markers_seen(world, ann.browser, submission) == allowed("full", True, False)


def test_an_admins_look_at_the_ground_truth_is_audited_once(world, scored):
    _, ann, submission = scored
    root = world.admin()
    for person in (ann, root):
        markers_seen(world, person.browser, submission)
    events = AuditEvent.objects.filter(action__endswith=".downloaded").values_list("actor", "action")
    assert sorted(events) == [(root.user.pk, "run.downloaded"), (root.user.pk, "truth.downloaded")]


def test_no_browser_is_offered_for_scores_of_another_version_of_the_verifier(world, scored):
    _, ann, submission = scored
    Protocol.objects.update(verifier_version=1)
    assert "/images/" not in ann.page(f"/submissions/{submission}/")
    assert markers_seen(world, ann.browser, submission) == set()


@pytest.mark.parametrize(
    ("before", "after", "codes"),
    [
        (("cases", False), ("cases", True), ["scans"]),
        (("summary", True), ("cases", True), ["feedback-cases", "scans"]),
        (("summary", False), ("summary", True), []),
    ],
)
def test_showing_the_scans_must_be_confirmed(world, before, after, codes):
    old = world.phase(None, feedback=before[0], scans_public=before[1])
    new = Phase.objects.get()
    new.feedback, new.scans_public = after
    assert [each.code for each in disclosures.caused_by_change(old, new)] == codes
