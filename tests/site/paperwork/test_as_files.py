"""The agreement and the questions in challenge.yaml, and in a copy of a challenge."""

import json
from datetime import UTC, datetime

import jsonschema_rs
import pytest
import yaml

from challenge.domain.definitions import copying
from challenge.models import Acceptance, Answer, Challenge, Phase
from tests.site.challenges.test_challenge_files import NEW, YAML, bring, export, send, unzipped
from tests.site.support.paperwork import accept, answer, publish

PAPERWORK = """\
agreement: {file: terms.md}
questions:
  - {slug: lab, label: "Lab: which?"}
  - {slug: ethics, label: Approved, type: choice, choices: [yes, no, 1.0]}
  - {slug: insider, label: Insider, type: tick-box, not_for_prize: true}
"""
FILES = {"terms.md": b"\xef\xbb\xbf# Terms\r\n\r\nDo not share.\r\n"}
SHOWN = (
    [(1, "# Terms\n\nDo not share.")],
    [
        ("lab", "Lab: which?", "short-text", [], False),
        ("ethics", "Approved", "choice", ["yes", "no", "1.0"], False),
        ("insider", "Insider", "tick-box", [], True),
    ],
)


def shown(slug="c"):
    challenge = Challenge.objects.get(slug=slug)
    asked = challenge.questions.filter(retired_at=None)
    return (
        list(challenge.agreements.filter(ended_at=None).values_list("number", "text")),
        list(asked.values_list("slug", "label", "type", "choices", "not_for_prize")),
    )


@pytest.fixture
def root(world):
    admin = world.admin()
    bring(admin, YAML + PAPERWORK, FILES, url=NEW)
    return admin


def test_import_export_and_copy_lose_nothing_and_a_file_without_the_keys_keeps_them(root):
    assert shown() == SHOWN
    exported = export(root)
    files = unzipped(exported)
    assert files["agreement.md"] == b"# Terms\n\nDo not share.\n"
    document = yaml.safe_load(files["challenge.yaml"]) | {"tasks": []}
    jsonschema_rs.validate(json.loads(files["challenge.schema.json"]), document)
    assert all("Nothing to change" in send(root, each)[1] for each in (exported, YAML))

    windows = {Phase.objects.get().pk: copying.Window(datetime(2040, 1, 1, tzinfo=UTC), None)}
    copying.copy(
        Challenge.objects.get(), slug="d", title="D", windows=windows, with_truth=False, by=root.user
    )
    assert shown("d") == SHOWN
    Challenge.objects.all().delete()
    bring(root, exported, url=NEW)
    assert (shown(), export(root)) == (SHOWN, exported)


def test_preview_says_who_must_accept_or_answer_again(world, root):
    Challenge.objects.update(published=True)
    ann = world.participant(Phase.objects.get())
    accept(ann)
    answer(ann, lab="Ames", ethics="no")
    changed = YAML + "agreement: New terms.\nquestions: [{slug: new, label: New}, {slug: lab, label: Town}]\n"
    preview, words = send(root, changed)
    assert "everyone must accept it again before their next download. Version 1 has 1 acceptance." in words
    assert "In question lab: people are asked again" in words
    assert "In question ethics: it is no longer asked. The export of people keeps its 1 answer" in words
    assert shown() == SHOWN
    publish(root, "Edited on the site meanwhile.")
    assert "has changed on the site since you previewed" in root.attempt(preview, "apply")
    bring(root, changed)
    assert (shown()[0], [each[1] for each in shown()[1]]) == ([(3, "New terms.")], ["New", "Town"])

    assert "withdraws the data-use agreement" in bring(root, YAML + 'agreement: ""\nquestions: []\n')
    assert (shown(), Acceptance.objects.count(), Answer.objects.count()) == (([], []), 1, 3)


def test_problem_is_reported_at_its_line(root):
    for lines, problem in (
        ("questions:\n- {slug: a, label: A}\n- {slug: a, label: B}", "line 13: slug: 'a' is used twice"),
        (
            "questions:\n- slug: a\n  label: A\n  not_for_prize: true",
            "line 14: not_for_prize: only a tick box",
        ),
        ('agreement: "![A](a.png)"', "line 11: The data-use agreement: An agreement cannot show a picture"),
    ):
        assert problem in send(root, f"{YAML}{lines}\n")[1]
