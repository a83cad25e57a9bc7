"""Send and list invitations, on a team's page and on the organizers' page of people."""

from django.contrib import messages
from django.db.models import QuerySet
from django.http import HttpRequest

from challenge.domain.participants import invitations
from challenge.models import Challenge, Invitation, Team
from challenge.web.common.forms import InvitationForm
from challenge.web.common.requests import handled, signed_in


def handle(
    request: HttpRequest, form: InvitationForm, challenge: Challenge, team: Team | None = None
) -> bool:
    """Send the invitation that the form asks for, and say how it arrives. Return False if it is refused."""

    def invite(data: dict[str, str]) -> None:
        sent = invitations.invite(challenge=challenge, who=data["who"], by=signed_in(request), team=team)
        already = f"{data['who']} is already invited, so nothing was sent."
        messages.info(request, invitations.how_it_arrives(sent) if sent else already)

    return handled(request, form, invite)


def listed(request: HttpRequest, among: QuerySet[Invitation]) -> list[tuple[Invitation, str]]:
    """Return the open invitations, each with the link to pass on where the site cannot mail it."""
    found = among.filter(withdrawn=False).select_related("user", "challenge").order_by("pk")
    paths = ((each, invitations.link(each)) for each in found)
    return [(each, request.build_absolute_uri(path) if path else "") for each, path in paths]
