"""The page that copies a challenge as a new one."""

from datetime import datetime, timedelta

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect, render
from django.utils import timezone

from challenge.domain.access import permissions
from challenge.domain.definitions import copying
from challenge.models import Challenge, Phase
from challenge.models.challenges import plausible_year
from challenge.web.common.actions import refusal_as_error_of
from challenge.web.common.requests import current_user
from challenge.web.manage.access import for_organizers
from challenge.web.manage.forms import OrganizerModelForm
from evaluation import wording

_YEAR = timedelta(weeks=52)  # A deadline then keeps its day of the week.


class CopyForm(OrganizerModelForm):
    """The form for copying a challenge.

    It asks for the new phases' dates, once for all phases with the same title and dates.
    """

    with_truth = forms.BooleanField(
        required=False,
        label="Copy the ground truth too",
        help_text="Do not copy the ground truth if teams have seen it or their scores on it, because "
        "they would have an advantage in the new challenge.",
    )

    class Meta:
        model = Challenge
        fields = ["title", "slug"]

    def __init__(self, data: QueryDict | None, source: Challenge) -> None:
        super().__init__(data, initial={"title": source.title})
        self._groups = copying.groups(source)
        for group in self._groups:
            first = group[0]
            tasks = wording.listing((phase.task.title for phase in group), most=3)
            shift = _shift_into_future(self._groups[0][0].opens_at)
            self.fields[f"opens_{first.pk}"] = forms.DateTimeField(
                label=f"{first.title} opens at",
                help_text=f"In {tasks}.",
                initial=first.opens_at + shift,
                validators=[plausible_year],
            )
            self.fields[f"closes_{first.pk}"] = forms.DateTimeField(
                label=f"{first.title} closes at",
                help_text="Leave this empty for no deadline.",
                initial=first.closes_at and first.closes_at + shift,
                required=False,
                validators=[plausible_year],
            )
        self.fields["with_truth"] = self.fields.pop("with_truth")  # Move it to the end of the form.
        self.show_times_in_readers_zone()

    def clean(self) -> None:
        super().clean()
        for group in self._groups:
            opens, closes = self._dates(group[0])
            if closes and closes <= timezone.now():
                self.add_error(f"closes_{group[0].pk}", "This deadline has passed. Give a later one.")
            elif opens and closes and closes <= opens:
                self.add_error(f"closes_{group[0].pk}", "A phase must close after it opens.")

    def windows(self) -> dict[int, copying.Window]:
        """Return the opening and closing times from a valid form, by the id of the phase that is copied."""
        windows: dict[int, copying.Window] = {}
        for group in self._groups:
            opens_at, closes_at = self._dates(group[0])
            assert opens_at is not None
            windows |= {phase.pk: copying.Window(opens_at, closes_at) for phase in group}
        return windows

    def _dates(self, phase: Phase) -> tuple[datetime | None, datetime | None]:
        return self.cleaned_data.get(f"opens_{phase.pk}"), self.cleaned_data.get(f"closes_{phase.pk}")


@for_organizers
def copy_page(request: HttpRequest, challenge: Challenge) -> HttpResponse:
    permissions.require_creator(request.user)
    form = CopyForm(request.POST or None, challenge)
    if form.is_valid():
        data = form.cleaned_data
        with refusal_as_error_of(form):
            copying.copy(
                challenge,
                slug=data["slug"],
                title=data["title"],
                windows=form.windows(),
                with_truth=data["with_truth"],
                by=current_user(request),
            )
            messages.success(
                request,
                f"The challenge was copied, and this is the new draft. {challenge.title} itself is "
                "unchanged.",
            )
            return redirect("manage", data["slug"])
    return render(request, "manage/challenges/copy.html", {"challenge": challenge, "form": form})


def _shift_into_future(first_opening: datetime) -> timedelta:
    """Return the fewest whole years, at least one, that move a copied challenge's start into the future."""
    return _YEAR * max(1, (timezone.now() - first_opening) // _YEAR + 1)
