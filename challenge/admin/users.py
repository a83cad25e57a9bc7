"""The admin panel's pages for users and for the site's settings.

Every change is recorded in the audit log.
"""

import allauth.account.admin  # These three register models, which are unregistered below.
import allauth.mfa.admin
import allauth.socialaccount.admin  # noqa: F401
from allauth.account.models import EmailAddress
from allauth.mfa.models import Authenticator
from allauth.socialaccount.models import SocialAccount, SocialApp, SocialToken
from django.contrib import admin, messages
from django.contrib.admin.models import LogEntry
from django.contrib.auth.admin import UserAdmin as DjangoUserAdmin
from django.contrib.auth.models import Group
from django.db import transaction
from django.db.models import Exists, Model, OuterRef, QuerySet
from django.forms import BaseForm
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from challenge.admin import user_forms
from challenge.admin.refusals import ShowsRefusals
from challenge.domain.common import audit
from challenge.domain.participants import accounts, credentials, second_factor
from challenge.models import User
from challenge.web.common.requests import current_user

admin.site.unregister([Authenticator, EmailAddress, Group, SocialAccount, SocialApp, SocialToken])


class Audited(ShowsRefusals):
    """A model admin that records each change in the audit log, without passwords, and cannot delete."""

    def has_delete_permission(self, request: HttpRequest, obj: object = None) -> bool:
        return False

    def save_model(self, request: HttpRequest, obj: Model, form: BaseForm, change: bool) -> None:
        obj.save()
        names = [name for name in form.changed_data if "password" not in name]
        audit.record(
            current_user(request),
            f"{obj._meta.model_name}.{'changed' if change else 'created'}",
            obj,
            before={name: form.initial.get(name) for name in names if change},
            after={name: form.cleaned_data[name] for name in names},
        )


@admin.register(User)
class UserAdmin(Audited, DjangoUserAdmin[User]):
    form = user_forms.UserChangeForm
    change_password_form = user_forms.PasswordForm
    list_display = ["username", "email", "is_active", "may_create_challenges", "is_superuser", "totp"]
    list_filter = ["is_active", "may_create_challenges", "is_superuser"]
    fieldsets = [
        (
            None,
            {
                "fields": [
                    "username",
                    "password",
                    "email",
                    "is_active",
                    "may_create_challenges",
                    "is_superuser",
                ]
            },
        )
    ]
    actions = ["verify_address", "reset_second_factor", "delete_accounts"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[User]:
        has_totp = Exists(second_factor.totps().filter(user=OuterRef("pk")))
        users: QuerySet[User] = super().get_queryset(request).annotate(has_totp=has_totp)
        return users

    @admin.display(description="Second factor", boolean=True, ordering="has_totp")
    def totp(self, user: User) -> bool:
        return bool(vars(user)["has_totp"])  # `get_queryset` annotates this.

    def save_model(self, request: HttpRequest, obj: Model, form: BaseForm, change: bool) -> None:
        assert isinstance(obj, User)
        super().save_model(request, obj, form, change)
        if change and "email" in form.changed_data:
            accounts.replace_addresses(
                obj, by=current_user(request), keep_session=request.session.session_key
            )
        if change and "is_active" in form.changed_data:  # Reactivating must not bring old logins back.
            credentials.revoke_tokens(obj)
            credentials.end_sessions(obj)

    @transaction.atomic
    def user_change_password(self, request: HttpRequest, id: str, form_url: str = "") -> HttpResponse:
        return super().user_change_password(request, id, form_url)

    def log_change(self, request: HttpRequest, obj: User, message: object) -> LogEntry:
        # The password form saves the user without `save_model`.
        if request.path.endswith("/password/"):
            audit.record(current_user(request), "user.password-set", obj)
            if not obj.has_usable_password():  # The institution's login is then their only way in.
                credentials.revoke_tokens(obj)
            elif revoked := credentials.revoke_after_password_reset(obj):
                self.message_user(
                    request, f"Along with the old password, these were revoked: {' and '.join(revoked)}."
                )
        return super().log_change(request, obj, message)

    @admin.action(description="Mark the email address as verified")
    @transaction.atomic
    def verify_address(self, request: HttpRequest, users: QuerySet[User]) -> None:
        for user in users.exclude(email=""):
            accounts.mark_address_verified(user, by=current_user(request))

    @admin.action(description="Reset the second factor")
    def reset_second_factor(self, request: HttpRequest, users: QuerySet[User]) -> HttpResponse | None:
        if "confirmed" not in request.POST:
            return self._ask_to_confirm(
                request,
                users,
                "Reset two-factor authentication for these users?",
                "admin/reset_second_factor.html",
            )
        count = sum(second_factor.reset(user, by=current_user(request)) for user in users)
        self.message_user(request, f"Users whose two-factor authentication was reset: {count}.")
        return None

    @admin.action(description="Delete the accounts, keeping their submissions")
    @transaction.atomic
    def delete_accounts(self, request: HttpRequest, users: QuerySet[User]) -> HttpResponse | None:
        if users.filter(pk=current_user(request).pk).exists():
            self.message_user(
                request,
                "Nothing was deleted, because your own account is selected. Delete it on your account "
                "page, which asks you to confirm who you are.",
                messages.ERROR,
            )
            return None
        if "confirmed" not in request.POST:
            return self._ask_to_confirm(
                request, users, "Delete these accounts?", "admin/delete_accounts.html"
            )
        for user in users:
            accounts.delete(user, by=current_user(request))
        return None

    def _ask_to_confirm(
        self, request: HttpRequest, users: QuerySet[User], title: str, template: str
    ) -> HttpResponse:
        context = self.admin_site.each_context(request) | {"title": title, "users": users}
        return render(request, template, context)
