"""Users, and the site's own settings. Every change is audited."""

from typing import Any

import allauth.account.admin  # noqa: F401  It registers EmailAddress, which is taken out below.
from allauth.account.models import EmailAddress
from django.contrib import admin
from django.contrib.auth.admin import UserAdmin as DjangoUserAdmin
from django.contrib.auth.models import Group
from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpRequest
from django.shortcuts import render

from challenge.domain import accounts, audit
from challenge.models import SiteSettings, User
from challenge.web.requests import signed_in

admin.site.unregister([EmailAddress, Group])


class Audited(admin.ModelAdmin[Any]):
    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        obj.save()
        names = [name for name in form.changed_data if "password" not in name]
        audit.record(
            signed_in(request),
            f"{obj._meta.model_name}.{'changed' if change else 'created'}",
            obj,
            before={name: form.initial.get(name) for name in names if change},
            after={name: form.cleaned_data[name] for name in names},
        )


@admin.register(User)
class UserAdmin(Audited, DjangoUserAdmin[User]):
    list_display = ["username", "email", "is_active", "may_create_challenges", "is_superuser"]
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
    actions = ["verify_address", "delete_accounts"]

    def log_change(self, request: HttpRequest, obj: User, message: Any) -> Any:
        if request.path.endswith("/password/"):  # That form saves by itself.
            audit.record(signed_in(request), "user.password-set", obj)
        return super().log_change(request, obj, message)

    @admin.action(description="Mark the mail address as verified")
    @transaction.atomic
    def verify_address(self, request: HttpRequest, users: QuerySet[User]) -> None:
        for user in users.exclude(email=""):
            accounts.vouch_for_address(user, by=signed_in(request))

    @admin.action(description="Delete the accounts, keeping their runs")
    def delete_accounts(self, request: HttpRequest, users: QuerySet[User]) -> Any:
        if "confirmed" not in request.POST:
            context = self.admin_site.each_context(request) | {
                "title": "Delete these accounts?",
                "users": users,
            }
            return render(request, "admin/delete_accounts.html", context)
        for user in users:
            accounts.delete(user, by=signed_in(request))
        return None


@admin.register(SiteSettings)
class SiteSettingsAdmin(Audited):
    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> Any:
        SiteSettings.objects.get_or_create(pk=1)
        return super().changelist_view(request, extra_context)
