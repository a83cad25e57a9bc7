import io
import json
import re
import subprocess
import sys
import zipfile
from datetime import timedelta

import numpy as np
import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client
from django.utils import timezone
from typer.testing import CliRunner

from challenge.cli import app
from challenge.models import Attachment, Job, Kit, Phase, Task
from tests.evaluation.intake.test_bundle import BAD
from tests.evaluation.segmentation.test_real_files import AFFINE, CLEAN, FAULTS, TRUTH
from tests.site.support.world import MANAGE, Person, api, quiz
from tests.support.files import nifti, patched, read_folder, write, write_folder, zipped


def kit_of(person, phase):
    with zipfile.ZipFile(io.BytesIO(person.api.get(f"{api(phase)}/kit").getvalue())) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def baseline(kit, folder):
    """-S keeps every installed package out of its reach."""
    subprocess.run(
        [sys.executable, "-IS", write_folder(folder / "kit", kit) / "baseline.py"], cwd=folder, check=True
    )
    return read_folder(folder / "run")


@pytest.mark.slow
def test_segmentation_baseline_is_valid_on_every_grid(world, tmp_path):
    middle = np.zeros((6, 9, 3), np.uint16)
    middle[2:4, 3:6, 1:2] = 300
    unoriented = patched(nifti(middle), sform_code=0, qform_code=0)
    truth = {"a.nii": nifti(middle, AFFINE), "b é.nii": unoriented}
    phase = world.phase(truth, kind="segmentation", settings={"labels": {"300": "liver"}})
    ann = world.participant(phase)
    kit = kit_of(ann, phase)
    assert set(kit) == {"README.md", "baseline.py", "manifest.json"}
    assert b"medalist submit c/segmentation/p submission --wait" in kit["README.md"]
    assert "The label is 300 liver." in ann.page(phase.get_absolute_url())
    run = ann.submit(phase, baseline(kit, tmp_path))
    world.work()
    assert (ann.run(run)["problems"], ann.run(run)["metrics"]) == ([], {"dice": 1, "nsd": 1})


def test_kit_is_the_same_whatever_the_hidden_ground_truth_is(world):
    def kit(voxels, splits):
        files = {"a.nii": nifti(voxels, AFFINE), "b.nii": CLEAN, "splits.csv": b"id,split\n" + splits}
        phase = world.phase(files | {"images/a.nii": splits}, kind="segmentation")
        found = world.organizer(phase, f"olga{phase.pk}").api.get(f"{api(phase)}/kit").getvalue()
        phase.delete()
        return found

    one = kit(TRUTH, b"a,public\nb,private")
    assert one.startswith(b"PK")
    assert one == kit(TRUTH[::-1] // 2, b"a,private\nb,public")


def test_kind_supplies_its_inputs_and_needs_no_baseline_of_its_own(world, tmp_path):
    ann = world.participant(phase := world.phase(quiz(q1="SECRET", q2="x"), kind="quiz"))
    kit = kit_of(ann, phase)
    assert kit["inputs/questions.txt"] == b"q1?\nq2?\n"
    assert not any(b"SECRET" in data for data in kit.values())
    assert json.loads(kit["manifest.json"]) == ann.api.get(f"{api(phase)}/manifest").json()
    ann.submit(phase, baseline(kit, tmp_path))
    world.work()
    assert world.board(phase, "length") == [(1, "ann", 1)]


def test_kit_follows_a_new_url_and_a_failed_build_is_tried_again(world):
    ann = world.participant(phase := world.phase())
    Task.objects.update(slug="renamed")
    phase = Phase.objects.get()
    assert [ann.api.get(f"{api(phase)}/kit").status_code for _ in range(2)] == [503, 503]
    world.work()
    assert b"c/renamed/p" in kit_of(ann, phase)["README.md"]

    Kit.objects.all().delete()
    Job.objects.update(failed=True)
    assert ann.api.get(f"{api(phase)}/sample").json()["code"] == "kit-failed"
    assert not Job.objects.filter(finished_at=None).exists()
    Job.objects.update(finished_at=timezone.now() - timedelta(minutes=6))
    ann.api.get(f"{api(phase)}/sample")
    world.work()
    assert ann.api.get(f"{api(phase)}/sample").getvalue() == b"0"


@pytest.mark.parametrize(
    ("opens", "release", "status"), [(1, None, 403), (-1, None, 200), (1, -1, 200), (-1, 1, 403)]
)
def test_materials_are_released_at_their_time_and_only_to_participants(world, opens, release, status):
    now, hour = timezone.now(), timedelta(hours=1)
    phase = world.phase(opens_at=now + opens * hour, release_at=release and now + release * hour)
    readers = world.participant(phase), world.organizer(phase), Person("eve")
    for route in ("kit", "sample", "manifest", "attachments"):
        assert [each.api.get(f"{api(phase)}/{route}").status_code for each in readers] == [status, 200, 403]
        assert Client().get(f"{api(phase)}/{route}").status_code == 401


def test_organizers_attach_files_and_links_even_before_the_ground_truth(world):
    phase = world.phase(None)
    olga, ann, page = world.organizer(phase), world.participant(phase), f"{MANAGE}phases/{phase.pk}/"
    olga.do(page, "attach", title="<b>Scans</b>", url="https://example.org/scans")
    olga.do(page, "attach", title="Notes", file=SimpleUploadedFile("notes.html", b"<script>"))
    for fields, words in [
        ({"title": "Notes", "url": "https://example.org"}, "already has an attachment"),
        ({"title": "Neither"}, "either a file or a link"),
        ({"title": "Script", "url": "javascript:alert(1)"}, "valid URL"),
    ]:
        assert words in olga.attempt(page, "attach", **fields)
    [link] = re.findall('href="([^"]*)" rel="noreferrer">&lt;b&gt;Scans', ann.page(phase.get_absolute_url()))
    assert ann.browser.get(link)["Location"] == "https://example.org/scans"
    link, notes = Attachment.objects.all()
    file = ann.browser.get(f"/challenges/c/tasks/gap/attachments/{notes.pk}/")
    assert (file.getvalue(), file["Content-Type"]) == (b"<script>", "application/octet-stream")
    olga.do(page, "detach", id=link.pk)
    assert [each["title"] for each in ann.api.get(f"{api(phase)}/attachments").json()["attachments"]] == [
        "Notes"
    ]


@pytest.mark.slow
def test_check_reports_what_the_site_does_for_every_bad_file(world, tmp_path):
    phase = world.phase({"amos_0013.nii": nifti(TRUTH, AFFINE)}, kind="segmentation")
    ann = world.participant(phase)
    manifest = write_folder(tmp_path, kit_of(ann, phase)) / "manifest.json"
    bad = [(name, data) for name, data, _ in BAD] + [("amos_0013.nii", data) for data, _, _ in FAULTS]
    bad.append(
        ("two.zip", zipped({"amos_0013.nii": CLEAN, "b/amos_0013_0000.nii": CLEAN[:-9], "x.nii": b""}))
    )
    for name, data in bad:
        checked = CliRunner().invoke(
            app, ["check", str(manifest), str(write(tmp_path / name, data)), "--json"]
        )
        run = ann.post(phase, data, name).json()["id"]
        world.work()
        assert (checked.exit_code, ann.run(run)["status"]) == (3, "invalid")
        assert json.loads(checked.stdout)["problems"] == ann.run(run)["problems"]
