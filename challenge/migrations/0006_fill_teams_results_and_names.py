import json
import re
import unicodedata
from collections import Counter
from typing import Any

from django.db import migrations
from django.db.migrations.state import StateApps

# A migration must give the same result in every release, so it has its own copy of the rules for names.
# Persian, Urdu and the Indic scripts need these two for ordinary spelling, and emoji need the second.
_JOINERS = "\N{ZERO WIDTH NON-JOINER}\N{ZERO WIDTH JOINER}"
# Unicode counts these as letters or symbols, but they show as nothing.
_BLANKS = "\u115f\u1160\u2800\u3164\uffa0"
_CONTROL_CATEGORIES = ("Cc", "Cf", "Cs")
_RUN_OF_JOINERS = re.compile(f"[{_JOINERS}]+")
# The joiners, and the combining marks that only choose among the shapes of the character before them.
_UNSEEN_MARKS = re.compile(f"[{_JOINERS}\u034f\u17b4\u17b5\u180b-\u180f\ufe00-\ufe0f\U000e0100-\U000e01ef]")
# Embeddings, overrides and isolates, which reverse the text that follows them.
_DIRECTION_CONTROLS = re.compile("[\u202a-\u202e\u2066-\u2069]")


def clean_line(text: str) -> str:
    """Remove invisible characters from a one-line text, except joiners inside words.

    Line breaks become spaces.
    """
    spaced = (" " if character.isspace() else character for character in text)
    visible = "".join(character for character in spaced if not _is_invisible(character))
    cleaned = _RUN_OF_JOINERS.sub(_joiner_if_needed, visible).strip()
    return cleaned if comparable(cleaned).strip() else ""


def clean_paragraphs(text: str) -> str:
    """Remove NUL and the characters that override the direction of text from a text of several lines."""
    # A browser counts a line break as one character, and sends two.
    return _DIRECTION_CONTROLS.sub("", text).replace("\0", "").replace("\r\n", "\n").strip()


def comparable(name: str) -> str:
    """Normalize a name, so that names which differ only in case, invisible marks or encoding compare equal."""
    return unicodedata.normalize("NFKC", _UNSEEN_MARKS.sub("", name)).casefold()


def _is_invisible(character: str) -> bool:
    if character in _JOINERS:
        return False
    return character in _BLANKS or unicodedata.category(character) in _CONTROL_CATEGORIES


def _joiner_if_needed(joiners: re.Match[str]) -> str:
    """Keep one zero-width joiner where it stands next to a letter of a script that may need it, and drop
    others.
    """
    before, after = joiners.string[: joiners.start()][-1:], joiners.string[joiners.end() :][:1]
    is_in_a_word = bool(before.strip()) and not (before + after).isascii()
    return joiners[0][0] if is_in_a_word else ""


def note_last_members(apps: StateApps, schema_editor: object) -> None:
    """Whoever dissolved a team by joining another can open its submissions again. No leaderboard changes."""
    teams = apps.get_model("challenge", "Team").objects
    events = apps.get_model("challenge", "AuditEvent").objects.filter(action="team.dissolved")
    for team, user in events.values_list("team", "actor"):
        teams.filter(pk=team).update(last_member=user)


def charge_later_members(apps: StateApps, schema_editor: object) -> None:
    """A team's submissions count against those who joined it afterwards, too."""
    submissions = apps.get_model("challenge", "Submission").objects
    link = submissions.model.borne_by.through
    pairs = submissions.filter(team__memberships__isnull=False).values_list("pk", "team__memberships__user")
    link.objects.bulk_create(
        (link(submission_id=submission, user_id=user) for submission, user in pairs),
        ignore_conflicts=True,
        batch_size=500,
    )


def summarize_results(apps: StateApps, schema_editor: object) -> None:
    """Copy out of each Result what a submission's status needs. One is in memory at a time."""
    results = apps.get_model("challenge", "SplitResult").objects
    for protocol in apps.get_model("challenge", "Protocol").objects.all():
        by_unit = any(metric.get("aggregation") == "unit-mean" for metric in protocol.metric_definitions)
        for pk in list(results.filter(evaluation__protocol=protocol).values_list("pk", flat=True)):
            try:
                result = json.loads(results.values_list("document", flat=True).get(pk=pk))
                problems = result["problems"]
                sizes = Counter(
                    (frozenset(case["groups"].items()), case["weight"], case["unit"] if by_unit else "")
                    for case in result["cases"]
                )
            except (ValueError, LookupError, TypeError):
                # A damaged Result must not stop the upgrade, nor pass for one without cases.
                results.filter(pk=pk).update(case_classes="")  # `medalist verify` reports it.
                continue
            classes = [(dict(groups), weight, unit, size) for (groups, weight, unit), size in sizes.items()]
            results.filter(pk=pk).update(problems=problems, case_classes=json.dumps(classes))


def clean_submissions(apps: StateApps, schema_editor: object) -> None:
    """Remove direction overrides and other invisible characters from what participants have typed."""
    submissions = apps.get_model("challenge", "Submission").objects
    for stored in list(submissions.values("pk", "filename", "paper_url", "code_url", "description")):
        cleaned = _cleaned_details({name: text for name, text in stored.items() if name != "pk"})
        cleaned["filename"] = cleaned["filename"] or "upload"
        if any(stored[name] != text for name, text in cleaned.items()):
            submissions.filter(pk=stored["pk"]).update(**cleaned)
    entries = apps.get_model("challenge", "BoardEntry").objects
    for phase, team, method in list(submissions.order_by("method").values_list("phase", "team", "method").distinct()):
        if (name := clean_line(method)) == method:
            continue
        # Two methods must not become one, since that would change a leaderboard that ranks methods.
        own, stem, number = submissions.filter(phase=phase, team=team), name[:90], 1
        while own.filter(method=name).exists():
            number += 1
            name = f"{stem} ({number})".strip()
        own.filter(method=method).update(method=name)
        entries.filter(protocol__phase=phase, team=team, method=method).update(method=name)


def clean_other_texts(apps: StateApps, schema_editor: object) -> None:
    for model, field, clean in (
        ("Registration", "message", clean_paragraphs),
        ("Notice", "title", clean_line),
        ("Invitation", "email", clean_line),
        ("Upload", "details", _cleaned_details),
        ("Snapshot", "names", _cleaned_snapshot_names),
    ):
        rows = apps.get_model("challenge", model).objects
        for pk, value in list(rows.values_list("pk", field)):
            if clean(value) != value:
                rows.filter(pk=pk).update(**{field: clean(value)})


def _cleaned_details(details: dict[str, str]) -> dict[str, str]:
    return {
        name: clean_paragraphs(text) if name == "description" else clean_line(text)
        for name, text in details.items()
    }


def _cleaned_snapshot_names(names: dict[str, Any]) -> dict[str, Any]:
    """The names are kept apart from a snapshot's document, whose digest stays the same."""
    return names | {"methods": {id_: clean_line(method) for id_, method in names["methods"].items()}}


class Migration(migrations.Migration):
    dependencies = [("challenge", "0005_last_member_and_result_summary")]

    operations = [
        migrations.RunPython(step, migrations.RunPython.noop)
        for step in (
            note_last_members,
            charge_later_members,
            summarize_results,
            clean_submissions,
            clean_other_texts,
        )
    ]
