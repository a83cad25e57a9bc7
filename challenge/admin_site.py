from django.contrib import admin
from django.http import HttpRequest


class AdminsOnlySite(admin.AdminSite):
    """The panel reaches every challenge's truth, so being staff is not enough."""

    site_header = site_title = "Medalist admin"

    def has_permission(self, request: HttpRequest) -> bool:
        return request.user.is_active and request.user.is_superuser
