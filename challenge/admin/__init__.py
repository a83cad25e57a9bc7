"""The site's admin panel.

It makes changes by the same rules as the rest of the site (`challenge.domain`). It cannot edit scores, stored
versions of the ground truth, or the audit log.
"""

from allauth.account.decorators import secure_admin_login
from django.contrib import admin

from challenge.admin import challenges, records, site_settings, snapshots, users

__all__ = ["challenges", "records", "site_settings", "snapshots", "users"]

admin.site.login = secure_admin_login(admin.site.login)  # type: ignore[method-assign]
