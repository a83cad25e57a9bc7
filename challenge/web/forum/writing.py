"""The forms with which people write in a forum, follow it, and accept an answer."""

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_http_methods

from challenge.domain.access import lookups
from challenge.domain.common.rate_limits import Rate
from challenge.domain.forum import following, limits, posting, reading
from challenge.http.limits import Body, rate_limit, size_limit
from challenge.models import Reply, Topic
from challenge.web.common.actions import action
from challenge.web.common.requests import current_user
from challenge.web.forum.forms import AnnouncementForm, TextForm, TopicForm, render_form
from challenge.web.forum.lookups import access_to, post_in
from challenge.web.markdown import fields as markdown_fields
from challenge.web.markdown import posts


@require_http_methods(["GET", "HEAD", "POST"])
@login_required
@size_limit(Body.LONG_TEXT)
def new_topic(request: HttpRequest, challenge: str) -> HttpResponse:
    access = access_to(request, challenge)
    form = TopicForm(request.POST if request.method == "POST" else None)
    if not form.is_bound:
        access.require_writer()
    if form.is_valid():
        with form.showing_refusal():
            topic = posting.start_topic(access.challenge, **form.cleaned_data, by=current_user(request))
            return redirect(topic)
    return render_form(request, access.challenge, "forum/new_topic.html", form, {})


@action
@login_required
@size_limit(Body.LONG_TEXT)
def add_reply(request: HttpRequest, challenge: str, topic: int) -> HttpResponse:
    access = access_to(request, challenge)
    found = reading.topic(access, topic)
    form = TextForm(request.POST)
    if form.is_valid():
        with form.showing_refusal():
            return redirect(posting.reply(found, **form.cleaned_data, by=current_user(request)))
    return render_form(request, access.challenge, "forum/reply.html", form, {"topic": found})


@require_http_methods(["GET", "HEAD", "POST"])
@login_required
@size_limit(Body.LONG_TEXT)
def edit(request: HttpRequest, challenge: str, topic: int, reply: int | None = None) -> HttpResponse:
    access = access_to(request, challenge)
    post = post_in(access, topic, reply)
    form = _edit_form(request, post)
    if not form.is_bound:
        posting.require_may_edit(access, post)
    if form.is_valid():
        with form.showing_refusal():
            posting.edit(post, **form.cleaned_data, by=current_user(request))
            if isinstance(form, AnnouncementForm):
                markdown_fields.warn_of_problems(request, form, access.challenge)
            return redirect(post)
    context = {"post": post, "is_announcement": isinstance(form, AnnouncementForm)}
    return render_form(request, access.challenge, "forum/edit.html", form, context)


@action
@login_required
def mark_answer(request: HttpRequest, challenge: str, topic: int, reply: int, accepted: bool) -> HttpResponse:
    access = access_to(request, challenge)
    found = reading.reply(access, reading.topic(access, topic), reply)
    posting.mark_answer(found, accepted=accepted, by=current_user(request))
    return redirect(found)


@action
@login_required
def follow(request: HttpRequest, challenge: str, follows: bool, topic: int | None = None) -> HttpResponse:
    """Start or stop following a topic, or the whole forum if the URL names no topic."""
    access = access_to(request, challenge)
    found = None if topic is None else reading.topic(access, topic)
    following.choose(current_user(request), access.challenge, found, follows=follows)
    what = "this topic" if found else "this forum"
    messages.success(request, f"You now follow {what}." if follows else f"You no longer follow {what}.")
    return redirect(found) if found else redirect("forum", access.challenge.slug)


@action
@login_required
@rate_limit(Rate.FORUM_PREVIEWS)
def preview(request: HttpRequest, challenge: str) -> JsonResponse:
    """Render a post or a private message for markdown-editor.js, without saving it."""
    lookups.challenge(request.user, challenge)
    text = request.POST.get("text", "")
    rendered = posts.render(limits.clean_text(text) if text.strip() else "")
    return JsonResponse({"html": rendered.html, "problems": rendered.problems})


def _edit_form(request: HttpRequest, post: Topic | Reply) -> TextForm:
    data = request.POST if request.method == "POST" else None
    if isinstance(post, Reply):
        return TextForm(data, initial={"text": post.text})
    form_class = AnnouncementForm if post.is_announcement else TopicForm
    return form_class(data, initial={"title": post.title, "text": post.text})
