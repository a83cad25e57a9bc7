"""The admin panel. It calls the domain, and nobody can edit a score or a protocol in it."""

from allauth.account.decorators import secure_admin_login
from django.contrib import admin
from django.contrib.auth.admin import UserAdmin

from challenge.admin import challenges, records
from challenge.models import User

__all__ = ["challenges", "records"]

admin.site.site_header = admin.site.site_title = "Medalist admin"
admin.site.login = secure_admin_login(admin.site.login)  # type: ignore[method-assign]
admin.site.register(User, UserAdmin)
