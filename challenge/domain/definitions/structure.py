"""Make a challenge's own fields, pages, tasks and phases match its imported definition."""

import copy
from collections.abc import Mapping

from django.utils import timezone

from challenge.domain.blueprints import (
    ChallengeBlueprint,
    InvalidBlueprint,
    Location,
    PageBlueprint,
    PhaseBlueprint,
    TaskBlueprint,
)
from challenge.domain.challenges import checklist, setup
from challenge.domain.common import disclosures, locks
from challenge.domain.common.disclosures import Disclosure
from challenge.domain.definitions import front_page, paperwork, phase_attachments, phase_scoring, plans
from challenge.domain.definitions.edit_session import EditSession, differing_fields
from challenge.domain.leaderboards import ranking_schemes
from challenge.models import Challenge, Page, Phase, Task
from evaluation import wording


def update_challenge(
    session: EditSession, challenge: Challenge, blueprint: ChallengeBlueprint, *, organizer: str | None
) -> Challenge:
    """Change whatever differs between a challenge and its imported definition, and return the saved
    challenge.

    An unsaved challenge is created. Raise InvalidBlueprint with every change that the site refuses.
    """
    stored_apart = {"pages", "tasks", *front_page.KEYS, *paperwork.KEYS}
    values = blueprint.model_dump(exclude=stored_apart, exclude_none=True)
    disclosed = []
    if challenge.pk:
        locks.require_challenge_lock(challenge)
        session.plan.start = plans.state_of(challenge)
        del values["published"]
        disclosed = disclosures.caused_by_forum(challenge, blueprint.forum)
        session.plan.disclosures += disclosed
    confirmed = [disclosure.code for disclosure in disclosed]
    if saved := session.save(challenge, values, f"challenge {blueprint.slug}", (), confirmed=confirmed):
        challenge = saved
        if organizer and not challenge.organizers.filter(username__iexact=organizer).exists():
            setup.add_organizer(challenge, organizer, by=session.by)
            session.record("add", f"organizer {organizer}")
        _update_pages(session, challenge, blueprint.pages)
        _update_tasks(session, challenge, blueprint.tasks)
        front_page.update(session, challenge, blueprint)
        paperwork.update(session, challenge, blueprint)
    if session.problems:
        raise InvalidBlueprint(session.problems)
    _note_next_steps(session.plan, challenge)
    return challenge


def _update_pages(session: EditSession, challenge: Challenge, blueprints: list[PageBlueprint]) -> None:
    slugs = [planned.slug for planned in blueprints]
    existing = session.delete_others(challenge.pages.all(), slugs, "page ", ("pages",))
    for index, planned in enumerate(blueprints):
        page = existing.get(planned.slug) or Page(challenge=challenge)
        session.save(page, planned.model_dump(), f"page {planned.slug}", ("pages", index))
    session.reorder({page.slug: page for page in challenge.pages.all()}, list(existing), slugs, "pages")


def _update_tasks(session: EditSession, challenge: Challenge, blueprints: list[TaskBlueprint]) -> None:
    slugs = [planned.slug for planned in blueprints]
    existing = session.delete_others(challenge.tasks.all(), slugs, "task ", ("tasks",))
    for index, planned in enumerate(blueprints):
        task = existing.get(planned.slug) or Task(challenge=challenge)
        values = planned.model_dump(exclude={"phases"})
        if saved := session.save(task, values, f"task {planned.slug}", ("tasks", index)):
            _update_phases(session, saved, planned.phases, ("tasks", index, "phases"))
    order = [task.slug for task in challenge.tasks.all()]
    if order != slugs:
        session.plan.notes.append(
            "An import cannot reorder tasks. They keep the order in which they were made: "
            f"{wording.listing(order)}."
        )


def _update_phases(
    session: EditSession, task: Task, blueprints: list[PhaseBlueprint], place: Location
) -> None:
    slugs = [planned.slug for planned in blueprints]
    existing = session.delete_others(task.phases.all(), slugs, f"phase {task.slug}/", place)
    for index, planned in enumerate(blueprints):
        _update_phase(session, task, existing.get(planned.slug), planned, (*place, index))


def _update_phase(
    session: EditSession, task: Task, old: Phase | None, planned: PhaseBlueprint, place: Location
) -> None:
    name = f"phase {task.slug}/{planned.slug}"
    values = planned.model_dump(exclude={"truth", "settings", "algorithm", "attachments"})
    values["takes_algorithms"] = planned.algorithm is not None
    if planned.opens_at is None:
        del values["opens_at"]
    if old and (old.revealed_at or not differing_fields(old, {"reveal_at": planned.reveal_at})):
        del values["reveal_at"]
    elif planned.reveal_at and planned.reveal_at <= timezone.now():
        # Such a date is left over from an earlier year, and would publish the private scores at once.
        del values["reveal_at"]
        session.note(
            name,
            "the phase's reveal_at has passed, and is ignored. Give a later date, or reveal the final "
            "results by hand.",
        )

    changed = differing_fields(old, values) if old else {}
    for caution in plans.cautions(old, changed) if old else plans.stale_dates(planned):
        session.note(name, caution)
    confirmed = _add_disclosures(session, old, changed, name) if old else []
    phase = session.save(old or Phase(task=task), values, name, place, confirmed=confirmed)
    if phase is None:
        return
    with session.catching_refusal(name, (*place, "truth" if planned.truth else "settings")):
        # Ground truth that was refused for not fitting the ranking scheme may fit a changed one.
        retry_refused = bool(ranking_schemes.SETTINGS & set(changed))
        phase_scoring.update(session, phase, planned, name, retry_refused=retry_refused)
    phase_attachments.update(session, phase, planned.attachments, name, (*place, "attachments"))


def _add_disclosures(session: EditSession, old: Phase, changed: Mapping[str, object], name: str) -> list[str]:
    """Add a warning to an import's preview for each hidden thing, such as private scores, that it would show
    to teams.

    Return the warnings' codes, which must be passed as confirmation when the phase is saved.
    """
    new = copy.copy(old)
    vars(new).update(changed)
    codes = []
    for disclosure in disclosures.caused_by_change(old, new):
        text = f"In {name}: {disclosure.text}"
        session.plan.disclosures.append(Disclosure(f"{old.pk}-{disclosure.code}", text))
        codes.append(disclosure.code)
    return codes


def _note_next_steps(plan: plans.Plan, challenge: Challenge) -> None:
    if plan.creates and not challenge.published:
        plan.notes.append(
            "The challenge starts as a draft. Publish it on its overview page, once nothing is missing."
        )
    elif challenge.published and plan.changes:
        for item in checklist.of(challenge):
            if item.blocks:
                plan.notes.append(f"The challenge is published, but will be incomplete: {item.text}")
    if plan.needs_reason:
        plan.notes.append(
            "This import re-scores submissions. Leaderboards keep their old scores until you switch to the "
            "new ones, on the phase's Ground truth page."
        )
