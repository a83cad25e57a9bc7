"""The pages for reading a forum: its list of topics, and one topic with its replies."""

from dataclasses import dataclass

from django.contrib.auth.views import redirect_to_login
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_safe

from challenge.domain.common import audiences
from challenge.domain.common.rate_limits import Rate
from challenge.domain.errors import NotFound
from challenge.domain.forum import following, reading
from challenge.domain.jobs import mail
from challenge.http.limits import rate_limit
from challenge.models import Reply, Topic, User
from challenge.web.common.requests import Context, challenge_context
from challenge.web.forum.forms import TextForm
from challenge.web.forum.lookups import access_to


@dataclass(frozen=True)
class ShownPost:
    """A topic or a reply, with what its reader may see of it and do with it."""

    post: Topic | Reply
    anchor: str
    is_readable: bool
    may_edit: bool


@require_safe
@rate_limit(Rate.FORUM_SEARCHES, when=lambda request: bool(request.GET.get("q")))
def forum_page(request: HttpRequest, challenge: str) -> HttpResponse:
    access = access_to(request, challenge)
    search = request.GET.get("q", "").strip()
    only_unanswered = access.may_read and request.GET.get("show") == "unanswered"
    topics = reading.topic_list(access, search=search, only_unanswered=only_unanswered)
    context = _shared_context(request, access, None) | {
        "page": Paginator(topics, reading.TOPICS_PER_PAGE).get_page(request.GET.get("page")),
        "search": search,
        "only_unanswered": only_unanswered,
    }
    return render(request, "forum/forum.html", context)


@require_safe
@rate_limit(Rate.FORUM_TOPICS)
def topic_page(request: HttpRequest, challenge: str, topic: int) -> HttpResponse:
    access = access_to(request, challenge)
    try:
        found = reading.topic(access, topic)
    except NotFound:
        if _must_log_in(access):
            return redirect_to_login(request.get_full_path())
        raise
    replies = reading.replies(access, found)
    page = Paginator(replies, reading.REPLIES_PER_PAGE).get_page(request.GET.get("page"))
    context = _shared_context(request, access, found) | {
        "topic": found,
        "opening": _shown(access, found),
        "page": page,
        "replies": [_shown(access, reply) for reply in page],
        "answer": replies.filter(is_answer=True).first(),
        "may_choose_answer": access.may_choose_answer(found),
        "form": TextForm(),
    }
    return render(request, "forum/topic.html", context)


@require_safe
def reply_link(request: HttpRequest, challenge: str, topic: int, reply: int) -> HttpResponse:
    """Lead to a reply, on whichever page of its topic it is."""
    access = access_to(request, challenge)
    if _must_log_in(access):
        return redirect_to_login(request.get_full_path())
    found = reading.reply(access, reading.topic(access, topic), reply)
    return redirect(f"{found.topic.get_absolute_url()}?page={reading.page_number_of(found)}#reply-{found.pk}")


def _must_log_in(access: reading.Access) -> bool:
    """Return whether a visitor may well be a participant who has followed the link in an email."""
    return access.user is None and not access.may_read


def _shown(access: reading.Access, post: Topic | Reply) -> ShownPost:
    anchor = f"reply-{post.pk}" if isinstance(post, Reply) else "opening"
    return ShownPost(post, anchor, access.sees_text_of(post), access.may_edit(post))


def _shared_context(request: HttpRequest, access: reading.Access, topic: Topic | None) -> Context:
    follows = access.may_write and audiences.includes(
        following.followers(access.challenge, topic), request.user
    )
    return challenge_context(request, access.challenge) | {
        "access": access,
        "is_public": audiences.has_public_forum(access.challenge),
        "follows": follows,
        "reach": mail.reach(User.objects.filter(pk=access.user.pk)) if follows and access.user else None,
    }
