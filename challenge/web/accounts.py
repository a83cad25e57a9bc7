"""One's own account, and the first admin's."""

from allauth.account.forms import SignupForm
from django.contrib import messages
from django.contrib.auth import login
from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from challenge.domain import accounts
from challenge.domain.refusals import NotFound
from challenge.web.forms import TokenForm
from challenge.web.requests import signed_in


@never_cache
@login_required
def account(request: HttpRequest) -> HttpResponse:
    user, form, token = signed_in(request), TokenForm(request.POST or None), None
    if form.is_valid():
        accounts.add_token(user, name=form.cleaned_data["name"], token=(token := accounts.new_token()))
        form = TokenForm()
    context = {
        "form": form,
        "token": token,
        "tokens": user.tokens.order_by("pk"),
        "memberships": user.memberships.select_related("challenge", "team"),
    }
    return render(request, "account.html", context)


@require_POST
@login_required
def revoke_token(request: HttpRequest, token: int) -> HttpResponse:
    signed_in(request).tokens.filter(pk=token).delete()
    messages.success(request, "The token is revoked.")
    return redirect("account")


@never_cache
def setup(request: HttpRequest, code: str) -> HttpResponse:
    if not accounts.opens_setup(code):
        raise NotFound("used-link", "This link has been used, or is more than a day old.")
    form = SignupForm(request.POST or None)
    if form.is_valid():
        user = form.save(request)
        accounts.make_admin(user)
        login(request, user)
        return redirect("admin:index")
    return render(request, "setup.html", {"form": form})
