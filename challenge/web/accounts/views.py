"""One's own account, and the first admin's."""

from allauth.account.adapter import get_adapter
from allauth.account.decorators import reauthentication_required
from allauth.account.forms import SignupForm
from django.contrib import messages
from django.contrib.auth import logout
from django.contrib.auth.decorators import login_required
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from challenge.domain.participants import accounts, second_factor
from challenge.models import User
from challenge.web.accounts.forms import ConfirmIdentityForm
from challenge.web.common.forms import TokenForm
from challenge.web.common.repeated_forms import mark_applied
from challenge.web.common.requests import handled, signed_in


@never_cache
@login_required
def account(request: HttpRequest) -> HttpResponse:
    user, form, token = signed_in(request), TokenForm(request.POST or None), None
    if form.is_valid():
        accounts.add_token(user, name=form.cleaned_data["name"], token=(token := accounts.new_token()))
        mark_applied(request)
        form = TokenForm()
    context = {
        "form": form,
        "token": token,
        "tokens": user.tokens.order_by("pk"),
        "memberships": user.memberships.select_related("challenge", "team"),
        "has_totp": second_factor.totp_id(user) is not None,
    }
    return render(request, "accounts/account.html", context)


@require_POST
@login_required
def revoke_token(request: HttpRequest, token: int) -> HttpResponse:
    signed_in(request).tokens.filter(pk=token).delete()
    messages.success(request, "The token is revoked.")
    return redirect("account")


@require_POST
@login_required
def mail_preference(request: HttpRequest) -> HttpResponse:
    User.objects.filter(pk=signed_in(request).pk).update(wants_mail="wants_mail" in request.POST)
    messages.success(request, "Saved.")
    return redirect("account")


def _has_only_openid(request: HttpRequest) -> bool:
    user = signed_in(request)
    return not user.has_usable_password() and second_factor.totp_id(user) is None


@login_required
@reauthentication_required(enabled=_has_only_openid)  # type: ignore[untyped-decorator]
def delete_account(request: HttpRequest) -> HttpResponse:
    user = signed_in(request)
    sent = request.POST if request.method == "POST" else None
    form = ConfirmIdentityForm(sent, user=user)
    if handled(request, form, lambda _: accounts.delete(user, by=user)):
        logout(request)
        messages.success(request, "Your account is deleted.")
        return redirect("home")
    return render(request, "accounts/delete_account.html", {"form": form})


@never_cache
def setup(request: HttpRequest, code: str) -> HttpResponse:
    accounts.require_open_setup(code)
    form = SignupForm(request.POST or None)
    if form.is_valid():
        with transaction.atomic():
            user = form.save(request)
            accounts.make_first_admin(user, code=code)
        get_adapter().login(request, user)
        return redirect("admin:index")
    return render(request, "accounts/first_admin.html", {"form": form})
