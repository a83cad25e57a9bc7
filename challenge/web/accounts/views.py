"""The pages for a user's own account and API tokens, and for creating a new site's first admin."""

from allauth.account.adapter import get_adapter
from allauth.account.decorators import reauthentication_required
from django.contrib import messages
from django.contrib.auth import logout
from django.contrib.auth.decorators import login_required
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache

from challenge.domain.common.rate_limits import Rate
from challenge.domain.participants import accounts, second_factor
from challenge.http.limits import rate_limit
from challenge.models import User
from challenge.web.accounts.forms import ConfirmIdentityForm, TokenForm
from challenge.web.accounts.sign_in_forms import SignupForm
from challenge.web.common.actions import action, refusal_as_error_of
from challenge.web.common.repeated_forms import mark_applied
from challenge.web.common.requests import current_user


@never_cache
@login_required
def account_page(request: HttpRequest) -> HttpResponse:
    """Show the user's account page. Posting its form creates an API token, which is shown only once."""
    user = current_user(request)
    form = TokenForm(request.POST or None)
    token = None
    if form.is_valid():
        token = accounts.new_token()
        accounts.add_token(user, name=form.cleaned_data["name"], token=token)
        mark_applied(request)
        form = TokenForm()
    context = {
        "form": form,
        "token": token,
        "tokens": user.tokens.order_by("pk"),
        "has_totp": second_factor.totp_id(user) is not None,
    }
    return render(request, "accounts/account.html", context)


@action
@login_required
def revoke_token(request: HttpRequest, token: int) -> HttpResponse:
    current_user(request).tokens.filter(pk=token).delete()
    messages.success(request, "The API token was revoked.")
    return redirect("account")


@action
@login_required
def save_mail_preference(request: HttpRequest) -> HttpResponse:
    User.objects.filter(pk=current_user(request).pk).update(wants_mail="wants_mail" in request.POST)
    messages.success(request, "Saved.")
    return redirect("account")


def _has_only_openid(request: HttpRequest) -> bool:
    user = current_user(request)
    return not user.has_usable_password() and second_factor.totp_id(user) is None


@login_required
@reauthentication_required(enabled=_has_only_openid)  # type: ignore[untyped-decorator]
@rate_limit(Rate.ACCOUNTS)
def delete_account(request: HttpRequest) -> HttpResponse:
    user = current_user(request)
    form = ConfirmIdentityForm(request.POST if request.method == "POST" else None, user=user)
    if form.is_valid():
        with refusal_as_error_of(form):
            accounts.delete(user, by=user)
            logout(request)
            messages.success(request, "Your account is deleted.")
            return redirect("home")
    return render(request, "accounts/delete_account.html", {"form": form})


@never_cache
@rate_limit(Rate.ACCOUNTS)
def create_first_admin(request: HttpRequest, code: str) -> HttpResponse:
    """Sign up a new site's first admin, through the one-time link that the server printed."""
    accounts.require_open_setup(code)
    form = SignupForm(request.POST or None)
    if form.is_valid():
        with transaction.atomic():
            user = form.save(request)
            accounts.make_first_admin(user, code=code)
        get_adapter().login(request, user)
        return redirect("admin:index")
    return render(request, "accounts/first_admin.html", {"form": form})
