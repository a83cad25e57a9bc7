"""Who sees the pictures of a segmentation run, and that its scans stay the organizers'."""

import json

import numpy as np
import pytest

from challenge.domain.challenges import reveals
from evaluation.segmentation import Segmentation
from tests.site.access.test_every_route import client_of
from tests.site.kinds.test_image_kinds import pictures
from tests.site.kinds.test_text_kinds import everything_seen
from tests.site.submissions.test_kits import kit_of
from tests.site.support.world import close
from tests.support.files import nifti, write_folder
from tests.support.scoring import score


def cube(slice_):
    voxels = np.zeros((4, 4, 9), np.uint8)
    voxels[1:3, 1:3, slice_] = 6
    return nifti(voxels)


SCAN = nifti(np.arange(144, dtype=np.int16).reshape(4, 4, 9))
TRUTH = {
    "labelsVa/open.nii": cube(2),
    "labelsVa/closed.nii": cube(6),
    "imagesVa/open.nii": SCAN,
    "imagesVa/closed.nii": SCAN,
    "splits.csv": b"id,split\nopen,public\nclosed,private\n",
}
SENT = dict.fromkeys(["open.nii", "closed.nii"], nifti(np.zeros((4, 4, 9), np.uint8)))
CAPTIONS = {"open": "Axial slice 3 of 9: liver", "closed": "Axial slice 7 of 9: liver"}
SPLITS = ("", "public", "private", "all")


@pytest.fixture
def scored(world):
    phase = world.phase(TRUTH, kind="segmentation", settings={"preset": "amos"}, feedback="full")
    ann = world.participant(phase)
    run = ann.submit(phase, SENT)
    world.work()
    return phase, ann, run


def pictured(person, phase, run):
    """The cases of which they can get pictures: the same by captions, downloads and pages."""
    client, seen, url = client_of(person), everything_seen(person, phase, run), f"/submissions/{run}/"
    cases = {case for case, caption in CAPTIONS.items() if caption in seen}
    assert cases == {
        case
        for case in CAPTIONS
        for split in SPLITS
        if client.get(f"{url}artifacts/{case}-pictures.zip?split={split}").status_code == 200
    }
    shown = [picture for split in SPLITS[1:] for picture in pictures(client.get(f"{url}?split={split}").text)]
    assert len(shown) == 3 * len(cases)
    return cases


def test_a_team_sees_pictures_only_with_full_feedback_and_private_ones_only_after_the_reveal(world, scored):
    phase, ann, run = scored
    olga = world.organizer(phase)

    def seen_with(feedback):
        type(phase).objects.update(feedback=feedback)
        return pictured(ann, phase, run)

    assert list(map(seen_with, ["full", "cases", "summary", "none"])) == [{"open"}, set(), set(), set()]
    assert pictured(olga, phase, run) == {"open", "closed"}
    close(phase)
    reveals.force(phase, reason="It is time.", by=olga.user)
    assert list(map(seen_with, ["cases", "full"])) == [set(), {"open", "closed"}]


def test_the_kit_has_no_scan_and_scoring_at_home_gives_the_stored_result(scored, tmp_path):
    phase, ann, run = scored
    assert not any(".nii" in name or b"imagesVa" in data for name, data in kit_of(ann, phase).items())
    at_home = score(
        write_folder(tmp_path / "run", SENT),
        write_folder(tmp_path / "truth", TRUTH),
        split="public",
        preset="amos",
    )
    stored = ann.browser.get(f"/submissions/{run}/result.json").json()
    assert stored == json.loads(at_home.model_dump_json())
    assert stored["cases"][0]["revealing"]["views"]


def test_a_page_has_the_pictures_of_its_own_cases_and_of_the_five_worst(world, monkeypatch):
    monkeypatch.setattr(Segmentation, "cases_per_page", 1)
    truth = {f"{case}.nii": nifti(np.ones((1, 2, 4), np.uint8)) for case in "abcdefg"}
    sent = {name: nifti(np.uint8(np.arange(8) > n).reshape(1, 2, 4)) for n, name in enumerate(truth)}
    phase = world.phase(truth, kind="segmentation", feedback="full", settings={"pictures": "all"})
    ann = world.participant(phase)
    run = ann.submit(phase, sent)
    world.work()
    page = ann.page(f"/submissions/{run}/?page=2")
    assert [each[0] for each in page.split("<summary><strong>")[1:]] == list("gfedcb")
