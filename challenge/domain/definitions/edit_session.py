"""Make the edits that a challenge's definition asks for, and list them together with any that are refused."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from typing import TypeVar

from django.db import transaction
from django.db.models import Model, QuerySet

from challenge.domain.blueprints import (
    MARKDOWN_FIELDS,
    BlueprintProblem,
    FileContent,
    Location,
    normalize_markdown,
)
from challenge.domain.challenges import setup
from challenge.domain.common import files
from challenge.domain.definitions import plans
from challenge.domain.definitions.plans import Plan, PlannedChange
from challenge.domain.errors import Refused
from challenge.domain.protocols.verifier_settings import SettingsChecker
from challenge.models import Page, Phase, StoredFile, Task, User
from evaluation import wording

SluggedPart = TypeVar("SluggedPart", Page, Task, Phase)


class EditSession:
    """Makes the database edits for one import of a challenge.yaml, and collects the changes made and the
    errors.

    An edit that is refused is added to `problems` and the import goes on, so that all errors are reported at
    once. In the methods, `name` is a label for messages, such as "phase liver/test", and `place` is the path
    of keys in challenge.yaml.
    """

    def __init__(
        self, contents: Mapping[str, FileContent], checker: SettingsChecker, *, by: User | None, reason: str
    ) -> None:
        self.contents = contents
        self.checker = checker
        self.by = by
        self.reason = reason
        self.plan = Plan()
        self.problems: list[BlueprintProblem] = []

    def record(self, verb: plans.Verb, subject: str, details: Sequence[str] = ()) -> None:
        """Record a change that the import has just made, for the list of changes that the organizer sees."""
        self.plan.changes.append(PlannedChange(verb, subject, list(details)))

    def note(self, name: str, text: str) -> None:
        """Add a warning about a page, task or phase to the import's list of changes."""
        self.plan.notes.append(f"In {name}: {text}")

    @contextmanager
    def catching_refusal(self, name: str, place: Location) -> Iterator[None]:
        """Run one edit of a challenge's import in a savepoint.

        If it is refused, undo it, record the error, and carry on.
        """
        try:
            with transaction.atomic():
                yield
        except Refused as refusal:
            self.problems.append(BlueprintProblem(place, f"{name[0].upper()}{name[1:]}: {refusal.message}"))

    def save(
        self,
        part: setup.Part,
        values: Mapping[str, object],
        name: str,
        place: Location,
        confirmed: Collection[str] = (),
    ) -> setup.Part | None:
        """Create or change a challenge, page, task or phase, and return it. Return None if it was refused."""
        is_new = part.pk is None
        changed: Mapping[str, object] = values if is_new else differing_fields(part, values)
        if not changed:
            return part
        before = {field: getattr(part, field) for field in changed}
        if len(changed) == 1:
            place = (*place, *changed)
        with self.catching_refusal(name, place):
            saved = setup.save(part, changed, by=self.by, confirmed=confirmed)
            if is_new:
                self.record("add", name, plans.outline(changed))
            else:
                self.record("change", name, plans.differences(before, changed))
            return saved
        return None

    def delete_others(
        self, parts: QuerySet[SluggedPart], slugs: Sequence[str], prefix: str, place: Location
    ) -> dict[str, SluggedPart]:
        """Delete the pages, tasks or phases that an imported challenge.yaml no longer lists, and return the
        rest by slug.
        """
        for part in parts.exclude(slug__in=slugs):
            with self.catching_refusal(f"{prefix}{part.slug} is missing here", place):
                setup.delete(part, by=self.by)
                details: list[str] = []
                if not isinstance(part, Page):
                    details.append("with any ground truth, attachments, grants, tests and baselines")
                self.record("delete", f"{prefix}{part.slug}", details)
        return {part.slug: part for part in parts.filter(slug__in=slugs)}

    def reorder(
        self, rows: Mapping[str, Model], old_order: list[str], new_order: list[str], name: str
    ) -> None:
        """Put pages or attachments into a new order.

        They are listed by id and nothing refers to them, so a row moves to the end by being created again.
        """
        last_id = 0
        for row in (rows[key] for key in new_order if key in rows):
            if row.pk < last_id:
                row.delete()
                row.save(force_insert=True)
            last_id = row.pk
        if old_order != [key for key in new_order if key in old_order]:
            self.record("change", f"order of the {name}", [wording.listing(new_order)])

    def content(self, path: str) -> FileContent:
        """Return the name, digest and size of the file at a path that the challenge's definition names."""
        if path not in self.contents:
            raise Refused(
                "no-file",
                f"The challenge's definition names the file {path}, but that file was not included.",
            )
        return self.contents[path]

    def use_file(self, path: str) -> files.StoredContent:
        """Return the stored file for a path that the challenge's definition names, and note that the import
        needs it.
        """
        content = self.content(path)
        stored = StoredFile.objects.filter(pk=content.sha256).first()
        if stored is None:  # The file was not stored, because the site had an equal one at the preview.
            raise Refused(
                "no-file",
                f"{path} no longer matches the site's copy, which has changed since you previewed this "
                "import. Import again.",
            )
        self.plan.uses.add(path)
        return files.StoredContent(stored, content.name)

    def describe_file(self, path: str) -> str:
        return f"{path}, {wording.size(self.content(path).size)}"


def differing_fields(part: Model, values: Mapping[str, object]) -> dict[str, object]:
    """Return the imported field values that differ from a model instance's, ignoring microseconds and
    Markdown whitespace.
    """

    def is_same(field: str, value: object) -> bool:
        stored = getattr(part, field)
        if isinstance(stored, datetime):  # An export gives whole seconds.
            return value in (stored, stored.replace(microsecond=0))
        if field in MARKDOWN_FIELDS:
            stored = normalize_markdown(stored)
        return bool(value == stored)

    return {field: value for field, value in values.items() if not is_same(field, value)}
