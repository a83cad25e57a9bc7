"""A reconstruction task on the site: from the ground truth to a leaderboard, and who sees its pictures."""

import numpy as np
import pytest

from challenge.models import Phase
from tests.evaluation.reconstruction.support import MASK, PREDICTED, TRUE, by_synthrad_rules, hdf5, volume
from tests.site.kinds.test_image_kinds import pictures
from tests.site.kinds.test_text_kinds import everything_seen
from tests.site.submissions.test_kits import baseline, kit_of
from tests.site.support.world import Person, api, truth_page

CT = 90 * TRUE - 1100
CASES = [f"1{anatomy}A{number:03}" for anatomy in "BP" for number in range(5)]
SYNTHRAD = {
    f"Task1/{case}/{name}.nii.gz": volume(image)
    for case in CASES
    for name, image in {"ct": CT, "mask": MASK, "mr": TRUE}.items()
}


@pytest.mark.slow
def test_synthrad_gives_a_leaderboard_with_intervals(world):
    phase = world.phase(SYNTHRAD, kind="reconstruction", settings={"preset": "synthrad2023"})
    expected = {}
    for team, noise in (("good", 5), ("poor", 40)):
        sent = {case: CT + (noise + number) * (PREDICTED - TRUE) for number, case in enumerate(CASES)}
        by_case = [by_synthrad_rules(CT, image, MASK) for image in sent.values()]
        expected[team] = {name: np.mean([each[name] for each in by_case]) for name in by_case[0]}
        world.participant(phase, team).submit(phase, {f"{case}.nii.gz": volume(sent[case]) for case in sent})
    world.work()
    entries = Person("reader").api.get(f"{api(phase)}/leaderboard").json()["entries"]
    assert [(each["team"]["name"], each["standing"]["rank"]) for each in entries] == [
        ("good", 1),
        ("poor", 2),
    ]
    for entry in entries:
        assert entry["metrics"] == pytest.approx(expected[entry["team"]["name"]], abs=1e-9)
    good, poor = Person("other").api.get(f"{api(phase)}/leaderboard?metric=mae").json()["entries"]
    assert good["standing"]["low"] < expected["good"]["mae"] < good["standing"]["high"]
    assert (good["standing"]["verdict"], poor["standing"]["verdict"]) == ("leads", "behind")


def test_the_starter_kits_baseline_scores_and_needs_only_python(world, tmp_path):
    truth = {"file1.h5": hdf5(reconstruction_rss=TRUE)}
    phase = world.phase(truth, kind="reconstruction", settings={"preset": "fastmri"})
    ann = world.participant(phase)
    kit = kit_of(ann, phase)
    assert b'create_dataset("reconstruction"' in kit["README.md"]
    assert b"The data range is each ground truth's maximum. SSIM is scikit-image's" in kit["README.md"]
    submission = ann.submit(phase, baseline(kit, tmp_path))
    world.work()
    assert (ann.run(submission)["problems"], ann.run(submission)["metrics"]["nmse"]) == ([], 1)


@pytest.mark.slow
def test_pictures_and_true_values_reach_a_team_only_with_full_feedback(world):
    truth = {"open.nii.gz": volume(TRUE + 7100), "closed.nii.gz": volume(TRUE + 8200)}
    truth["splits.csv"] = b"id,split\nopen,public\nclosed,private\n"
    phase = world.phase(truth, kind="reconstruction", feedback="cases")
    ann = world.participant(phase)
    submission = ann.submit(phase, dict.fromkeys(["open.nii.gz", "closed.nii.gz"], volume(TRUE + 7102)))
    world.work()
    url = f"/submissions/{submission}/"
    assert "Ground truth, from" not in everything_seen(ann, phase, submission)
    assert ann.browser.get(f"{url}artifacts/open-pictures.zip").status_code == 404
    assert 'id="pictures"' not in ann.page(url)

    Phase.objects.update(feedback="full")
    page = ann.page(url)
    assert len(pictures(page)) == 3
    assert "PSNR (dB) 27.7833, MAE 2.0000, slice 1 of 8" in page  # That is 20 log10(49 / 2).
    assert "Ground truth, from 7100 to 7149" in page
    assert "from 8200" not in everything_seen(ann, phase, submission)


@pytest.mark.parametrize("preset", [None, "synthrad2023"])
def test_the_form_needs_no_json_and_keeps_every_setting(world, preset):
    phase = world.phase(SYNTHRAD, kind="reconstruction", settings={"preset": preset, "truth_name": "ct"})
    before, olga = phase.protocol, world.organizer(phase)
    page = olga.page(truth_page(phase))
    assert 'name="settings-clip_min"' in page
    assert "as JSON" not in page
    olga.press(truth_page(phase), "Validate")
    world.work()
    phase.refresh_from_db()
    assert phase.protocol != before
    assert phase.protocol.settings == before.settings
