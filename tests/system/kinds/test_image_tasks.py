"""Synthesis and prompts in Chromium: to the board, held and disqualified, and rated by keyboard."""

import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.support.edits import edited
from tests.support.files import write, zipped
from tests.support.images import (
    BLUE,
    ENVIRONMENT,
    RED,
    numbered,
    prompts_run,
    prompts_truth,
    real_images,
    saved,
    synthesis_truth,
    tiny_dinov2,
)
from tests.support.running_site import RunningSite
from tests.system.browsing import log_in, look, upload

pytestmark = pytest.mark.long


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    images, settings = real_images(), tiny_dinov2()
    with RunningSite(tmp_path_factory.mktemp("site"), **ENVIRONMENT) as site:
        truth = zipped(synthesis_truth(3, single=images[:2], multi=images[2:4], known=images[4:5]))
        site.premigrated().start().add_task(
            "synthesis", write(site.folder / "truth.zip", truth), slug="synthesis", **settings
        )
        site.django("add_teams", 2, "a phrase")
        site.django("add_organizer", "a phrase")
        yield site


@pytest.fixture
def visit(site, new_page):
    def visit(name, path):
        log_in(page := new_page(), f"{site.url}/", name, "a phrase")
        page.goto(f"{site.url}/challenges/c/{path}")
        return page

    return visit


def test_a_submission_reaches_the_leaderboard_and_a_copied_one_is_held_then_disqualified(visit, tmp_path):
    images = real_images()
    upload(
        honest := visit("team0", "tasks/synthesis/"),
        write(tmp_path / "own.zip", zipped(numbered(images[10:13]))),
    )
    expect(honest.locator("#gallery figcaption")).to_have_text([f"{n} Prompt {n}." for n in (1, 2, 3)])
    assert (
        honest.locator("#gallery img").first.evaluate(
            "async image => (await image.decode(), image.naturalWidth)"
        )
        == 192
    )
    look(honest, "synthesis")

    copies = [saved(edited(Image.open(path), 30)) for path in (images[0], images[4])]
    upload(
        copier := visit("team1", "tasks/synthesis/"),
        write(tmp_path / "copied.zip", zipped(numbered([*copies, images[20]]))),
    )
    expect(copier.locator("#status")).to_contain_text("held for the organizers")
    expect(copier.locator("#flags")).to_have_count(0)

    olga = visit("olga", "manage/")
    olga.get_by_role("link", name="1 flagged submission").click()
    olga.get_by_role("link", name="copied.zip").first.click()
    expect(olga.locator("#flags figcaption")).to_have_text(
        ["Submitted image", "Real image from the ground truth"] * 2
    )
    left, right = (olga.locator("#flags img").nth(n).bounding_box() for n in (0, 1))
    assert (left["y"], left["x"] + left["width"] <= right["x"]) == (right["y"], True)
    assert abs(olga.locator("#reason").bounding_box()["y"] - left["y"]) < 200
    look(olga, "copies")
    olga.fill("#reason", "Two of its images are real ones.")
    olga.get_by_role("button", name="Disqualify").click()
    expect(olga.locator("#status")).to_contain_text("disqualified")

    honest.get_by_role("link", name="See the leaderboard").click()
    expect(honest.locator("#leaderboard tbody th")).to_have_text(["team0"])
    honest.get_by_role("link", name="Show all metrics").click()
    expect(honest.locator("#leaderboard thead")).to_contain_text("Copies")


def test_a_submission_is_rated_by_keyboard_and_its_provisional_score_replaced(site, visit, tmp_path):
    truth = write(tmp_path / "truth.zip", zipped(prompts_truth()))
    site.add_task("prompts", truth, slug="prompts", images_per_target=2, detect_copies=False, **tiny_dinov2())
    upload(
        team := visit("team0", "tasks/prompts/"),
        write(tmp_path / "run.zip", zipped(prompts_run(1_000, [RED, BLUE]))),
    )
    team.get_by_role("link", name="See the leaderboard").click()
    expect(team.locator("#leaderboard tbody tr > *")).to_contain_text(["1", "67% provisional", "0.5000"])

    olga = visit("olga", "manage/")
    olga.get_by_role("link", name="6 items to rate").click()
    olga.wait_for_load_state()
    look(olga, "rating")
    # The tube's two images and its prompt, with one slip; then the same for the pylorus.
    for key, left in zip("ynuyyyNy", (5, 4, 5, 4, 3, 2, 1, 0), strict=True):
        with olga.expect_navigation():
            olga.keyboard.press(key)
        expect(olga.locator("#rating-progress h2")).to_have_text(f"{left} of 6 left")
    olga.get_by_role("button", name="Freeze and re-score").click()
    expect(olga.locator("#rescore")).to_contain_text("Score: 0.5000 → 0.7500")
    olga.get_by_role("button", name="Switch to the new scores").click()
    expect(olga.locator("#summary")).to_be_visible()

    team.reload()
    expect(team.locator("#leaderboard tbody tr > *")).to_contain_text(["1", "team0", "0.7500"])
    expect(team.locator("#leaderboard .caveat")).to_have_count(0)
