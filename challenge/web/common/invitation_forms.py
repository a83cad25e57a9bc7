"""Send and list invitations, on a team's page and on the organizers' People page."""

from django import forms
from django.contrib import messages
from django.db.models import QuerySet
from django.http import HttpRequest

from challenge.domain.participants import invitations
from challenge.models import Challenge, Invitation, Team
from challenge.web.common.requests import current_user


class InvitationForm(forms.Form):
    who = forms.CharField(max_length=254, label="Username or email address")


def send(request: HttpRequest, form: InvitationForm, challenge: Challenge, team: Team | None = None) -> None:
    """Send the invitation that a valid form asks for, and tell the sender how it will arrive."""
    who = form.cleaned_data["who"]
    invitation = invitations.invite(challenge=challenge, who=who, by=current_user(request), team=team)
    if invitation:
        messages.info(request, invitations.how_it_arrives(invitation))
    else:
        messages.info(request, f"{who} is already invited, so nothing was sent.")


def with_links(request: HttpRequest, among: QuerySet[Invitation]) -> list[tuple[Invitation, str]]:
    """Return each open invitation with a link that the sender must pass on.

    The link is "" unless the site cannot email the invitation.
    """
    pairs = []
    for invitation in among.filter(withdrawn=False).select_related("user", "challenge").order_by("pk"):
        path = invitations.link(invitation)
        pairs.append((invitation, request.build_absolute_uri(path) if path else ""))
    return pairs
