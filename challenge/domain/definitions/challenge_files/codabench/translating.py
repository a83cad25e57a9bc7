"""Turn a bundle into a challenge's definition, and list what is not carried over."""

import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from anyascii import anyascii
from django.utils import timezone
from django.utils.text import slugify
from pydantic import ValidationError

from challenge.domain.blueprints import MAX_PICTURES, AttachmentBlueprint, ChallengeBlueprint
from challenge.domain.definitions.challenge_files import reading
from challenge.domain.definitions.challenge_files.codabench import columns, competition
from challenge.domain.definitions.challenge_files.codabench.competition import (
    Competition,
    Phase,
    Section,
    Task,
)
from challenge.domain.definitions.challenge_files.codabench.data import BundleData
from challenge.domain.definitions.challenge_files.codabench.texts import Texts
from challenge.domain.definitions.challenge_files.document import YamlDocument
from challenge.domain.definitions.challenge_files.sources import ChallengeSource
from challenge.domain.definitions.paths import normalize_path
from evaluation import wording
from evaluation.algorithms.settings import CODE_PROFILE
from evaluation.sandbox.python_environment import PACKAGES

_KIND = "program"
_DEFAULT_SECONDS = 600  # Codabench's own.
_MAX_SECONDS = 86_400
_Fields = dict[str, object]


@dataclass(frozen=True)
class Translation:
    blueprint: ChallengeBlueprint
    document: YamlDocument
    notes: list[str]  # For the preview: warnings, and what is not carried over.


def translate(source: ChallengeSource, *, slug: str | None = None) -> Translation:
    """Read a bundle, or refuse it with every problem that it has.

    The challenge's slug is the bundle's key `slug`, else the argument, else one made from the title.
    Afterwards, `source.contents` describes each file that the definition names.
    """
    document = YamlDocument(source.yaml_name, source.yaml())
    bundle = competition.read(document)
    translator = _Translator(source, bundle, document)
    fields = translator.challenge() | {"slug": bundle.slug or slug or _slugs([bundle.title], "challenge")[0]}
    document.require_no_problem()
    try:
        blueprint = ChallengeBlueprint.model_validate(fields)
    except ValidationError as error:
        reading.report_validation_errors(document, (), error)
        raise document.refusal() from None
    left_out = dict.fromkeys([*_without_counterpart(bundle), *translator.left_out])
    notes = [
        *_past_dates(bundle),
        *_readable_references(bundle),
        *(f"Not carried over: {each}" for each in left_out),
    ]
    return Translation(blueprint, document, notes)


class _Translator:
    """Builds the fields of a challenge's definition. Problems are added to the document."""

    def __init__(self, source: ChallengeSource, bundle: Competition, document: YamlDocument) -> None:
        self.left_out: list[str] = []
        self._bundle, self._document = bundle, document
        self._data = BundleData(source, bundle, self.left_out)
        self._texts = Texts(self._data, self.left_out)
        self._columns = columns.translate(bundle, document, self.left_out)
        self._tasks = {task.index: task for task in bundle.tasks}

    def challenge(self) -> _Fields:
        bundle = self._bundle
        fields: _Fields = {
            "title": bundle.title,
            "summary": textwrap.shorten(bundle.description, 300, placeholder="…"),
            "description": bundle.description,
            "admission": "open" if bundle.registration_auto_approve else "approval",
            "contact_email": bundle.contact_email or None,
            "pages": list(self._pages()),
            "tasks": list(self._our_tasks()),
        }
        with reading.reporting_errors(self._document, ("terms",)):
            fields["rules"] = self._texts.read(bundle.terms) if bundle.terms else ""
        if bundle.image and self._texts.add_picture(bundle.image):
            fields["banner"] = bundle.image
        if bundle.reward.strip():
            fields["prizes"] = [{"name": "Reward", "award": textwrap.shorten(bundle.reward, 200)}]
        return fields | {"pictures": self._texts.pictures[:MAX_PICTURES] or None}

    def _pages(self) -> Iterator[_Fields]:
        pages = self._bundle.pages
        for number, slug in enumerate(_slugs([page.title for page in pages], "page")):
            with reading.reporting_errors(self._document, ("pages", number, "file")):
                text = self._texts.read(pages[number].file)
                yield {"slug": slug, "title": pages[number].title, "text": text}

    def _our_tasks(self) -> Iterator[_Fields]:
        """Make one task of all phases' first tasks, another of their second tasks, and so on.

        On Codabench a phase has tasks. Here a task has phases.
        """
        phases = sorted(self._bundle.phases, key=lambda phase: phase.index)
        slugs = _slugs([phase.name for phase in phases], "phase")
        count = max(len(phase.tasks) for phase in phases)
        for place in range(count):
            parts = [
                (slug, phase, self._tasks[phase.tasks[place]])
                for slug, phase in zip(slugs, phases, strict=True)
                if place < len(phase.tasks)
            ]
            texts = (
                "\n\n".join([f"### {phase.name}", *filter(None, [phase.description, task.description])])
                for _, phase, task in parts
                if phase.description or task.description
            )
            yield {
                "slug": "main" if count == 1 else f"task-{place + 1}",
                "title": "Main task" if count == 1 else parts[0][2].name or f"Task {place + 1}",
                "kind": _KIND,
                "description": "\n\n".join(texts),
                "phases": [self._phase(*part) for part in parts],
            }

    def _phase(self, slug: str, phase: Phase, task: Task) -> _Fields:
        seconds = min(phase.execution_time_limit or _DEFAULT_SECONDS, _MAX_SECONDS)
        if seconds < (phase.execution_time_limit or 0):
            self.left_out.append(f"the execution_time_limit of {phase.name}. It becomes {seconds:,} s.")
        fields: _Fields = {
            "slug": slug,
            "title": phase.name,
            "opens_at": phase.start,
            "closes_at": phase.end,
            # On Codabench, 0 means no limit.
            "daily_quota": phase.max_submissions_per_day or None,
            "total_quota": phase.max_submissions or None,
            "primary_metric": self._columns.keys[0],
            "tie_breaks": self._columns.tie_breaks,
            "private": bool(phase.hide_output),
            "board_hidden": self._columns.is_hidden,
            "settings": {
                "metrics": self._columns.keys,
                "lower_is_better": self._columns.lower_is_better,
                "labels": self._columns.titles,
                "time_limit_seconds": seconds,
            },
            "attachments": list(self._downloads(phase)),
        }
        with reading.reporting_errors(self._document, ("tasks", self._bundle.tasks.index(task))):
            fields["truth"] = self._data.ground_truth(task)
            if task.ingestion_program:
                inputs = self._data.inputs(task)
                fields["algorithm"] = {
                    "profile": CODE_PROFILE,
                    "inputs": inputs,
                    "limits": {"seconds": seconds},
                }
        return fields

    def _downloads(self, phase: Phase) -> Iterator[AttachmentBlueprint]:
        for key, title in (("starting_kit", "Starting kit"), ("public_data", "Public data")):
            if path := getattr(phase, key):
                with reading.reporting_errors(
                    self._document, ("phases", self._bundle.phases.index(phase), key)
                ):
                    yield from self._data.download(path, title)


def _slugs(titles: Sequence[str], fallback: str) -> list[str]:
    """Make a different slug of each title."""
    slugs: list[str] = []
    for title in titles:
        slug = stem = slugify(anyascii(title))[:45].strip("-") or fallback
        number = 1
        while slug in slugs:
            number += 1
            slug = f"{stem}-{number}"
        slugs.append(slug)
    return slugs


def _past_dates(bundle: Competition) -> Iterator[str]:
    for phase in bundle.phases:
        if phase.end and phase.end <= timezone.now():
            yield (
                f"{phase.name} ended on {phase.end:%Y-%m-%d at %H:%M} UTC. To take submissions, change its "
                "`end` in competition.yaml, or its deadline in the phase's settings after the import."
            )


def _readable_references(bundle: Competition) -> Iterator[str]:
    for task in bundle.tasks:
        paths = {normalize_path(task.reference_data), normalize_path(task.input_data)}
        if task.ingestion_program and task.reference_data and len(paths) == 1:
            yield (
                f"{task.reference_data} is both input data and reference data, so submitted code reads all "
                "of it. Make sure that it holds no answers."
            )


def _without_counterpart(bundle: Competition) -> Iterator[str]:
    """Name what the bundle asks for that a challenge here does not have."""
    yield (
        f"docker_image {bundle.docker_image}. Programs and submitted code run in this site's Python 3, with "
        f"{wording.listing(PACKAGES.values())}. Test each phase with an example submission."
    )
    if bundle.solutions:
        yield "solutions. Upload one as a test or a baseline, on its phase's page."
    used = {index for phase in bundle.phases for index in phase.tasks}
    for task in bundle.tasks:
        if task.index not in used:
            yield f"the task {task.name or task.index}, which no phase has."
        elif task.input_data and not task.ingestion_program:
            yield f"input_data {task.input_data}. Without an ingestion program, the task takes result files."
    for phase in bundle.phases:
        if len(phase.tasks) > 1:
            yield f"one submission to all tasks of {phase.name}. Each has its own uploads and leaderboard."
    sections: dict[str, Sequence[Section]] = {
        "the competition": [bundle],
        "pages": bundle.pages,
        "tasks": bundle.tasks,
        "phases": bundle.phases,
        "the leaderboard": bundle.leaderboards[:1],
        "columns": bundle.leaderboards[0].columns,
    }
    for name, parts in sections.items():
        if keys := dict.fromkeys(key[:60] for part in parts for key in part.other_keys()):
            yield f"these keys of {name}: {wording.listing(keys, 50)}."
