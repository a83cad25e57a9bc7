"""Give the demo's challenges a banner, and imaginary organizers, sponsors and prizes."""

from django.core.files.base import ContentFile

from challenge.demo import amos, banners, medvqa, screening, viewers
from challenge.domain.challenges import front_page_lists, pictures, setup
from challenge.models import Challenge, Person, Prize, Sponsor, User

_BANNERS = {
    amos.SLUG: banners.segmentation,
    medvqa.SLUG: banners.synthesis,
    screening.SLUG: banners.screening,
    viewers.SLUG: banners.viewer,
}
_PEOPLE = (
    {"name": "Example chair", "role": "Chair", "affiliation": "An imaginary university"},
    {"name": "Example clinician", "role": "Clinical lead", "affiliation": "An imaginary hospital"},
)
_PRIZES = (
    {"name": "First place", "award": "€2,000", "details": "Like all of this demo's prizes, it is imaginary."},
    {"name": "Second place", "award": "€1,000"},
    {"name": "Third place", "award": "A talk"},
)
_CITATION = """@misc{{{slug},
  title = {{{title}}},
  note  = {{An example challenge on generated data}},
  year  = {{{year}}}
}}"""


def decorate(challenge: Challenge, *, by: User) -> None:
    """Fill in the front page of a demo challenge that has just been created."""
    banner = pictures.store(ContentFile(_BANNERS[challenge.slug](), "banner.jpg"))
    pictures.set_banner(challenge, pictures.add(challenge, banner, by=by), by=by)
    for values in _PEOPLE:
        front_page_lists.save(Person(challenge=challenge), values, by=by)
    if challenge.slug in (amos.SLUG, screening.SLUG):
        for values in _PRIZES:
            front_page_lists.save(Prize(challenge=challenge), values, by=by)
        front_page_lists.save(Sponsor(challenge=challenge), {"name": "An imaginary foundation"}, by=by)
    citation = _CITATION.format(slug=challenge.slug, title=challenge.title, year=challenge.created_at.year)
    setup.save(challenge, {"citation": citation}, by=by)
