"""The private messages about one submission, and the organizers' list of all such conversations."""

from collections.abc import Mapping
from uuid import UUID

from django.contrib.auth.decorators import login_required
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_safe

from challenge.domain.access import lookups
from challenge.domain.common.rate_limits import Rate
from challenge.domain.forum import private_messages
from challenge.http.limits import Body, rate_limit, size_limit
from challenge.models import Challenge, Submission
from challenge.web.common.actions import action, posted_object
from challenge.web.common.requests import current_user
from challenge.web.forum.forms import TextForm, render_form
from challenge.web.manage.access import for_organizers

_CONVERSATIONS_PER_PAGE = 50


@require_safe
@login_required
@rate_limit(Rate.FORUM_TOPICS)
def conversation_page(request: HttpRequest, submission: UUID) -> HttpResponse:
    """Show the messages about a submission. Unless the URL names a page, show the latest ones."""
    found = lookups.submission(current_user(request), submission)
    messages = private_messages.about(found, current_user(request))
    paginator = Paginator(messages, private_messages.MESSAGES_PER_PAGE)
    context = {
        "page": paginator.get_page(request.GET.get("page", paginator.num_pages)),
        "waiting": messages.filter(awaits_answer=True).last(),
    }
    return _render_page(request, found, TextForm(), context)


@action
@login_required
@size_limit(Body.LONG_TEXT)
def send(request: HttpRequest, submission: UUID) -> HttpResponse:
    found = lookups.submission(current_user(request), submission)
    private_messages.require_reader(current_user(request), found)
    form = TextForm(request.POST)
    if form.is_valid():
        with form.showing_refusal():
            message = private_messages.send(found, **form.cleaned_data, by=current_user(request))
            return redirect(f"{message.get_absolute_url()}#latest")
    return _render_page(request, found, form, {"page": None, "waiting": None})


@action
@login_required
def dismiss(request: HttpRequest, submission: UUID) -> HttpResponse:
    user = current_user(request)
    found = lookups.submission(user, submission)
    private_messages.dismiss(posted_object(request, private_messages.about(found, user)), by=user)
    return redirect("manage-messages", found.phase.challenge.slug)


@require_safe
@for_organizers
def conversations_page(request: HttpRequest, challenge: Challenge) -> HttpResponse:
    paginator = Paginator(private_messages.conversations(challenge), _CONVERSATIONS_PER_PAGE)
    context = {"challenge": challenge, "page": paginator.get_page(request.GET.get("page"))}
    return render(request, "forum/conversations.html", context)


def _render_page(
    request: HttpRequest, submission: Submission, form: TextForm, context: Mapping[str, object]
) -> HttpResponse:
    challenge = submission.phase.challenge
    return render_form(
        request, challenge, "forum/conversation.html", form, {"submission": submission, **context}
    )
