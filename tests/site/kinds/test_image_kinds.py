"""Synthesis and prompts on a site: kits, who sees which pictures, holds, and ratings."""

import base64
import html
import io
import json
import re
import subprocess
import zipfile

import numpy as np
import pytest
from PIL import Image

from challenge.domain.challenges import checklist
from challenge.models import Evaluation, Job
from tests.site.access.test_every_route import client_of
from tests.site.kinds.test_text_kinds import everything_seen
from tests.site.submissions.test_kits import baseline, kit_of
from tests.site.support import form_checks, forms
from tests.site.support.world import MANAGE, World, api
from tests.support.files import write, write_folder
from tests.support.images import (
    BLUE,
    ENVIRONMENT,
    RED,
    numbered,
    prompts_run,
    prompts_truth,
    real_images,
    synthesis_truth,
    tiny_dinov2,
)
from tests.support.running_site import MEDALIST, clean_environment
from workers.runner import Runner


@pytest.fixture(scope="module")
def equipped(toy_kinds):
    """A world whose worker has the models."""
    tiny_dinov2()
    with pytest.MonkeyPatch.context() as patch, Runner(["cpu", "gpu"], "equipped") as runner:
        for name, value in ENVIRONMENT.items():
            patch.setenv(name, value)
        yield World(runner)


def prompts_phase(world, **fields):
    settings = tiny_dinov2() | {"images_per_target": 2, "detect_copies": False}
    return world.phase(prompts_truth(), kind="prompts", settings=settings, **fields)


def pictures(page):
    return [base64.b64decode(data) for data in re.findall(r'src="data:image/jpeg;base64,([^"]+)"', page)]


def rating_page(phase):
    return f"{MANAGE}phases/{phase.pk}/rating/"


def asked(page):
    fields = dict(re.findall(r'name="(case|key|last)" value="([^"]*)"', page))
    return fields if "key" in fields else None


def rate_all(person, phase, answer, most=99):
    """`answer` gets the case, and whether the picture is red, or None for a prompt."""
    for _ in range(most):
        if not (item := asked(page := person.page(rating_page(phase)))):
            return
        colours = [np.mean(Image.open(io.BytesIO(data)), axis=(0, 1)) for data in pictures(page)]
        person.do(
            rating_page(phase),
            "yes" if answer(item["case"], colours[0][0] > 180 if colours else None) else "no",
            **item,
        )


def freeze(world, person, phase):
    person.do(rating_page(phase), "freeze", reason="Rated.")
    world.work()
    assert person.switch(phase) is None
    phase.refresh_from_db()


def test_kits_write_submissions_that_are_ranked_and_never_held(equipped, tmp_path):
    truth = synthesis_truth(3, single=real_images()[:2])
    synthesis, prompts = (
        equipped.phase(truth, kind="synthesis", settings=tiny_dinov2()),
        prompts_phase(equipped),
    )
    ann = equipped.participant(synthesis)
    for phase, metric, inputs in ((synthesis, "fd_dinov2_both", "prompts"), (prompts, "score", "targets")):
        kit = kit_of(ann, phase)
        assert set(kit) == {"README.md", "baseline.py", "manifest.json", f"inputs/{inputs}.json"}
        sample = ann.api.get(f"{api(phase)}/sample").getvalue()
        runs = ann.submit(phase, baseline(kit, tmp_path / inputs)), ann.submit(phase, sample, "sample.zip")
        equipped.work()
        assert ann.run(runs[0])["metrics"] == ann.run(runs[1])["metrics"]
        assert [row[:2] for row in equipped.board(phase, metric)] == [(1, "ann")]
    assert not Evaluation.objects.filter(flagged=True).exists()
    assert "known/ is empty" in " ".join(item.text for item in checklist.of(synthesis.challenge))
    assert set(Job.objects.filter(type__in=["truth", "score"]).values_list("queue", flat=True)) == {"gpu"}


def test_reference_images_reach_no_team_even_with_full_feedback(equipped, mailoutbox):
    hidden, other, own = real_images()[:3]
    truth = {
        "prompts.txt": b"<b>A</b>\nB",
        "references/a/HIDDEN.jpg": hidden.read_bytes(),
        "references/a/b.jpg": other.read_bytes(),
    }
    phase = equipped.phase(truth, kind="synthesis", settings=tiny_dinov2(), feedback="full")
    ann, olga = equipped.participant(phase), equipped.organizer(phase)
    run = ann.submit(phase, numbered([own, hidden]))
    equipped.work()
    url = f"/submissions/{run}/"
    assert equipped.board(phase, "copies") == []
    for decision in ("verified", "restored"):
        seen = everything_seen(ann, phase, run) + " ".join(mail.body for mail in mailoutbox)
        assert ("HIDDEN" in seen, "pairs.zip" in seen, len(pictures(ann.page(url)))) == (False, False, 2)
        assert [client_of(person).get(f"{url}artifacts/pairs.zip").status_code for person in (ann, olga)] == [
            404,
            200,
        ]
        olga.decide(run, decision)
    assert "&lt;b&gt;A&lt;/b&gt;" in ann.page(url)
    assert "Compare it with" not in ann.page(url)  # No metric has a value for one image.
    assert (len(pictures(olga.page(url))), "references/a/HIDDEN.jpg" in olga.page(url)) == (4, True)
    assert equipped.board(phase, "copies") == [(1, "ann", 0.5)]
    with zipfile.ZipFile(io.BytesIO(ann.browser.get(f"{url}artifacts/thumbnails.zip").getvalue())) as album:
        assert len(album.namelist()) == 2


def test_a_copy_of_a_private_reference_does_not_show_as_a_hold_before_the_reveal(equipped):
    """A team could otherwise ask, image by image, which real ones are among the private references."""
    images = real_images()[:5]
    truth = {f"references/a/{number}.jpg": image.read_bytes() for number, image in enumerate(images[:4])}
    splits = b"id,split\na/0.jpg,public\na/1.jpg,public\na/2.jpg,private\na/3.jpg,private\n"
    truth |= {"prompts.txt": b"A\nB", "splits.csv": splits}
    phase = equipped.phase(truth, kind="synthesis", settings=tiny_dinov2())
    ann, olga = equipped.participant(phase), equipped.organizer(phase)
    of_private, of_public = (ann.submit(phase, numbered([images[4], images[copied]])) for copied in (2, 0))
    equipped.work()
    held = [
        ["It is held" in person.page(f"/submissions/{run}/") for run in (of_private, of_public)]
        for person in (ann, olga)
    ]
    assert held == [[False, True], [True, True]]
    assert equipped.board(phase, "copies") == [(1, "ann", 0)]
    assert "shows the real image references/a/2.jpg" in olga.page(f"/submissions/{of_private}/?split=private")


def test_a_flag_that_was_let_pass_can_still_come_to_hold_the_submission(equipped):
    a, b, own = real_images()[:3]
    phase = equipped.phase(
        synthesis_truth(2, a=[a, b]), kind="synthesis", settings=tiny_dinov2() | {"hold_copies": 0.5}
    )
    ann, olga = equipped.participant(phase), equipped.organizer(phase)
    run = ann.submit(phase, numbered([a, own]))
    equipped.work()
    olga.decide(run, "restored")
    assert len(equipped.board(phase, "copies")) == 1
    fields = {f"settings-{name}": value for name, value in phase.protocol.settings.items() if value}
    assert (
        olga.correct(phase, {"known/own.jpg": own.read_bytes()}, partial="on", folder="known", **fields)
        is None
    )
    equipped.work()
    assert (olga.switch(phase), equipped.board(phase, "copies")) == (None, [])


def test_the_queue_is_blind_takes_one_submission_a_team_and_shows_agreement(equipped):
    phase = prompts_phase(equipped)
    ann, bob = equipped.participant(phase, team="ANNS-TEAM"), equipped.participant(phase, "bob")
    olga, otto = equipped.organizer(phase), equipped.organizer(phase, "otto")
    first = ann.submit(phase, prompts_run(1_000, [RED, RED], tube="FIRST tube"))
    ann.submit(phase, prompts_run(2_000, [RED, BLUE], tube="<i>SECOND</i> tube"))
    bob.submit(phase, prompts_run(3_000, [BLUE, BLUE]))
    equipped.work()
    assert client_of(ann).get(rating_page(phase)).status_code in (403, 404)

    def texts():
        pages = []
        while item := asked(page := olga.page(rating_page(phase))):
            pages.append(page)
            olga.do(rating_page(phase), "yes", **item)
        assert not re.search(f"ANNS-TEAM|run.zip|{first}|tube/1", " ".join(pages))
        return [html.unescape(text) for page in pages for text in re.findall("<blockquote>([^<]*)<", page)]

    assert "11 of 11 left" in olga.page(rating_page(phase))  # Eight images, and three distinct prompts.
    assert sorted(texts()) == ["<i>SECOND</i> tube", "a tube", "the pylorus"]
    ann.act_on(first, "choose")
    assert "5 of 11 left" in olga.page(rating_page(phase))
    assert texts() == ["FIRST tube"]

    rate_all(otto, phase, lambda case, red: red, most=4)  # The tubes: it agrees on two.
    assert "agree 50% of the time, on 4 items" in otto.page(rating_page(phase))
    last = asked(otto.page(rating_page(phase)))["last"]
    for _ in range(2):  # Reloading the page must not take back another.
        otto.attempt(rating_page(phase), "undo", last=last)
    assert "on 3 items" in otto.page(rating_page(phase))
    assert "rating was not saved" in otto.attempt(rating_page(phase), "yes", case="tube", key="\0")


def test_frozen_ratings_replace_provisional_scores_and_can_be_reproduced(equipped, tmp_path):
    phase = prompts_phase(equipped, feedback="full")
    ann, bob, olga = (
        equipped.participant(phase),
        equipped.participant(phase, "bob"),
        equipped.organizer(phase),
    )
    ann.submit(phase, prompts_run(1_000, [RED, RED]))
    latest = ann.submit(phase, files := prompts_run(2_000, [RED, BLUE]))
    bob.submit(phase, prompts_run(3_000, [BLUE, BLUE]))
    equipped.work()
    assert equipped.board(phase, "score") == [(1, "ann", 1), (2, "bob", 0)]
    assert "67% provisional" in ann.page(phase.get_absolute_url())

    def blue_is_a_tube(case, red):
        return red is None or (case == "tube" and not red)

    rate_all(olga, phase, blue_is_a_tube, most=4)
    assert "no new ratings to freeze" in olga.attempt(rating_page(phase), "freeze", reason="Rated.")
    rate_all(olga, phase, blue_is_a_tube, most=2)  # The last of the tube's, and one of the pylorus.
    tried = list(forms.on(olga.browser.get(rating_page(phase))))
    assert [form.action.split("/")[-2] for form in tried] == ["logout", "yes", "no", "undo", "freeze"]
    for form in tried[1:]:  # The first is Log out.
        form_checks.assert_refusal_keeps_what_was_typed(
            olga.browser, form, typed := form_checks.filled_in(form)
        )
        assert form_checks.assert_applied_once(olga.browser, form, typed)[1]
    freeze(equipped, olga, phase)
    # Ann's first run still has the probe's 1, which must not stand in for her rated run.
    assert equipped.board(phase, "score") == [(1, "bob", 1), (2, "ann", 1 / 2)]
    rate_all(olga, phase, blue_is_a_tube)
    assert "ratings to freeze" in olga.page(MANAGE)
    assert "2 submissions on the final leaderboard still to be rated" in olga.page(
        f"{MANAGE}phases/{phase.pk}/"
    )
    freeze(equipped, olga, phase)
    assert equipped.board(phase, "score") == [(1, "bob", 1 / 2), (2, "ann", 1 / 4)]
    assert 'class="badge caveat"' not in bob.page(phase.get_absolute_url())

    address = f"{MANAGE}protocols/{phase.protocol.pk}/ratings"
    ratings = write(tmp_path / "ratings.jsonl", olga.browser.get(address).getvalue())
    assert client_of(ann).get(address).status_code in (403, 404)
    assert json.loads(ratings.read_text().splitlines()[0])["key"] not in json.dumps(
        ann.api.get(f"{api(phase)}/manifest").json()
    )
    settings = [f"--set={name}={json.dumps(value)}" for name, value in phase.protocol.settings.items()]
    command = [
        "score",
        "prompts",
        write_folder(tmp_path / "run", files),
        "--json",
        f"--set=ratings={ratings}",
    ]
    offline = subprocess.check_output(
        [*MEDALIST, *command, *settings, "--truth", write_folder(tmp_path / "truth", prompts_truth())],
        env=clean_environment() | ENVIRONMENT | {"MEDALIST_CACHE": str(tmp_path / "cache")},
    )
    assert json.loads(offline) == ann.api.get(f"/api/v1/submissions/{latest}/result").json()

    fields = {f"settings-{name}": value for name, value in phase.protocol.settings.items() if value}
    assert olga.correct(phase, **fields | {"settings-exclude": "pylorus"}) is None
    equipped.work()
    assert (olga.switch(phase), equipped.board(phase, "score")) == (None, [(1, "bob", 1), (2, "ann", 1 / 2)])


def test_after_a_freeze_only_fully_rated_cases_are_counted_and_a_rejected_prompt_says_so(equipped):
    phase = prompts_phase(equipped, feedback="cases")
    ann, bob, olga = (
        equipped.participant(phase),
        equipped.participant(phase, "bob"),
        equipped.organizer(phase),
    )
    run = ann.submit(phase, prompts_run(1_000, [RED, RED], tube="x"))
    equipped.work()
    rate_all(olga, phase, lambda case, red: red is not None or case != "tube")  # No to the tube's prompt.
    freeze(equipped, olga, phase)
    page = ann.page(f"/submissions/{run}/")
    assert page.count("Rejected by the raters") == 1
    assert re.search('x<span class="aside">Rejected by the raters.*?0.7500.*?1.0000.*?0.0000', page)
    assert [each["case"] for each in ann.run(run)["problems"] if each["code"] == "rejected-prompt"] == [
        "tube"
    ]

    bob.submit(phase, prompts_run(3_000, [BLUE, BLUE]))
    equipped.work()
    rate_all(olga, phase, lambda case, red: True, most=4)  # The tube's three items, and one of the next two.
    page = olga.page(rating_page(phase))
    assert ("Fully rated cases: 1 of 2." in page, "no longer fully rated: pylorus." in page) == (True, True)


def test_the_rule_on_repeats_is_stated_and_a_repeat_is_named(equipped):
    phase = equipped.phase(prompts_truth(), kind="prompts", settings=tiny_dinov2() | {"images_per_target": 2})
    ann = equipped.participant(phase)
    rule = "more than 25% of its images, or of the images for any one target, repeat others"
    assert rule in ann.page(phase.get_absolute_url())
    assert rule in " ".join(kit_of(ann, phase)["README.md"].decode().split())
    files = prompts_run(1_000, [RED, BLUE])
    first, second = sorted(name for name in files if name.startswith("tube/"))
    run = ann.submit(phase, files | {second: files[first]})
    equipped.work()
    page = ann.page(f"/submissions/{run}/")
    assert (
        "It is held" in page,
        page.count(f"{second} repeats {first}. A submission stays off the leaderboard"),
    ) == (True, 1)
    assert "Compare it with" not in page


def test_an_unread_prompt_cannot_borrow_the_ratings_of_its_images(equipped):
    phase = prompts_phase(equipped)
    ann, olga = equipped.participant(phase), equipped.organizer(phase)
    for prompt in ("x", "a long black tube"):
        ann.submit(phase, prompts_run(1_000, [RED, RED], tube=prompt))
    equipped.work()
    rate_all(olga, phase, lambda case, red: True)
    freeze(equipped, olga, phase)
    assert equipped.board(phase, "score") == [(1, "ann", (7 / 8 + 1) / 2)]


def test_a_prompt_cannot_be_swapped_and_a_worker_without_the_model_makes_ground_truth_wait(equipped):
    truth = synthesis_truth(2, a=real_images()[:2])
    settings = tiny_dinov2() | {"detect_copies": False}
    phase = equipped.phase(truth, kind="synthesis", settings=settings)
    ann, olga = equipped.participant(phase), equipped.organizer(phase)
    ann.submit(phase, numbered(real_images()[2:4]))
    fields = {f"settings-{name}": value for name, value in tiny_dinov2().items()}
    olga.correct(phase, truth | {"prompts.txt": b"Prompt 2.\nPrompt 1."}, **fields)
    equipped.work()
    assert "these ids stand for other questions" in phase.truth_uploads.last().problems[0]["message"]
    olga.correct(phase, **fields | {"settings-encoders": "both"})
    equipped.work()
    assert "Run `medalist models fetch inception`" in Job.objects.get(finished_at=None).waiting_for
