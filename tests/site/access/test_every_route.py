"""Plants markers, then walks every route that the resolver knows, and all mail, as every kind of reader.

A route fails the walk unless some reader gets its content, or it is listed here as having none.
Each answer must also forbid inline script, and have none.
"""

import io
import json
import re
import zipfile
from datetime import timedelta

import pytest
from django.apps import apps
from django.core.files.base import ContentFile
from django.test import Client
from django.urls import URLResolver, get_resolver, resolve
from django.utils import timezone

from challenge.domain.blueprints import QuestionBlueprint
from challenge.domain.challenges import front_page_lists, pictures, reveals
from challenge.domain.forum import moderating, posting, private_messages
from challenge.domain.jobs import job_queue
from challenge.domain.papers import sending
from challenge.domain.participants.paperwork import agreements, answers, questions
from challenge.domain.protocols import ground_truth_uploads
from challenge.domain.submissions import attachments
from challenge.http import pictures as picture_responses
from challenge.models import AuditEvent, Challenge, Page, Paper, Person, Phase, SiteSettings, Submission
from challenge.web.common.actions import IS_ACTION
from challenge.web.operations import wheel
from tests.site.support.papers import pdf
from tests.site.support.pictures import svg
from tests.site.support.tus import Sending
from tests.site.support.world import close, quiz
from tests.support.files import zipped
from tests.support.tiers import needs

# The length of an answer is its score. Each split has two cases, so that its mean is a marker of its own.
LENGTHS = {"open": 5000, "open2": 6110, "closed": 7000, "closed2": 8554}
PUBLIC_SCORE, PUBLIC_CASE, PRIVATE_SCORE, PRIVATE_CASE = "5555.0", "5000.0", "7777.0", "7000.0"
PUBLIC_KEY, PRIVATE_KEY, COMING_KEY = "OPEN-KEY", "CLOSED-KEY", "COMING-KEY"
# A phase's materials: a case's id, a link, an attached file's name and its content.
MATERIALS = {"closed2", "DATA-LINK", "DATA-NAME", "DATA-BYTES"}
# What the front page shows. Everyone may see it once the challenge is published, and only organizers before.
FRONT_PAGE = {"FRONT-PICTURE", "FRONT-PERSON", "FRONT-CITATION", "FRONT-PHASE", "FRONT-NEWS", "FRONT-TERMS"}
THE_SUBMISSION = {"ANNS-ANSWER", "ANNS-NOTES", "ANNS-REASON"}
# These are for Ann's team: a private message, the organizers' answer, a paper's text and its file's name.
THE_TEAMS = {"ANNS-MESSAGE", "OLGAS-MESSAGE", "ANNS-PAPER", "ANNS-PDF"}
# These are for Ann alone: an answer, and the affiliations with which she registered and signed the agreement.
THE_PERSONS = {"ANNS-COUNTRY", "ANNS-INSTITUTE", "ANNS-SIGNATURE"}
THE_FORUM = {"FORUM-TOPIC", "FORUM-REPLY"}
BOBS_HIDDEN_POST = {"HIDDEN-REPLY", "HIDING-REASON"}
MARKERS = {
    *THE_TEAMS,
    *THE_PERSONS,
    *THE_FORUM,
    *BOBS_HIDDEN_POST,
    PUBLIC_SCORE,
    PUBLIC_CASE,
    PRIVATE_SCORE,
    PRIVATE_CASE,
    PUBLIC_KEY,
    PRIVATE_KEY,
    COMING_KEY,
    *THE_SUBMISSION,
    *MATERIALS,
    *FRONT_PAGE,
}
SPLITS = b"id,split\nopen,public\nopen2,public\nclosed,private\nclosed2,private\n"

SNAPSHOT = "00000000-0000-0000-0000-000000000001"

TUS_ONLY = {"uploads", "form-uploads"}
# These need a phase that takes algorithms: see tests/site/algorithms/test_pages.py and test_api.py.
OF_ALGORITHMS = {
    *("weights", "runs", "run-log", "run-outputs", "collected-outputs", "manage-inputs-file"),
    *("example_log", "example_outputs", "resubmit", "remove_weights"),
}
NO_CONTENT = {
    *OF_ALGORITHMS,
    *(
        "setup",
        "api-root",
        "account_confirm_login_code",
        "account_set_password",
        "account_confirm_reauthentication_code",
    ),
    *("login", "logout", "autocomplete", "view_on_site", "password_change", "admin redirect"),
    # These need a second factor or a provider: see test_totp.py and test_openid.py.
    *("mfa_authenticate", "mfa_reauthenticate", "mfa_activate_totp", "mfa_deactivate_totp"),
    *(f"mfa_{step}_recovery_codes" for step in ("view", "generate", "download")),
    *(f"openid_connect_{step}" for step in ("login", "callback", "logout", "logout_callback")),
    *("openid_connect_backchannel_logout", "socialaccount_signup", "socialaccount_login_error"),
    "account_request_reauthentication_code",
    "forum-reply",  # It leads to the reply's place on its topic's page.
    "metrics",  # It is not there without its token.
    *("image-browser", "case-image"),  # These need a kind with images: see test_case_images.py.
    *("manage-rating", "manage-ratings-file"),  # These need a rated kind: see test_image_kinds.py.
}
OF_A_LEADERBOARD = {"analysis", "chart", "compare", "leaderboard-file", "cases-file"}

INLINE = re.compile(r'<script(?![^>]*(?: src=|type="application/json"))|<[^<>]*\son[a-z]+=|javascript:', re.I)


def allowed(role, feedback, rivals_cases, revealed):
    """The rule, written out."""
    if role in ("organizer", "admin"):
        return MARKERS
    level = ["none", "summary", "cases", "full"].index(feedback)
    shown = FRONT_PAGE | ({PUBLIC_SCORE} if level or revealed else set())
    shown |= {PRIVATE_SCORE} if revealed else set()
    shown |= MATERIALS | THE_FORUM if role in ("participant", "rival") else set()
    shown |= BOBS_HIDDEN_POST if role == "rival" else set()
    if role == "participant":
        shown |= THE_TEAMS | THE_PERSONS
        shown |= THE_SUBMISSION | ({PUBLIC_KEY, *[PRIVATE_KEY] * revealed} if level >= 3 else set())
    if level >= 2 and (role == "participant" or (role == "rival" and rivals_cases)):
        shown |= {PUBLIC_CASE, *[PRIVATE_CASE] * revealed}
    return shown


def url_patterns(patterns=None, prefix=""):
    for each in get_resolver().url_patterns if patterns is None else patterns:
        pattern = prefix + str(each.pattern).strip("^$")
        if isinstance(each, URLResolver):
            yield from url_patterns(each.url_patterns, pattern)
        else:
            yield each, pattern


def routes():
    return [(each.name or "admin redirect", pattern) for each, pattern in url_patterns()]


def action_routes():
    """Return the names of the routes that only take a posted form."""
    return {each.name for each, _ in url_patterns() if IS_ACTION.of_view(each.callback)}


def addresses(pattern, values):
    """A parameter that is not known here fails the test."""
    if match := re.match(r"admin/challenge/(\w+)/<", pattern):
        values = values | {
            name: [apps.get_model("challenge", match[1]).objects.first().pk] for name in ("object_id", "id")
        }
    parameter = re.search(r"\(\?P<(\w+)>[^)]*\)|<((?:\w+:)?\w+)>", pattern)
    if parameter is None:
        return [f"/{pattern}"]
    name = parameter[1] or parameter[2]
    choices = values[name] if name in values else values[name.rpartition(":")[2]]
    return [
        url for value in choices for url in addresses(pattern.replace(parameter[0], str(value), 1), values)
    ]


def truth(closed=PRIVATE_KEY):
    files = quiz(open=PUBLIC_KEY, open2="", closed=closed, closed2="") | {"splits.csv": SPLITS}
    return ContentFile(zipped(files, zipfile.ZIP_STORED), "truth.zip")


def plant_paperwork(phase, ann, bob, olga):
    """Plant the markers of the forum, the agreement, the answers and the paper. Return the URLs' values."""
    challenge, submission = Challenge.objects.get(slug="c"), Submission.objects.get()
    posting.announce(challenge, title="News", text="FRONT-NEWS", by=olga.user)
    topic = posting.start_topic(challenge, title="A question", text="FORUM-TOPIC", by=ann.user)
    reply = posting.reply(topic, text="FORUM-REPLY", by=olga.user)
    hidden = posting.reply(topic, text="HIDDEN-REPLY", by=bob.user)
    moderating.hide(hidden, reason="HIDING-REASON", by=olga.user)
    private_messages.send(submission, text="ANNS-MESSAGE", by=ann.user)
    private_messages.send(submission, text="OLGAS-MESSAGE", by=olga.user)

    agreement = agreements.publish(challenge, "FRONT-TERMS", by=olga.user)
    for person, affiliation in ((ann, "ANNS-SIGNATURE"), (bob, "None")):
        agreements.accept(
            challenge, person.user, sha256=agreement.sha256, full_name="A", affiliation=affiliation
        )
    question = questions.save(challenge, QuestionBlueprint(slug="country", label="Country"), by=olga.user)
    details = answers.Details("Ann", "ANNS-INSTITUTE", {question.pk: "ANNS-COUNTRY"})
    answers.save(ann.user.registrations.get(), details)

    Phase.objects.filter(pk=phase.pk).update(paper="required")
    paper = ContentFile(pdf("ANNS-PAPER"), "ANNS-PDF.pdf")
    sending.send(challenge, paper, keys=[f"{phase.pk}:{ann.team.pk}"], by=ann.user)
    values = {"topic": [topic.pk], "reply": [reply.pk, hidden.pk], "version": [1], "question": ["country"]}
    return values | {"paper": [Paper.objects.get().pk]}


def plant(world, feedback):
    phase = world.phase(None, kind="quiz", feedback=feedback, primary_metric="length")
    Challenge.objects.update(overall_board=True, citation="FRONT-CITATION")
    Phase.objects.update(title="FRONT-PHASE")
    ground_truth_uploads.upload_ground_truth(phase=phase, by=None, content=truth(), settings={})
    ann, olga = world.participant(phase), world.organizer(phase)
    world.work()
    texts = {case: "ANNS-ANSWER".ljust(length, "x") for case, length in LENGTHS.items()}
    run = ann.submit(phase, json.dumps(texts), "answers.json", description="ANNS-NOTES")
    world.work()
    olga.decide(run, "verified", "ANNS-REASON")
    ground_truth_uploads.upload_ground_truth(
        phase=phase, by=None, content=truth(COMING_KEY), settings={}, reason="A mistake."
    )
    world.work()
    page = Page.objects.create(challenge=phase.challenge, slug="about", title="About", text="Text.")
    attachments.add(phase, title="Link", url="https://example.org/DATA-LINK", by=None)
    file = attachments.add(phase, title="File", content=ContentFile(b"DATA-BYTES", "DATA-NAME"), by=None)
    banner = pictures.add(
        phase.challenge, pictures.store(ContentFile(svg("FRONT-PICTURE"), "a.svg")), by=None
    )
    pictures.set_banner(phase.challenge, banner, by=None)
    person = front_page_lists.save(Person(challenge=phase.challenge), {"name": "FRONT-PERSON"}, by=None)
    logo = pictures.store(ContentFile(svg("The site"), "logo.svg"))
    SiteSettings.objects.create(pk=1, logo=logo.file, logo_type=logo.media_type)
    job_queue.report_alive("tests", ["cpu"])
    readers = {
        "stranger": None,
        "participant": ann,
        "rival": world.participant(phase, "bob"),
        "other organizer": world.organizer(world.phase(None, challenge="other"), "otto"),
        "organizer": olga,
        "admin": world.admin(),
    }
    values = plant_paperwork(phase, ann, readers["rival"], olga) | {
        "challenge": ["c"],
        "task": ["quiz"],
        "int:task": [phase.task_id],
        "phase": [phase.pk],
        "page": ["about"],
        "int:page": [page.pk],
        "picture": [banner.name],
        "list_name": ["people"],
        "item": [person.pk],
        "layer": ["scan", "truth", "prediction"],
        "team": [ann.team.pk],
        "protocol": [protocol.pk for protocol in phase.protocols.all()],
        "name": ["open.txt", "closed.txt"],
        "attachment": [file.pk],
        "run": [1],
        "sha256": ["0" * 64],
        "figure": ["scores", "cases", "hardest", "time"],
        "extension": ["csv", "csv?layout=challenger&", "json", "tex"],
        "snapshot": [SNAPSHOT],
        "wheel": [wheel.filename()],
        "upload": [Sending(ann, phase, 1).id],
        "app_label": ["challenge"],
        "provider_id": ["institution"],
        **{name: [run] for name in ("submission", "id")},
        **{name: [1] for name in ("token", "code", "key", "uidb36", "content_type_id", "object_id", "url")},
    }
    return phase, readers, {(name, url) for name, pattern in routes() for url in addresses(pattern, values)}


def client_of(person):
    """With both a session and a token."""
    client = Client(headers=person.headers if person else {})
    if person:
        client.force_login(person.user)
    return client


def all_of(response):
    """Its headers and its body, with any zip unpacked."""
    parts = [response.getvalue()]
    if parts[0].startswith(b"PK") and len(parts[0]) < 100_000:  # Not the wheel, which is the same for all.
        with zipfile.ZipFile(io.BytesIO(parts[0])) as archive:
            parts += map(archive.read, archive.namelist())
    return f"{response.headers} {b' '.join(parts).decode('latin-1')}"


def assert_no_inline_script(response, url):
    policy = response["Content-Security-Policy"]
    if policy == picture_responses.POLICY:  # An uploaded picture may have styles, but nothing else.
        assert {"sandbox", "default-src 'none'"} <= set(policy.split("; ")), url
        assert "script" not in policy, url
        assert response["Content-Type"].startswith("image/"), url
        return
    assert {"script-src 'self'", "object-src 'none'", "form-action 'self'"} <= set(policy.split("; ")), url
    assert "unsafe" not in policy, url
    if "html" in response.get("Content-Type", "") and not response.streaming:
        assert INLINE.findall(response.text) == [], url


def found_in(text):
    return {marker for marker in MARKERS if marker in text}


@pytest.mark.parametrize(
    ("feedback", "rivals_cases"),
    [
        ("none", True),
        *(
            pytest.param(*each, marks=pytest.mark.long)
            for each in (
                ("summary", True),
                ("cases", False),
                ("cases", True),
                ("full", False),
                ("full", True),
            )
        ),
    ],
)
def test_markers_show_exactly_where_the_rule_allows(world, mailoutbox, feedback, rivals_cases):
    needs("a walk of every route")
    phase, readers, walk = plant(world, feedback)
    Phase.objects.update(rivals_cases=rivals_cases)
    if feedback != "none":  # What may not show under `none` may not show on these under any level.
        walk = {(name, url) for name, url in walk if not url.startswith(("/admin/", "/account"))}
    for revealed in (False, True):
        if revealed:
            close(phase)
            reveals.force(phase, reason="It is time.", by=readers["organizer"].user)
            world.work()
            phase.snapshots.update(id=SNAPSHOT)
        answered = set() if revealed else {"snapshot", "snapshot-file"}
        for role, person in readers.items():
            client, rule, seen = client_of(person), allowed(role, feedback, rivals_cases, revealed), set()
            for name, url in sorted(walk):
                queries = ["split=private", "split=public"] if name in OF_A_LEADERBOARD else [""]
                if re.search("submissions|leaderboard|/tasks/quiz/$", url):
                    queries = ["", "split=private", "split=public", "split=all"]
                for query in queries:
                    response = client.get(url + "?" * ("?" not in url) + query)
                    assert response.status_code < 500, url
                    assert_no_inline_script(response, url)
                    markers = found_in(all_of(response))
                    assert markers <= rule, f"{role} sees {markers - rule} at {url}{query}"
                    seen |= markers
                    if response.status_code == 200 or (
                        name.endswith(("_add", "_delete")) and role == "admin"
                    ):
                        answered.add(name)
            assert seen == rule, role
            inbox = [mail for mail in mailoutbox if person and person.user.email in mail.to]
            assert found_in(" ".join(mail.subject + mail.body for mail in inbox)) <= rule, role
        assert {name for name, _ in walk} - answered == (TUS_ONLY | action_routes() | NO_CONTENT) & {
            name for name, _ in walk
        }
    assert PRIVATE_SCORE not in " ".join(mail.body for mail in mailoutbox)
    assert (PUBLIC_SCORE in mailoutbox[0].body) == (feedback != "none")


def test_unopened_phase_shows_its_materials_to_organizers_alone(world):
    phase, readers, walk = plant(world, "summary")
    Phase.objects.filter(pk=phase.pk).update(opens_at=timezone.now() + timedelta(hours=1))
    del readers["participant"], readers["admin"]  # Her own run names the cases.
    for role, person in readers.items():
        client = client_of(person)
        seen = found_in(" ".join(all_of(client.get(url)) for _, url in walk)) & MATERIALS
        assert seen == (MATERIALS if role == "organizer" else set()), role


def seen_by(person, walk):
    """Return the markers that someone sees anywhere but in the admin panel and on the organizers' pages."""
    client = client_of(person)
    urls = [url for _, url in walk if not re.match("/admin/|/accounts/|/client/|.*/manage/", url)]
    return found_in(" ".join(all_of(client.get(url)) for url in urls))


def test_teammate_and_public_forum_show_no_answers_and_a_changed_agreement_holds_the_data_back(world):
    phase, readers, walk = plant(world, "summary")
    teammate = world.participant(phase, "cy")
    assert teammate.join_team_of(readers["participant"]) is None
    Challenge.objects.update(forum="public")
    personal = THE_TEAMS | THE_PERSONS | THE_FORUM | BOBS_HIDDEN_POST | MATERIALS
    # Cy has not accepted the agreement, but his team's own file names the cases.
    assert seen_by(teammate, walk) & personal == THE_TEAMS | THE_FORUM | {"closed2"}
    assert seen_by(None, walk) & personal == THE_FORUM
    agreements.publish(phase.challenge, "Other terms.", by=None)
    assert seen_by(readers["rival"], walk) & MATERIALS == set()


@pytest.mark.long
def test_a_draft_shows_its_front_page_and_pictures_to_organizers_alone(world):
    _, readers, walk = plant(world, "summary")
    Challenge.objects.filter(slug="c").update(published=False)
    urls = [url for _, url in walk if not url.startswith(("/admin/", "/account", "/client/"))]
    for role in ("stranger", "other organizer", "organizer"):
        client = client_of(readers[role])
        seen = found_in(" ".join(all_of(client.get(url)) for url in urls)) & FRONT_PAGE
        assert seen == (FRONT_PAGE if role == "organizer" else set()), role


def test_only_organizers_act_on_a_challenge_and_only_its_team_on_a_submission(world):
    phase, readers, walk = plant(world, "full")
    events, run = AuditEvent.objects.count(), list(Submission.objects.values())
    fields = {"id": phase.rescores.get().pk, "decision": "hidden", "reason": "Mine.", "method": "Mine"}
    for role in ("stranger", "participant", "rival", "other organizer"):
        client = client_of(readers[role])
        for _, url in sorted(walk):
            if (
                "/manage/" in url
                or url.startswith("/admin/challenge/")
                or (role != "participant" and "/submissions/" in url)
            ):
                response = client.post(url, fields)
                assert response.status_code in (401, 403, 404, 405) or "login" in response.url, (role, url)
    assert (AuditEvent.objects.count(), list(Submission.objects.values())) == (events, run)


def test_another_challenges_things_cannot_be_reached_through_ones_own(world):
    _, readers, walk = plant(world, "full")
    client = client_of(readers["other organizer"])
    through_own = [
        (name, url.replace("/c/", "/other/"))
        for name, url in walk
        if re.search(r"/manage/(front-page/)?\w+/[0-9a-f-]+/", url)
    ]
    assert len(through_own) >= 9
    for name, url in through_own:
        if name == "manage-decide":  # It takes only forms, so a GET leads to their own list.
            assert client.get(url).url == "/challenges/other/manage/runs/"
        else:
            assert client.get(url, follow=True).status_code == 404, url
        assert client.post(url).status_code in ((404,) if name in action_routes() else (404, 405)), url


def test_a_get_on_any_action_leads_to_a_page_and_changes_nothing(world):
    _, readers, walk = plant(world, "full")
    actions = sorted((name, url) for name, url in walk if name in action_routes() and "/api/" not in url)
    events = AuditEvent.objects.count()
    for name, url in actions:
        client = client_of(
            readers["participant" if name.startswith(("team-", "paper-", "registration-")) else "admin"]
        )
        page = client.get(url).url
        assert url.startswith(page), url
        needs_other_phase = name.startswith("manage-rating") or resolve(page).url_name in OF_ALGORITHMS
        if resolve(page).url_name == "forum-reply":  # A reply is shown on its topic's page.
            page = client.get(page).url
        assert client.get(page).status_code == (404 if needs_other_phase else 200), url
    assert AuditEvent.objects.count() == events
