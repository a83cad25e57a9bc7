"""Tables for what a challenge's front page shows: pictures, organizers by name, sponsors and prizes."""

from django.db import models
from django.urls import reverse

from challenge.models.challenges import Challenge
from challenge.models.files import StoredFile
from challenge.models.submissions import WEB_ADDRESS


class Picture(models.Model):
    """A picture that organizers uploaded, which everyone who sees the challenge may see."""

    challenge = models.ForeignKey(Challenge, models.CASCADE, related_name="pictures")
    name = models.CharField(max_length=100)  # Markdown texts and challenge.yaml refer to it by this.
    file = models.ForeignKey(StoredFile, models.PROTECT, related_name="+")
    media_type = models.CharField(max_length=20)

    class Meta:
        ordering = ["name"]
        constraints = [models.UniqueConstraint(fields=["challenge", "name"], name="picture_name_unique")]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return self.url_under(self.challenge)

    def url_under(self, challenge: Challenge, size: str = "") -> str:
        """Return the picture's URL without a query for its challenge. `size` names a smaller version.

        The URL changes with the picture's content, so that browsers can keep their copy.
        """
        url = f"{reverse('picture', args=[challenge.slug, self.name])}?v={self.version}"
        return f"{url}&size={size}" if size else url

    @property
    def version(self) -> str:
        return self.file_id[:12]


class Listed(models.Model):
    """An item in one of the front page's lists, whose order the organizers choose."""

    position = models.PositiveIntegerField(default=0, editable=False)

    class Meta:
        abstract = True
        ordering = ["position", "pk"]


class Person(Listed):
    """Someone whom the front page names as an organizer. This needs no account, and gives no rights."""

    challenge = models.ForeignKey(Challenge, models.CASCADE, related_name="people")
    name = models.CharField(max_length=200)
    affiliation = models.CharField(max_length=300, blank=True)
    role = models.CharField(max_length=100, blank=True, help_text="For example, Chair or Clinical lead.")
    url = models.CharField(
        "link",
        max_length=2_000,
        blank=True,
        validators=[WEB_ADDRESS],
        help_text="The address of a home page or an ORCID record.",
    )
    picture = models.ForeignKey(Picture, models.SET_NULL, null=True, blank=True, related_name="+")

    def __str__(self) -> str:
        return self.name

    @property
    def caption(self) -> str:
        return ", ".join(filter(None, (self.role, self.affiliation)))

    @property
    def initials(self) -> str:
        """Return the letters that stand in for a portrait, leaving out titles such as "Dr." and ", PhD"."""
        words = [word for word in self.name.split(",")[0].split() if len(word) == 2 or word[-1] != "."]
        return "".join(word[0] for word in words[:1] + words[1:][-1:]).upper()


class Sponsor(Listed):
    """An organization that supports a challenge."""

    challenge = models.ForeignKey(Challenge, models.CASCADE, related_name="sponsors")
    name = models.CharField(max_length=200)
    url = models.CharField("link", max_length=2_000, blank=True, validators=[WEB_ADDRESS])
    picture = models.ForeignKey(Picture, models.SET_NULL, null=True, blank=True, related_name="+")

    def __str__(self) -> str:
        return self.name

    @property
    def caption(self) -> str:
        return self.url


class Prize(Listed):
    """Something that a challenge's teams can win."""

    challenge = models.ForeignKey(Challenge, models.CASCADE, related_name="prizes")
    name = models.CharField(max_length=200, help_text="For example, First place.")
    award = models.CharField(max_length=200, help_text="What the winner gets, such as €2,000 or a talk.")
    details = models.CharField(max_length=500, blank=True, help_text="Any conditions, in a sentence or two.")

    def __str__(self) -> str:
        return self.name

    @property
    def caption(self) -> str:
        return self.award
