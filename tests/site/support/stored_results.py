"""Change stored Results behind the site's back."""

from challenge.domain.results import sections, stored_results
from challenge.models import SplitResult


def replace_document(result, document):
    """Make it look as if scoring had stored this JSON, apart from its digest."""
    SplitResult.objects.filter(pk=result.pk).update(document=document)
    result.sections.all().delete()
    stored_results.store_sections(result, sections.divide(document))
