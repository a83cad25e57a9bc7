"""Link the cases of a submission's result to the image browser."""

from urllib.parse import urlencode

from django.urls import reverse

from challenge.domain.access.visibility import SubmissionView
from challenge.domain.submissions.images import browsing
from challenge.models import User


def by_case(reader: User, view: SubmissionView) -> dict[str, str]:
    """Return the image browser's URL for each case that the reader can browse, by the case's id."""
    cases = browsing.cases_of(reader, view)
    if not cases:
        return {}
    page = reverse("image-browser", args=[view.submission.pk])
    split = view.require_result().provenance.split
    return {case.id: f"{page}?{urlencode({'split': split, 'case': case.id})}" for case in cases}
