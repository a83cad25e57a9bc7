"""An organizer picks a preset or a template, and the phase is scored and ranked as that challenge was."""

import html
import re

import numpy as np
import pytest

from challenge.models import Phase
from tests.site.support.world import Person, api, truth_page
from tests.support.files import nifti


def line(*runs):
    """Return a label map from pairs of a label and a number of voxels, each of 1 ml."""
    labels = np.repeat(runs[::2], runs[1::2]).astype(np.uint8)
    return nifti(labels.reshape(-1, 1, 1), np.diag([10, 10, 10, 1]))


TRUTH = {"case.nii": line(1, 10, 0, 10)}


def field(page, name):
    return html.unescape(re.search(rf'name="settings-{name}"[^>]*>\s*([^<]*)', page)[1])


def test_choosing_a_preset_shows_its_values_in_the_form(world):
    phase = world.phase(None, kind="segmentation")
    page = world.organizer(phase).page(f"{truth_page(phase)}?settings-preset=brats2023-met")
    assert field(page, "regions") == '{"WT": [1, 2, 3], "TC": [1, 3], "ET": [3]}'
    assert re.findall(r'name="settings-metrics" value="(\w+)"[^>]* checked', page) == [
        "lesion_dice",
        "lesion_hd95",
        "dice",
        "hd95",
    ]
    assert 'name="settings-negligible_lesion_mm3" value="2"' in page
    assert "Teams are ranked in each case, region and metric" in page


@pytest.mark.parametrize("shown", ["", "?settings-preset=autopet", "?settings-preset=flare22"])
def test_a_preset_fills_in_every_setting_that_the_organizer_did_not_type(world, shown):
    """Without scripts, the fields still show the defaults or another preset when the form is sent."""
    phase = world.phase(TRUTH, kind="segmentation", settings={"preset": "isles22", "pictures": 7})
    typed = {"settings-preset": "autopet", "settings-worst_distance_mm": "50"}
    world.organizer(phase).press(truth_page(phase) + shown, "Validate", **typed)
    world.work()
    phase.refresh_from_db()
    expected = {
        "preset": "autopet",
        "metrics": ["dice", "false_positive_volume", "false_negative_volume"],
        "labels": {"1": "lesion"},
        "both_empty": "skip",
        "truth_empty": "skip",
        "connectivity": 18,
        "crop_to_truth": [],
        "decimals": None,
        "tolerance_mm": 1,
        "worst_distance_mm": 50,
        "pictures": 7,
    }
    assert {name: phase.protocol.settings[name] for name in expected} == expected


@pytest.mark.parametrize("preset", [None, "kits23", "brats2023-men", "flare22", "hecktor22", "nnunet"])
def test_sending_the_form_untouched_keeps_every_setting(world, preset):
    phase = world.phase(TRUTH, kind="segmentation", settings={"preset": preset})
    before = phase.protocol
    world.organizer(phase).press(truth_page(phase), "Validate")
    world.work()
    phase.refresh_from_db()
    assert phase.protocol != before
    assert phase.protocol.settings == before.settings


def test_a_template_gives_both_phases_its_preset(world):
    Person("olga", may_create_challenges=True).do("/new/", title="T", slug="t", preset="isles22")
    assert [(phase.slug, phase.first_settings["preset"]) for phase in Phase.objects.all()] == [
        ("validation", "isles22"),
        ("test", "isles22"),
    ]


def ranks(world, phase):
    world.work()
    entries = Person("reader").api.get(f"{api(phase)}/leaderboard").json()["entries"]
    return {entry["team"]["name"]: entry["standing"]["rank"] for entry in entries}


def test_autopet_weighs_dice_twice_and_breaks_the_tie_by_dice(world):
    """The ranks in Dice, FPV and FNV are 1, 3, 2 for A; 2, 2, 1 for B; and 3, 1, 3 for C."""
    truth = {"case.nii": line(1, 40, 0, 1, 1, 2, 0, 1, 1, 1, 0, 1, 1, 1, 0, 9)}
    phase = world.phase(truth, kind="segmentation", settings={"preset": "autopet"})
    sent = {
        "A": line(1, 40, 0, 4, 1, 1, 0, 3, 1, 3, 0, 5),
        "B": line(1, 25, 0, 16, 1, 2, 0, 5, 1, 2, 0, 6),
        "C": line(1, 20, 0, 28, 1, 1, 0, 7),
    }
    for team, prediction in sent.items():
        world.participant(phase, team.lower(), team).submit(phase, {"case.nii": prediction})
    assert ranks(world, phase) == {"A": 1, "B": 2, "C": 3}


def test_revealing_metrics_and_lesion_counts_reach_a_team_only_with_full_feedback(world):
    phase = world.phase(TRUTH, kind="segmentation", settings={"preset": "isles22"}, feedback="cases")
    ann = world.participant(phase)
    submission = ann.submit(phase, {"case.nii": line(1, 5, 0, 14, 1, 1)})
    world.work()
    [case] = ann.browser.get(f"/submissions/{submission}/result.json").json()["cases"]
    assert (case["metrics"], case["revealing"]) == ({"dice": 10 / 16, "lesion_f1": 2 / 3}, {})
    assert 'id="lesions"' not in ann.page(f"/submissions/{submission}/")

    Phase.objects.update(feedback="full")
    row = (
        ann.page(f"/submissions/{submission}/").split('id="lesions"')[1].split("<tbody>")[1].split("</tr>")[0]
    )
    assert re.findall(r">([^<\s]+)<", row) == ["case", "lesion", "1", "0", "1"]


def test_pooled_dice_has_an_interval_and_a_verdict(world):
    cases = [f"case{number}.nii" for number in range(30)]
    truth = {case: line(1, 10 + number, 2, 10, 0, 40 - number) for number, case in enumerate(cases)}
    phase = world.phase(truth, kind="segmentation", settings={"preset": "hecktor22", "pictures": 0})
    for team, missed in (("good", 1), ("poor", 6)):
        sent = {
            case: line(0, missed, 1, 10 + number - missed, 2, 10, 0, 40 - number)
            for number, case in enumerate(cases)
        }
        world.participant(phase, team).submit(phase, sent)
    world.work()
    good, poor = Person("reader").api.get(f"{api(phase)}/leaderboard").json()["entries"]
    volume = sum(range(10, 40))
    for entry, missed in ((good, 30), (poor, 180)):
        expected = (2 * (volume - missed) / (2 * volume - missed) + 1) / 2
        assert entry["metrics"]["pooled_dice"] == pytest.approx(expected, abs=1e-12)
        assert entry["standing"]["low"] < expected < entry["standing"]["high"]
    assert (good["standing"]["verdict"], poor["standing"]["verdict"]) == ("leads", "behind")


def test_emptying_a_field_overrides_the_preset(world):
    phase = world.phase(TRUTH, kind="segmentation", settings={"preset": "brats2023-gli"})
    emptied = {"settings-regions": "", "settings-worst_distance_mm": ""}
    world.organizer(phase).press(truth_page(phase), "Validate", **emptied)
    world.work()
    phase.refresh_from_db()
    assert [phase.protocol.settings[name] for name in ("regions", "worst_distance_mm")] == [None, None]


def test_another_teams_false_positives_do_not_uncover_a_subgroup_with_one_tumour(world):
    truth = {f"{site}_{number}.nii": line(1, 10, 0, 10) for site in "ab" for number in range(15)}
    truth |= {case: line(1, 10, 2, 10) for case in truth if case == "a_0.nii" or case.startswith("b")}
    groups = [{"grouping": "site", "name": site, "match": f"{site}_*"} for site in "ab"]
    phase = world.phase(
        truth, kind="segmentation", settings={"preset": "nnunet", "groups": groups, "pictures": 0}
    )
    world.participant(phase, "bob").submit(phase, dict.fromkeys(truth, line(1, 10, 2, 10)))
    world.work()
    ann = world.participant(phase)
    submission = ann.submit(phase, truth)
    world.work()
    assert ann.browser.get(f"/submissions/{submission}/result.json").json()["groups"] == {}
