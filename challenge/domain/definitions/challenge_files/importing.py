"""Read a challenge's files, and preview what importing them would change."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from django.core.files import File

from challenge.domain.blueprints import InvalidBlueprint
from challenge.domain.common import files, slugs
from challenge.domain.definitions import applying
from challenge.domain.definitions.applying import Proposal
from challenge.domain.definitions.challenge_files import reading
from challenge.domain.definitions.challenge_files.codabench import translating
from challenge.domain.definitions.challenge_files.document import InvalidChallengeFiles, YamlDocument
from challenge.domain.definitions.challenge_files.sources import CODABENCH_YAML, ChallengeSource, open_source
from challenge.domain.definitions.plans import Plan
from challenge.models import Challenge, User
from evaluation.intake import IntakeError


@dataclass(frozen=True)
class PreparedImport:
    """An import of a challenge that waits for approval: its files have been read, and the changes it would
    make are listed.
    """

    proposal: Proposal
    plan: Plan
    source: ChallengeSource

    def store(self) -> None:
        """Store the files that an approved import needs.

        This is slow, so do it before the transaction that applies the import.
        """
        for path in self.plan.uses:
            with self.source.local[path].open("rb") as stream:
                stored = files.store(File(stream))
            if stored.sha256 != self.proposal.contents[path].sha256:
                raise InvalidChallengeFiles(
                    [f"{path} has changed since you previewed this import. Import again."]
                )


@contextmanager
def prepare(
    path: Path,
    *,
    by: User | None,
    sent_as: str | None = None,
    into: Challenge | None = None,
    as_new: bool = False,
    organizer: str | None = None,
) -> Iterator[PreparedImport]:
    """Read a challenge's files and preview their import, changing nothing. Refuse with every problem found.

    `into` requires the files to be for that challenge, and `as_new` requires a new one. With neither, the
    slug in challenge.yaml decides whether a challenge is changed or created. A Codabench bundle is
    translated first.
    """
    try:
        with open_source(path, sent_as=sent_as) as source:
            notes: list[str] = []
            if is_bundle := source.yaml_name == CODABENCH_YAML:
                translation = translating.translate(source, slug=into.slug if into else None)
                blueprint, document, notes = translation.blueprint, translation.document, translation.notes
            else:
                blueprint, document = reading.read(source)
            if into and into.slug != blueprint.slug:
                fix = (
                    f"To import it into the challenge {into.slug}, write `slug: {into.slug}` in "
                    f"{source.yaml_name}. Otherwise import it as a new challenge."
                )
                raise document.refusal_at(("slug",), f"this file is for {blueprint.slug}. {fix}")
            if as_new and slugs.find(Challenge.objects.all(), blueprint.slug):
                how = f" with a line `slug: NAME` in {CODABENCH_YAML}" if is_bundle else ""
                fix = (
                    f"Choose another slug{how}, or update the existing challenge by importing this file "
                    "under its Manage tab."
                )
                raise document.refusal_at(("slug",), f"the slug {blueprint.slug} is taken. {fix}")
            if by and not Challenge.objects.filter(slug=blueprint.slug).exists():
                organizer = by.username
            proposal = Proposal(blueprint, source.contents, organizer)
            plan = _preview(proposal, document, by)
            plan.notes[:0] = notes
            yield PreparedImport(proposal, plan, source)
    except IntakeError as error:
        raise InvalidChallengeFiles([error.message]) from None


def _preview(proposal: Proposal, document: YamlDocument, by: User | None) -> Plan:
    try:
        return applying.preview(proposal, by=by)
    except InvalidBlueprint as error:
        for problem in error.problems:
            document.add_problem(problem.place, problem.message)
        raise document.refusal() from None
