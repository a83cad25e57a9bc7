"""The admin panel. It makes changes through the domain, and cannot edit scores, protocols or audit events."""

from allauth.account.decorators import secure_admin_login
from django.contrib import admin

from challenge.admin import challenges, records, snapshots, users

__all__ = ["challenges", "records", "snapshots", "users"]

admin.site.login = secure_admin_login(admin.site.login)  # type: ignore[method-assign]
