"""Walks every route as every kind of user, and tries each form that it finds: twice, and refused.

The walk fails unless it has posted to the route of every action, except those listed here.
"""

import re
from datetime import UTC, datetime

import pytest
from django.core.files.base import ContentFile
from django.test import Client
from django.urls import resolve

from challenge.domain.blueprints import QuestionBlueprint
from challenge.domain.challenges import front_page_lists, pictures, qualifying, reveals
from challenge.domain.forum import following, moderating, posting, private_messages
from challenge.domain.jobs import job_queue
from challenge.domain.papers import sending
from challenge.domain.participants import grants, invitations, registration
from challenge.domain.participants import prizes as prize_rules
from challenge.domain.participants.paperwork import agreements, questions
from challenge.domain.protocols import ground_truth_uploads
from challenge.domain.submissions import attachments
from challenge.models import (
    Challenge,
    Evaluation,
    Job,
    Page,
    Phase,
    Prize,
    SiteSettings,
    Sponsor,
    Submission,
    User,
)
from tests.site.access.test_every_route import action_routes, addresses, routes
from tests.site.challenges.test_challenge_files import YAML, send
from tests.site.support import form_checks, forms
from tests.site.support.papers import in_this_process, pdf  # noqa: F401
from tests.site.support.pictures import svg
from tests.site.support.signing_in import give_password
from tests.site.support.tus import Sending
from tests.site.support.world import Person, references
from tests.support.files import zipped
from tests.support.tiers import needs

FUTURE = datetime(2100, 1, 1, tzinfo=UTC)
# These need a rated kind: test_image_kinds.py tries them.
RATING = {f"manage-rating-{action}" for action in ("yes", "no", "undo", "freeze")}
# These need a phase that takes algorithms: tests/site/algorithms/test_pages.py tries them.
ALGORITHMS = {"weights-add", "weights-remove", "submit-again", "run-again", "stop-algorithm"}
# Only markdown-editor.js posts to these: test_markdown.py tries them.
EDITOR = {"manage-markdown-preview", "manage-markdown-picture", "forum-preview"}
# These store nothing, or are refused in the planted state. Every other form must have an effect to repeat.
WITHOUT_EFFECT = re.compile(
    "Preview.*|Log out|Confirm|Go|Make it primary|Remove|Generate|Turn it on|Send the link again|"
    "Continue as (ann|bob|cy|olga)"
    "|Delete (my account|this challenge|this task|this phase)"
)
NO_PAGES = re.compile(
    r"api/|client/|healthz|metrics|snapshots/|papers/|.*\.|.*(/kit/|/sample/|/attachments/|/file$|/truth$|/inputs$|/outputs$)"
)


def correct(phase, truth):
    content = ContentFile(zipped(truth), "truth.zip")
    ground_truth_uploads.upload_ground_truth(
        phase=phase, by=None, content=content, settings={}, reason="A mistake."
    )


def plant_forum(challenge, ann, bob, olga, submission):
    """Create a post in each state that has a form of its own, and return the values for their URLs."""
    plain, pinned, hidden = (
        posting.start_topic(challenge, title="Why?", text="Text.", by=ann.user) for _ in range(3)
    )
    replies = [posting.reply(plain, text="Text.", by=bob.user) for _ in range(3)]
    posting.mark_answer(replies[1], by=ann.user)
    moderating.pin(pinned, by=olga.user)
    for post in (hidden, replies[2]):
        moderating.hide(post, reason="Off topic.", by=olga.user)
    following.choose(bob.user, challenge, follows=True)
    private_messages.send(Submission.objects.get(pk=submission), text="Why?", by=ann.user)
    return {"topic": [plain.pk, pinned.pk, hidden.pk], "reply": [replies[0].pk]}


def plant_paperwork(phase, ann, bob, olga):
    challenge = phase.challenge
    Phase.objects.filter(pk=phase.pk).update(paper="optional", paper_closes_at=FUTURE)
    sending.send(challenge, ContentFile(pdf("A"), "a.pdf"), keys=[f"{phase.pk}:{bob.team.pk}"], by=bob.user)
    agreements.publish(challenge, "Terms.", by=olga.user)
    for slug in ("country", "city"):
        questions.save(challenge, QuestionBlueprint(slug=slug, label=slug.title()), by=olga.user)
    prize_rules.decide(ann.team, not_for_prize=True, reason="Colleagues.", by=olga.user)
    qualifying.qualify(phase, bob.team, by=olga.user)
    return {"version": [1], "question": ["country"]}


def plant(world):
    """A challenge in every state that has a form of its own, one state a phase."""
    names = ("p", "previewed", "failing", "validating")
    plain, previewed, failing, validating = phases = [
        world.phase(references(8, 12), slug=slug, closes_at=FUTURE) for slug in names
    ]
    challenge, olga, root = plain.challenge, world.organizer(plain), world.admin()
    world.organizer(plain, "otto")
    draft = world.phase(challenge="draft")
    Challenge.objects.filter(slug="draft").update(published=False, description="About.", rules="Rules.")
    draft.challenge.organizers.add(olga.user)
    ann, bob, cy, di = (world.participant(plain, name) for name in ("ann", "bob", "cy", "di"))
    di.join_team_of(cy)
    runs = [ann.submit(phase, number) for phase in phases for number in (7, 9)]
    ann.act_on(runs[0], "choose")
    for phase in (plain, previewed, failing):
        correct(phase, references(9, 13))
    world.work()
    olga.switch(plain)
    failed = failing.rescores.get().new.evaluations.first()
    Evaluation.objects.filter(pk=failed.pk).update(status="failed")
    Job.objects.filter(evaluation=failed).update(failed=True, log="It failed.")
    correct(validating, references(1, 2))
    reveals.request(previewed, by=olga.user)
    waiting = ann.submit(plain, 11)

    Challenge.objects.filter(slug="c").update(admission="approval", description="About.", rules="Rules.")
    registration.register(
        challenge=Challenge.objects.get(slug="c"), user=Person("applicant").user, team_name=""
    )
    invitations.invite(challenge=challenge, who="bob", by=cy.user, team=cy.team)
    by_link = invitations.invite(challenge=challenge, who="new@example.org", by=olga.user)
    grants.give(plain, bob.team, closes_at=None, extra_daily=1, extra_total=0, reason="Ill.", by=olga.user)
    posting.announce(challenge, title="News", text="Text.", by=olga.user)
    attachments.add(plain, title="Link", url="https://example.org/", by=None)
    pictures.add(challenge, pictures.store(ContentFile(svg("A figure"), "figure.svg")), by=None)
    prizes = [
        front_page_lists.save(Prize(challenge=challenge), {"name": name, "award": "A talk"}, by=None)
        for name in ("First", "Second")
    ]
    sponsor = front_page_lists.save(Sponsor(challenge=challenge), {"name": "A foundation"}, by=None)
    Sending(ann, plain, 10)
    SiteSettings.objects.create(pk=1)
    Person("guest")
    job_queue.report_alive("tests", ["cpu"])
    User.objects.filter(pk=olga.user.pk).update(may_create_challenges=True)

    values = {
        **plant_forum(challenge, ann, bob, olga, runs[1]),
        **plant_paperwork(plain, ann, bob, olga),
        "challenge": ["c"],
        "task": ["gap"],
        "int:task": [plain.task_id],
        "phase": [phase.pk for phase in phases],
        "page": ["about"],
        "int:page": [Page.objects.create(challenge=challenge, slug="about", title="About", text="Text.").pk],
        "picture": ["figure.svg"],
        "list_name": ["people", "sponsors", "prizes"],
        "item": [sponsor.pk, prizes[0].pk],
        "layer": ["scan"],
        "team": [cy.team.pk, ann.team.pk],
        "submission": [runs[1], waiting],
        **{
            name: [1]
            for name in ("token", "code", "key", "uidb36", "content_type_id", "object_id", "url", "id")
        },
        **{name: ["challenge"] for name in ("app_label", "name", "provider_id")},
        "protocol": [plain.protocol_id],
    }
    urls = {
        url for _, pattern in routes() if not NO_PAGES.match(pattern) for url in addresses(pattern, values)
    }
    urls |= {"/challenges/c/tasks/gap/?phase=p", "/challenges/draft/manage/"}
    urls |= {f"/challenges/c/?invitation={invitations.link(by_link).partition('=')[2]}"}
    urls |= {send(olga, YAML.replace("slug: c", "slug: next"), url="/new/import/")[0]}
    urls |= {send(olga, YAML.replace("slug: c", "slug: draft"), url="/challenges/draft/manage/as-files/")[0]}
    own = {url for url in urls if url.startswith(("/challenges/", "/submissions/")) and "/manage/" not in url}
    urls |= {f"/admin/challenge/phase/{phase.pk}/rescore/" for phase in phases}
    admin = {url for url in urls if url.startswith("/admin/")}
    return [
        (None, {url for url in urls if url.startswith("/account")}),
        *((person.user, own) for person in (ann, bob, cy, Person("newcomer"))),
        (olga.user, urls - admin),
        (root.user, admin),
    ]


def file_for(form):
    if form.element.xpath(".//input[@name='file'][starts-with(@accept, 'image/')]"):
        return svg("Uploaded")
    if form.action.endswith("/papers/send/"):
        return pdf("Uploaded")
    return YAML.encode() if "import" in form.label else b"10"


def identity(form):
    fields = tuple(sorted(field.name for field in form.element.inputs if field.name))
    return resolve(form.action.partition("?")[0]).view_name, form.label, form.button.get("value"), fields


@pytest.mark.parametrize("step", [5, pytest.param(1, marks=pytest.mark.long)])
def test_every_form_is_applied_once_and_keeps_what_was_typed(world, settings, subtests, step):
    """Both forms of this test find every form. The long one sends them all, and the short one every fifth."""
    needs("a walk of every form")
    settings.MAIL_TO_CONSOLE = True  # An invitation then has a link.
    tried = {}
    for user, urls in plant(world):
        browser = give_password(user.username) if user else Client()  # Some forms want a recent login.
        pages = [page for url in sorted(urls) if (page := browser.get(url)).status_code == 200]
        found = [form for page in pages for form in forms.on(page)]
        for form in found:
            if identity(form) in tried or form.label.startswith("Save and"):
                continue
            tried[identity(form)] = form
            if len(tried) % step and form.label != "Preview":  # A preview leads to further forms.
                continue
            typed = form_checks.filled_in(form, file_for(form))
            with subtests.test(f"{form.label} at {form.action}"):
                form_checks.assert_refusal_keeps_what_was_typed(browser, form, typed)
                answer, changed = form_checks.assert_applied_once(browser, form, typed)
                assert changed or WITHOUT_EFFECT.fullmatch(form.label), (form.label, form.action)
                if form.label == "Preview":
                    found += forms.on(answer)

    assert (
        action_routes() - {route.removeprefix("admin:") for route, *_ in tried}
        == RATING | ALGORITHMS | EDITOR
    )
