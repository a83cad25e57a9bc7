"""The site's admin panel, which only superusers can open."""

from django.contrib import admin
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern, URLResolver, path


class AdminsOnlySite(admin.AdminSite):
    """An admin panel for superusers only. Being staff is not enough, because it reaches all ground truth."""

    site_header = site_title = "Medalist admin"
    index_template = "admin/home.html"

    def get_urls(self) -> list[URLPattern | URLResolver]:
        # Imported here, because that package needs this site to exist.
        from challenge.admin.status import status_page, stop_algorithm

        return [
            path("status/", self.admin_view(status_page), name="status"),
            path("status/stop/", self.admin_view(stop_algorithm), name="stop-algorithm"),
            *super().get_urls(),
        ]

    def password_change(self, request: HttpRequest, extra_context: object = None) -> HttpResponse:  # type: ignore[override]
        """Redirect to the site's own page for changing a password, which also revokes API tokens."""
        return redirect("account_change_password")

    def has_permission(self, request: HttpRequest) -> bool:
        return request.user.is_active and request.user.is_superuser
