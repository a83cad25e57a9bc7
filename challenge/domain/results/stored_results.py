"""Write the sections of a Result to the database, and read them back."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from uuid import UUID

import numpy as np
from django.db.models import Q
from pydantic_core import from_json

from challenge.domain.results import sections
from challenge.domain.results.sections import Catalog
from challenge.models import Protocol, ResultSection, SplitResult
from evaluation.contract import Result
from evaluation.ranking.case_values import CaseValues

_SECTIONS_PER_INSERT = 250
_SECTIONS_PER_QUERY = 25
_DOCUMENTS_PER_QUERY = 20  # Each may have several megabytes.
_RESULTS_PER_QUERY = 100  # Their scores are a tenth of the size of their documents, or less.


def store_sections(result: SplitResult, divided: Mapping[str, bytes]) -> None:
    """Store what `sections.divide` made of a Result's document, in the transaction that stores the Result."""
    rows = [ResultSection(result=result, name=name, content=content) for name, content in divided.items()]
    ResultSection.objects.bulk_create(rows, batch_size=_SECTIONS_PER_INSERT)


class StoredResult:
    """A stored Result, whose sections are read when they are needed.

    A Result that has no sections, such as one that the upgrade found damaged, is read from its document.
    """

    def __init__(self, result_id: int) -> None:
        self._id = result_id
        self._from_document: dict[str, bytes] = {}

    def outline(self) -> Result:
        """Return the Result without its cases."""
        return Result.model_validate_json(self.content(sections.OUTLINE))

    @cached_property
    def catalog(self) -> Catalog:
        return Catalog.from_json(self.content(sections.CATALOG))

    def content(self, name: str) -> bytes:
        [content] = self.contents([name])
        return content

    def contents(self, names: Sequence[str]) -> Iterator[bytes]:
        """Yield the content of each named section in order, loading a few at a time."""
        for start in range(0, len(names), _SECTIONS_PER_QUERY):
            batch = names[start : start + _SECTIONS_PER_QUERY]
            found = self._compressed(batch)
            yield from (sections.inflate(found[name]) for name in batch)

    def _compressed(self, names: Sequence[str]) -> Mapping[str, bytes | memoryview]:
        if not self._from_document:
            stored = ResultSection.objects.filter(result=self._id, name__in=names)
            found = dict(stored.values_list("name", "content"))
            if len(found) == len(names):
                return found
            self._from_document = sections.divide(_document(self._id))
        return self._from_document


def documents(protocol: Protocol, split: str, submission_ids: Sequence[UUID]) -> Iterator[str]:
    """Yield the whole Result, as JSON, of each given submission in order, loading a few at a time."""
    results = SplitResult.objects.filter(evaluation__protocol=protocol, split=split)
    for start in range(0, len(submission_ids), _DOCUMENTS_PER_QUERY):
        batch = submission_ids[start : start + _DOCUMENTS_PER_QUERY]
        stored = results.filter(evaluation__submission__in=batch)
        by_submission = dict(stored.values_list("evaluation__submission", "document"))
        yield from (by_submission[submission_id] for submission_id in batch)


def case_values(protocol: Protocol, split: str, submission_ids: Sequence[UUID]) -> Iterator[CaseValues]:
    """Yield the per-case scores of each given submission in order, loading a few at a time."""
    results = SplitResult.objects.filter(evaluation__protocol=protocol, split=split)
    for start in range(0, len(submission_ids), _RESULTS_PER_QUERY):
        batch = submission_ids[start : start + _RESULTS_PER_QUERY]
        ids = dict(
            results.filter(evaluation__submission__in=batch).values_list("evaluation__submission", "pk")
        )
        wanted = Q(name__in=[sections.OUTLINE, sections.CATALOG, sections.LAYOUT])
        stored = ResultSection.objects.filter(
            wanted | Q(name__startswith=sections.SCORES), result__in=ids.values()
        )
        by_result: dict[int, dict[str, bytes | memoryview]] = defaultdict(dict)
        for result_id, name, content in stored.values_list("result", "name", "content"):
            by_result[result_id][name] = content
        for submission_id in batch:
            if found := by_result[ids[submission_id]]:
                yield _case_values_in(found)
            else:
                yield CaseValues.from_json(_document(ids[submission_id]))


def _case_values_in(found: Mapping[str, bytes | memoryview]) -> CaseValues:
    catalog = Catalog.from_json(sections.inflate(found[sections.CATALOG]))
    count = sum(name.startswith(sections.SCORES) for name in found)
    columns = (sections.inflate(found[sections.name_of(sections.SCORES, number)]) for number in range(count))
    return CaseValues(
        overall=from_json(sections.inflate(found[sections.OUTLINE])),
        layout=sections.inflate(found[sections.LAYOUT]),
        keys=catalog.score_keys,
        values=np.frombuffer(b"".join(columns), sections.FLOAT).reshape(len(catalog.scores), catalog.count),
    )


def _document(result_id: int) -> str:
    return SplitResult.objects.values_list("document", flat=True).get(pk=result_id)
