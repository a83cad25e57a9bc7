"""A phase is ranked as its preset says, until its organizers choose otherwise."""

from django.test import Client

from challenge.domain.leaderboards import ranking_schemes
from challenge.domain.protocols import ground_truth_uploads
from challenge.models import Phase
from tests.site.challenges.test_challenge_files import NEW, YAML, bring, export, send, unzipped
from tests.site.support import forms
from tests.site.support.sheets import AUTOPET, KITS, TASK, choose, contest, leaderboard, places, ranking_page
from tests.site.support.world import MANAGE, quiz, truth_page

KITS_WORDS = "the mean rank in Dice and NSD, under mean-then-rank; ties are broken by Dice on tumour"


def test_the_ranking_page_shows_a_presets_rules_and_saving_them_unchanged_writes_nothing(world):
    phase = world.phase(quiz(a="x"), kind="sheet", settings={"preset": "autopet"})
    olga = world.organizer(phase)
    page = olga.browser.get(ranking_page(phase))
    assert "This ranking comes from the preset autopet" in forms.words(page)
    filled = forms.with_button(page, "Preview").values()
    assert [filled[name] for name in ("combined_metrics", "weight_dice", "weight_fnv", "tie_break_0")] == [
        ["fpv", "fnv"],
        ["0.5"],
        ["0.25"],
        ["dice"],
    ]
    choose(world, olga, phase)
    olga.press(f"{MANAGE}phases/{phase.pk}/edit/", "Save", title="Another title")
    phase.refresh_from_db()
    assert (phase.title, phase.part_columns, ranking_schemes.is_chosen(phase)) == (
        "Another title",
        None,
        False,
    )


def test_organizers_can_leave_a_presets_ranking_for_the_plain_mean_and_return_to_it(world):
    phase = contest(world, KITS, settings={"preset": "kits"})
    olga = world.organizer(phase)
    choose(world, olga, phase, combined_metrics=None, tie_break_0="")
    assert places(phase) == {"A": (1, 0.85), "B": (2, (0.91 + 0.75) / 2)}
    assert leaderboard(phase)["entries"][0]["part_metrics"] == {"dice:kidney": 1, "dice:tumour": 0.7}
    assert f"The preset kits ranks by {KITS_WORDS}. Return to" in forms.words(
        olga.browser.get(ranking_page(phase))
    )
    preview = olga.browser.get(f"{ranking_page(phase)}?default")
    assert "Team Now After B 2 1 A 1 2" in forms.words(preview)
    olga.press(preview, "Rank it this way")
    world.work()
    phase.refresh_from_db()
    assert (ranking_schemes.is_chosen(phase), places(phase)["B"]) == (False, (1, 1.5))


def test_choosing_only_a_scheme_keeps_the_rest_of_a_presets_ranking(world):
    phase = contest(world, AUTOPET, settings={"preset": "autopet"}, scheme="median-then-rank")
    assert leaderboard(phase)["scheme"] == "median-then-rank"
    assert places(phase) == {"A": (1, 1.75), "B": (2, 1.75), "C": (3, 2.5)}
    brats = world.phase(
        quiz(a="x"), kind="sheet", slug="q", settings={"preset": "brats"}, scheme="test-then-rank"
    )
    assert (
        str(ranking_schemes.of(brats, brats.protocol))
        == "the mean rank in NSD and Dice on each part, under test-then-rank"
    )


def correct_settings(world, organizer, phase, **settings):
    ground_truth_uploads.upload_ground_truth(
        phase=phase, by=None, content=None, settings=settings, reason="Why."
    )
    world.work()
    return forms.words(organizer.browser.get(truth_page(phase)))


def test_the_preview_of_a_rescore_shows_the_ranking_that_another_preset_brings(world):
    phase = contest(world, KITS)
    olga = world.organizer(phase)
    preview = correct_settings(world, olga, phase, preset="kits")
    assert f"now ranked by Dice; higher is better. It would be ranked by {KITS_WORDS}." in preview
    assert "Team Now After B 2 1 A 1 2" in preview
    olga.switch(phase)
    world.work()
    assert places(phase) == {"B": (1, 1.5), "A": (2, 1.5)}
    assert f"“Dice; higher is better” to “{KITS_WORDS}”" in forms.words(Client().get(f"{TASK}history/"))


def test_the_preview_of_a_rescore_says_that_an_own_ranking_overrides_the_presets(world):
    phase = contest(world, KITS, primary_metric="dice")
    preview = correct_settings(world, world.organizer(phase), phase, preset="kits")
    assert f"ranks by {KITS_WORDS}. That does not apply" in preview
    assert "No rank would change" in preview


def challenge_file(*lines):
    return YAML.replace("gap", "sheet") + "".join(f"        {line}\n" for line in ("truth: truth", *lines))


TRUTH = {"truth/answers.json": quiz(a="x")["answers.json"]}


def test_a_preset_in_a_challenge_file_ranks_the_phase_and_survives_an_export(world):
    root = world.admin()
    bring(root, challenge_file("settings: {preset: brats}"), TRUTH, url=NEW)
    world.work()
    phase = Phase.objects.get()
    assert (ranking_schemes.of(phase, phase.protocol).name, ranking_schemes.is_chosen(phase)) == (
        "rank-then-mean",
        False,
    )
    assert "each case&#x27;s mean rank in NSD and Dice" in root.page(
        f"/admin/challenge/phase/{phase.pk}/change/"
    )
    exported = export(root)
    [text] = (content for name, content in unzipped(exported).items() if name.endswith("challenge.yaml"))
    assert b"mean-then-rank\n" not in text
    assert "/apply/?upload=" not in send(root, exported)[1]  # There is nothing to change.


def test_a_challenge_file_sets_every_rule_and_is_refused_if_its_scheme_would_be_ignored(world):
    root = world.admin()
    _, words = send(
        root, challenge_file("settings: {preset: brats}", "scheme: mean-then-rank"), TRUTH, url=NEW
    )
    assert "line 13: the preset brats ranks by rank-then-mean. To follow it, remove `scheme`" in words
    rules = (
        "primary_metric: dice",
        "combined_metrics: [nsd]",
        "metric_weights: {dice: 3}",
        "rank_within: centre",
    )
    bring(
        root, challenge_file("settings: {preset: brats}", "tie_breaks: [nsd:kidney]", *rules), TRUTH, url=NEW
    )
    world.work()
    phase = Phase.objects.get()
    assert str(ranking_schemes.of(phase, phase.protocol)) == (
        "the mean rank in Dice (weight 3) and NSD (weight 1) in each subgroup by centre, under "
        "mean-then-rank; ties are broken by NSD on kidney"
    )
