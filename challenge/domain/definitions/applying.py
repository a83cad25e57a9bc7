"""Makes a challenge what its blueprint says, wholly or not at all.

A preview is the same work, rolled back, so it meets every rule that the real thing will.
"""

import copy
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import PurePosixPath
from typing import Any

from django.db import transaction
from django.utils import timezone

from challenge.domain.access import permissions, visibility
from challenge.domain.blueprints import (
    MARKDOWN_FIELDS,
    AttachmentBlueprint,
    BlueprintProblem,
    ChallengeBlueprint,
    FileContent,
    InvalidBlueprint,
    Location,
    PhaseBlueprint,
    TaskBlueprint,
    normalize_markdown,
    portable_name,
)
from challenge.domain.challenges import checklist, setup
from challenge.domain.common import audit, disclosures, files, locks
from challenge.domain.common.disclosures import Disclosure
from challenge.domain.definitions import plans
from challenge.domain.definitions.challenge_files.sources import inside
from challenge.domain.definitions.plans import Change, Plan
from challenge.domain.errors import Conflict, Refused
from challenge.domain.leaderboards import ranking_schemes
from challenge.domain.protocols import ground_truth_uploads, rescoring, scoring_inputs
from challenge.domain.protocols.verifier_settings import SettingsChecker
from challenge.domain.submissions import attachments
from challenge.models import (
    Attachment,
    Challenge,
    Page,
    Phase,
    SiteSettings,
    StoredFile,
    Task,
    TruthUpload,
    User,
)
from evaluation import wording


@dataclass(frozen=True)
class Proposal:
    blueprint: ChallengeBlueprint
    contents: dict[str, FileContent]  # By the paths that the blueprint names.
    organizer: str | None = None  # The username of someone to add.


@transaction.atomic
def create(
    blueprint: ChallengeBlueprint, *, organizer: User, contents: Mapping[str, FileContent] | None = None
) -> Challenge:
    """Create the challenge with all its parts, or nothing. Any `contents` must be in the storage."""
    proposal = Proposal(blueprint, dict(contents or {}), organizer.username)
    return _Walk(proposal, organizer, reason="").run(Challenge())


@transaction.atomic
def preview(proposal: Proposal, *, by: User | None) -> Plan:
    """Raises Faulty with all that the site would refuse. No `by` is the site's operator, who may do all."""
    stand_ins = [StoredFile(sha256=each.sha256, size=each.size) for each in proposal.contents.values()]
    walk, challenge = _Walk(proposal, by, reason="A preview."), _lock(proposal.blueprint.slug, by)
    _keep_from_cleaning(proposal)
    StoredFile.objects.bulk_create(stand_ins, ignore_conflicts=True)
    walk.run(challenge)
    transaction.set_rollback(True)
    return walk.plan


@transaction.atomic
def apply(proposal: Proposal, approved: Plan, *, by: User | None, reason: str = "") -> Plan:
    """Do exactly what was approved, or nothing if it is done already. Store what the plan uses first.

    To approve a plan is to confirm its disclosures.
    """
    if approved.needs_reason and not reason.strip():
        raise Refused("no-reason", "This import re-scores runs. Give the reason: teams are told.")
    walk = _Walk(proposal, by, reason=reason)
    try:
        challenge = _lock(proposal.blueprint.slug, by)
        _keep_from_cleaning(proposal)
        challenge = walk.run(challenge)
    except InvalidBlueprint as error:
        raise _stale(f" {error.message}") from None
    if walk.plan.changes:
        shows_more = not {*walk.plan.disclosures} <= {*approved.disclosures}
        if shows_more or (walk.plan.start, walk.plan.changes) != (approved.start, approved.changes):
            raise _stale()
        audit.record(by, "challenge.imported", challenge, reason=reason)
    return walk.plan


def _keep_from_cleaning(proposal: Proposal) -> None:
    """As `files.store` does: wait for a cleaning that is removing one of its files, and hold off others."""
    digests = [each.sha256 for each in proposal.contents.values()]
    StoredFile.objects.filter(pk__in=digests).exclude(unwanted_since=None).update(unwanted_since=None)


def _stale(why: str = "") -> Conflict:
    return Conflict(
        "stale", f"The site has changed since the preview, so nothing was done.{why} Import again."
    )


def _lock(slug: str, by: User | None) -> Challenge:
    """The challenge as it is now, or an unsaved one, if `by` may change it."""
    found = Challenge.objects.select_for_update(no_key=True).filter(slug=slug)
    if not found.exists():  # With no row to lock, two imports of a new challenge take turns on this one.
        SiteSettings.objects.select_for_update().get_or_create(pk=1)
    challenge = found.first()
    if challenge is None:
        if by is not None:
            permissions.require_creator(by)
        return Challenge()
    if by is not None and not visibility.organizes(by, challenge):
        raise InvalidBlueprint(
            [
                BlueprintProblem(
                    ("slug",), f"The slug {slug} is taken by someone else's challenge. Choose another."
                )
            ]
        )
    locks.lock_challenge(challenge)
    return challenge


def _check_settings_in_advance(blueprint: ChallengeBlueprint) -> SettingsChecker:
    """Ask the verifiers about all the settings that an import compares, before it locks any phase."""
    checker = SettingsChecker()
    for task in blueprint.tasks:
        checker.check(task.kind, {})
        for planned in task.phases:
            checker.check(task.kind, checker.check(task.kind, planned.settings).with_defaults)
    for phase in Phase.objects.filter(task__challenge__slug=blueprint.slug).select_related(
        "task", "protocol"
    ):
        versions = (
            scoring_inputs.present(phase),
            scoring_inputs.upcoming(phase),
            scoring_inputs.last_uploaded(phase),
        )
        for version in filter(None, versions):
            for spelling in version.spellings:
                checker.check(version.kind, spelling)
    return checker


class _Walk:
    """Goes through the blueprint, changing what differs, and gathers the changes and the refusals."""

    def __init__(self, proposal: Proposal, by: User | None, *, reason: str) -> None:
        self.plan = Plan()
        self._proposal, self._by, self._reason = proposal, by, reason
        self._faults: list[BlueprintProblem] = []
        self._checker = _check_settings_in_advance(proposal.blueprint)

    def run(self, challenge: Challenge) -> Challenge:
        wanted = self._proposal.blueprint
        values = wanted.model_dump(exclude={"pages", "tasks"})
        if challenge.pk:
            self.plan.start = plans.state_of(challenge)
            del values["published"]
        if saved := self._save(challenge, values, f"challenge {wanted.slug}", ()):
            challenge = saved
            self._organizer(challenge)
            self._pages(challenge)
            self._tasks(challenge)
        if self._faults:
            raise InvalidBlueprint(self._faults)
        self._note_what_is_missing(challenge)
        return challenge

    def _organizer(self, challenge: Challenge) -> None:
        name = self._proposal.organizer
        if name and not challenge.organizers.filter(username__iexact=name).exists():
            setup.add_organizer(challenge, name, by=self._by)
            self._record("add", f"organizer {name}")

    def _pages(self, challenge: Challenge) -> None:
        wanted = self._proposal.blueprint.pages
        slugs = [page.slug for page in wanted]
        kept = self._prune(challenge.pages.all(), slugs, "page ", ("pages",))
        for index, planned in enumerate(wanted):
            page = kept.get(planned.slug) or Page(challenge=challenge)
            self._save(page, planned.model_dump(), f"page {planned.slug}", ("pages", index))
        self._arrange({page.slug: page for page in challenge.pages.all()}, list(kept), slugs, "pages")

    def _tasks(self, challenge: Challenge) -> None:
        wanted = self._proposal.blueprint.tasks
        slugs = [task.slug for task in wanted]
        kept = self._prune(challenge.tasks.all(), slugs, "task ", ("tasks",))
        for index, planned in enumerate(wanted):
            task, values = kept.get(planned.slug), planned.model_dump(exclude={"phases"})
            place = ("tasks", index)
            if task := self._save(task or Task(challenge=challenge), values, f"task {planned.slug}", place):
                self._phases(task, planned, (*place, "phases"))
        if (order := [task.slug for task in challenge.tasks.all()]) != slugs:
            self.plan.notes.append(f"Tasks keep the order in which they were made: {wording.listing(order)}.")

    def _phases(self, task: Task, wanted: TaskBlueprint, place: Location) -> None:
        kept = self._prune(
            task.phases.all(), [each.slug for each in wanted.phases], f"phase {task.slug}/", place
        )
        for index, planned in enumerate(wanted.phases):
            old, name, here = kept.get(planned.slug), f"phase {task.slug}/{planned.slug}", (*place, index)
            values = planned.model_dump(exclude={"truth", "settings", "attachments"})
            if planned.opens_at is None:
                del values["opens_at"]
            self._ignore_past_reveal(old, values, name)
            changed = _differing(old, values) if old else {}
            cautions = plans.cautions(old, changed) if old else plans.stale_dates(planned)
            self.plan.notes += [f"In {name}: {words}" for words in cautions]
            confirmed = self._disclose(old, changed, name) if old else []
            if phase := self._save(old or Phase(task=task), values, name, here, confirmed=confirmed):
                with self._trying(name, (*here, "truth" if planned.truth else "settings")):
                    self._basis(phase, planned, name, retry=bool(ranking_schemes.FIELDS & set(changed)))
                self._attachments(phase, planned.attachments, name, (*here, "attachments"))

    def _ignore_past_reveal(self, old: Phase | None, values: dict[str, Any], name: str) -> None:
        """A file's date that has passed is left from an earlier year, and would publish private scores."""
        date = values["reveal_at"]
        if old and (old.revealed_at or not _differing(old, {"reveal_at": date})):
            del values["reveal_at"]
        elif date and date <= timezone.now():
            del values["reveal_at"]
            words = "its reveal_at has passed, and is ignored. Give a later date, or reveal it by hand."
            self.plan.notes.append(f"In {name}: {words}")

    def _disclose(self, old: Phase, changed: Mapping[str, Any], name: str) -> list[str]:
        """Put into the plan what the change would show, and return the codes that confirm it."""
        after = copy.copy(old)
        vars(after).update(changed)
        found = disclosures.caused_by_change(old, after)
        self.plan.disclosures += [Disclosure(f"{old.pk}-{d.code}", f"In {name}: {d.text}") for d in found]
        return [each.code for each in found]

    def _basis(self, phase: Phase, planned: PhaseBlueprint, name: str, *, retry: bool) -> None:
        checked = self._checker.check(phase.task.kind, planned.settings)
        checked.require_valid()
        truth = self._content(planned.truth) if planned.truth else None
        settings = checked.with_defaults
        present, coming = scoring_inputs.present(phase), scoring_inputs.upcoming(phase)
        if coming and coming.matches(truth, settings, self._checker):
            return
        if (phase.protocol or truth is None) and present.matches(truth, settings, self._checker):
            if rescoring.is_changing(phase):
                self.plan.notes.append(f"In {name}: a change of its truth or settings goes on.")
            return
        failed = scoring_inputs.failed_attempt(phase, truth, settings, self._checker)
        if failed and failed.status == failed.Status.REFUSED and not retry:
            problems = " ".join(problem["message"] for problem in failed.problems[:3])
            self.plan.notes.append(f"In {name}: this truth and settings were refused. {problems}")
        elif truth or present.file:
            self._upload(
                phase, None if present.has_ground_truth(truth) else planned.truth, settings, present, name
            )
        else:
            audit.save_changes(self._by, "phase.changed", phase, {"first_settings": settings})
            self._record("change", f"settings of {name}", self._differences(present, settings))

    def _upload(
        self,
        phase: Phase,
        path: str | None,
        settings: dict[str, Any],
        present: scoring_inputs.ScoringInputs,
        name: str,
    ) -> None:
        content = self._stored(path) if path else None
        if plans.truth_was_set_on_the_site(phase):
            self.plan.notes.append(f"In {name}: this replaces truth or settings that were set on the site.")
        if phase.protocol and not ground_truth_uploads.has_team_submissions(phase):
            words = "if this drops cases or changes splits, it waits for you to switch on the Truth page."
            self.plan.notes.append(f"In {name}: {words}")
        ground_truth_uploads.upload_ground_truth(
            phase=phase,
            by=self._by,
            content=content,
            settings=settings,
            reason=self._reason,
            checker=self._checker,
        )
        details = [f"truth: {self._words(path)}"] if path else []
        verb: plans.Verb = "re-score" if ground_truth_uploads.has_team_submissions(phase) else "validate"
        self._record(verb, name, details + self._differences(present, settings))

    def _differences(self, present: scoring_inputs.ScoringInputs, settings: dict[str, Any]) -> list[str]:
        return plans.differences(self._checker.check(present.kind, present.settings).with_defaults, settings)

    def _attachments(
        self, phase: Phase, wanted: Sequence[AttachmentBlueprint], name: str, place: Location
    ) -> None:
        titles, kept = [each.title for each in wanted], {each.title: each for each in phase.attachments.all()}
        for title in [title for title in kept if title not in titles]:
            attachments.remove(kept.pop(title), by=self._by)
            self._record("delete", f"attachment “{title}” of {name}")
        for index, planned in enumerate(wanted):
            old, subject = kept.get(planned.title), f"attachment “{planned.title}” of {name}"
            if old is None or not self._is_attached(old, planned):
                with self._trying(subject, (*place, index)):
                    self._attach(phase, planned, old, subject)
        rows = {each.title: each for each in phase.attachments.all()}
        self._arrange(rows, list(kept), titles, f"attachments of {name}")

    def _is_attached(self, old: Attachment, planned: AttachmentBlueprint) -> bool:
        if not planned.file:
            return old.url == planned.url
        content = self._content(planned.file)
        return (old.file_id, portable_name(old.filename)) == (content.sha256, portable_name(content.name))

    def _attach(
        self, phase: Phase, planned: AttachmentBlueprint, old: Attachment | None, subject: str
    ) -> None:
        if old:
            attachments.remove(old, by=self._by)
        content = self._stored(planned.file) if planned.file else None
        attachments.add(phase, title=planned.title, by=self._by, url=planned.url or "", content=content)
        detail = f"file: {self._words(planned.file)}" if planned.file else f"url: {planned.url}"
        self._record("change" if old else "add", subject, [detail])
        if planned.file and self._is_truth(planned.file, phase.challenge):
            self.plan.notes.append(f"The {subject} is truth, and participants can download it once released.")

    def _is_truth(self, path: str, challenge: Challenge) -> bool:
        sha256, file = self._content(path).sha256, PurePosixPath(inside(path))
        truths = {name: each for name, each in self._proposal.contents.items() if each.digest}
        return (
            any(each.sha256 == sha256 or file.is_relative_to(inside(name)) for name, each in truths.items())
            or TruthUpload.objects.filter(phase__task__challenge=challenge, file=sha256).exists()
        )

    def _save(
        self,
        part: setup.Part,
        values: dict[str, Any],
        name: str,
        place: Location,
        confirmed: Sequence[str] = (),
    ) -> setup.Part | None:
        """None if it was refused."""
        new = part.pk is None
        changed: dict[str, Any] = values if new else _differing(part, values)
        if not changed:
            return part
        before = {field: getattr(part, field) for field in changed}
        with self._trying(name, (*place, *changed) if len(changed) == 1 else place):
            saved = setup.save(part, changed, by=self._by, confirmed=confirmed)
            details = plans.outline(changed) if new else plans.differences(before, changed)
            self._record("add" if new else "change", name, details)
            return saved
        return None

    def _prune(self, parts: Any, slugs: Sequence[str], prefix: str, place: Location) -> dict[str, Any]:
        """Delete the parts that the blueprint lacks. Returns the others by slug."""
        for part in parts.exclude(slug__in=slugs):
            with self._trying(f"{prefix}{part.slug} is missing here", place):
                setup.delete(part, by=self._by)
                lost = (
                    []
                    if isinstance(part, Page)
                    else ["with any truth, attachments, grants, tests and baselines"]
                )
                self._record("delete", f"{prefix}{part.slug}", lost)
        return {part.slug: part for part in parts.filter(slug__in=slugs)}

    def _arrange(self, rows: Mapping[str, Any], before: list[str], wanted: list[str], name: str) -> None:
        """Rows are listed by id, and nothing refers to these, so one moves to the end by being made anew."""
        last = 0
        for row in (rows[key] for key in wanted if key in rows):
            if row.pk < last:
                row.delete()
                row.save(force_insert=True)
            last = row.pk
        if before != [key for key in wanted if key in before]:
            self._record("change", f"order of the {name}", [wording.listing(wanted)])

    def _note_what_is_missing(self, challenge: Challenge) -> None:
        if self.plan.creates and not challenge.published:
            self.plan.notes.append(
                "It starts as a draft. Publish it on its overview, once nothing is missing."
            )
        elif challenge.published and self.plan.changes:
            missing = (item.text for item in checklist.of(challenge) if item.blocks)
            self.plan.notes += [
                f"The challenge is published, but then incomplete: {text}" for text in missing
            ]
        if self.plan.needs_reason:
            self.plan.notes.append(
                "A re-score changes no board until you switch to it, on the phase's Truth page."
            )

    def _content(self, path: str) -> FileContent:
        if path not in self._proposal.contents:
            raise Refused("no-file", f"{path} was not given.")
        return self._proposal.contents[path]

    def _stored(self, path: str) -> files.StoredContent:
        content = self._content(path)
        stored = StoredFile.objects.filter(pk=content.sha256).first()
        if stored is None:  # The preview had no need of it.
            raise Refused("no-file", f"{path} now differs from the site's.")
        self.plan.uses.add(path)
        return files.StoredContent(stored, content.name)

    def _words(self, path: str) -> str:
        return f"{path}, {wording.size(self._content(path).size)}"

    def _record(self, verb: plans.Verb, subject: str, details: Sequence[str] = ()) -> None:
        self.plan.changes.append(Change(verb, subject, list(details)))

    @contextmanager
    def _trying(self, name: str, place: Location) -> Iterator[None]:
        """A refusal is noted and the walk goes on, so that all are reported at once."""
        try:
            with transaction.atomic():
                yield
        except Refused as refusal:
            self._faults.append(BlueprintProblem(place, f"{name[0].upper()}{name[1:]}: {refusal.message}"))


def _differing(part: Any, values: Mapping[str, Any]) -> dict[str, Any]:
    def same(field: str, value: Any) -> bool:
        stored = getattr(part, field)
        if isinstance(stored, datetime):  # An export gives whole seconds.
            return value in (stored, stored.replace(microsecond=0))
        return bool(value == (normalize_markdown(stored) if field in MARKDOWN_FIELDS else stored))

    return {field: value for field, value in values.items() if not same(field, value)}
