"""A detection task on the site: from the ground truth to a leaderboard, and who sees its lesions."""

import re

import numpy as np
import pytest

from challenge.models import Phase
from evaluation.detection.presets import PRESETS
from tests.site.submissions.test_kits import baseline, kit_of
from tests.site.support.world import Person, api, truth_page
from tests.support.files import nifti


def table(header, rows):
    return "\n".join([header, *rows]).encode()


def mask(middle):
    return nifti(
        np.pad(np.full((1, 1, 1), middle, np.uint8), ((2, 2), (3, 3), (1, 1))), np.diag([-1, 2, 3, 1])
    )


POINTS = {
    "lesions.csv": table("image_id,x,y,z,diameter_mm", [f"{scan},0,0,0,8" for scan in range(60)]),
    "cases.csv": table(
        "image_id,patient,site", [f"{scan},{scan // 2},{'AB'[scan % 2]}" for scan in range(80)]
    ),
}
BOXES = {"train.csv": b"image_id,class_id,x_min,y_min,x_max,y_max\na,0,100,100,200,200\nb,14,,,,"}
LANDMARKS = {"landmarks.csv": b"image_id,landmark,x,y,mm_per_pixel\na,sella,103,104,0.5"}


def marks(scans):
    return {"marks.csv": table("image_id,x,y,z,score", [f"{scan},1,1,1,0.9" for scan in scans])}


@pytest.mark.slow
def test_points_give_a_leaderboard_with_intervals_and_subgroups(world):
    phase = world.phase(POINTS, kind="detection", settings={"preset": "luna16"})
    for team, found in (("good", 51), ("poor", 18)):
        world.participant(phase, team).submit(phase, marks(range(found)))
    world.work()
    reader = Person("reader")
    good, poor = reader.api.get(f"{api(phase)}/leaderboard").json()["entries"]
    for entry, expected in ((good, 51 / 60), (poor, 18 / 60)):
        assert entry["metrics"]["cpm"] == pytest.approx(expected, abs=1e-12)
        assert entry["standing"]["low"] < expected < entry["standing"]["high"]
    assert (good["standing"]["verdict"], poor["standing"]["verdict"]) == ("leads", "behind")
    url = f"{api(phase)}/leaderboard?only=site:A&metric=sensitivity_at_0.125"
    at_site = reader.api.get(url).json()["entries"][0]["standing"]
    assert at_site["low"] < at_site["score"] == pytest.approx(26 / 30)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("truth", "settings", "metric", "expected"),
    [
        # Every mark has the same score, so the curve is a line up to 20 false marks in 80 scans.
        (POINTS, {}, "cpm", (0.5 + 6) / 7),
        ({"a_label.nii": mask(1), "b_label.nii": mask(0)}, {"preset": "picai"}, "ap", 0.5),
        (BOXES, {"preset": "vindr"}, "map", 0.5),
        (LANDMARKS, {}, "mre", 2.5),
    ],
)
def test_the_starter_kits_baseline_scores_and_needs_only_python(
    world, tmp_path, truth, settings, metric, expected
):
    phase = world.phase(truth, kind="detection", settings=settings, feedback="full")
    ann = world.participant(phase)
    submission = ann.submit(phase, baseline(kit_of(ann, phase), tmp_path))
    world.work()
    assert ann.run(submission)["problems"] == []
    assert ann.run(submission)["metrics"][metric] == pytest.approx(expected)
    assert f"{expected:.4f}" in ann.page(f"/submissions/{submission}/")


@pytest.mark.parametrize(
    ("truth", "sent", "chart", "section", "row"),
    [
        (POINTS, marks([0]), "FROC curve", "lesions", ["0", "1", "0", "0"]),
        (
            LANDMARKS,
            {"sent.csv": b"image_id,landmark,x,y\na,sella,103,100"},
            "Landmarks within each distance",
            "errors",
            ["a", "2.00", "2.00", "sella"],
        ),
    ],
)
def test_curves_and_single_cases_reach_a_team_only_with_full_feedback(
    world, truth, sent, chart, section, row
):
    phase = world.phase(truth, kind="detection", feedback="cases")
    ann = world.participant(phase)
    submission = ann.submit(phase, sent)
    world.work()
    result = ann.browser.get(f"/submissions/{submission}/result.json").json()
    assert (result["charts"], result["details"]) == ([], {})
    assert not any(
        case[key] for case in result["cases"] for key in ("metrics", "parts", "details", "revealing")
    )
    page = ann.page(f"/submissions/{submission}/")
    assert f'id="{section}"' not in page
    assert chart not in page

    Phase.objects.update(feedback="full")
    page = ann.page(f"/submissions/{submission}/")
    first = page.split(f'id="{section}"')[1].split("<tbody>")[1].split("</tr>")[0]
    assert re.findall(r">([^<\s]+)<", first) == row
    assert chart in page


@pytest.mark.parametrize(("preset", "truth"), [(None, LANDMARKS), ("luna16", POINTS), ("vindr", BOXES)])
def test_the_form_needs_no_json_and_keeps_every_setting(world, preset, truth):
    phase = world.phase(truth, kind="detection", settings={"preset": preset})
    before, organizer = phase.protocol, world.organizer(phase)
    page = organizer.page(truth_page(phase))
    assert "Write the value as JSON" not in page
    assert all(f'value="{name}"' in page for name in PRESETS)
    organizer.press(truth_page(phase), "Validate")
    world.work()
    phase.refresh_from_db()
    assert phase.protocol != before
    assert phase.protocol.settings == before.settings
