"""Link the cases of a submission's result to the image browser."""

from collections.abc import Iterator, Mapping, Sequence
from urllib.parse import urlencode

from django.urls import reverse

from challenge.domain.access.visibility import SubmissionView
from challenge.domain.submissions.images import browsing
from challenge.models import User
from evaluation.contract import CaseResult


def by_case(reader: User, view: SubmissionView) -> Mapping[str, str]:
    """Return the image browser's URL for each case that the reader can browse, by the case's id."""
    offer = browsing.offer_for(reader, view)
    if offer is None or not offer.grids:
        return {}
    result = view.require_result()
    return _Links(
        reverse("image-browser", args=[view.submission.pk]), result.provenance.split, result.cases, offer
    )


class _Links(Mapping[str, str]):
    """Makes a link when a template asks for it, because a page shows few of a large Result's cases."""

    def __init__(self, page: str, split: str, cases: Sequence[CaseResult], offer: browsing.Offer) -> None:
        self._page, self._split, self._cases, self._offer = page, split, cases, offer
        self._has_any = any(case.id in offer.grids for case in cases[:1]) or any(True for _ in self)

    def __getitem__(self, case: str) -> str:
        if case not in self._offer.grids:
            raise KeyError(case)
        return f"{self._page}?{urlencode({'split': self._split, 'case': case})}"

    def __iter__(self) -> Iterator[str]:
        return (case.id for case in self._cases if case.id in self._offer.grids)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __bool__(self) -> bool:
        return self._has_any
