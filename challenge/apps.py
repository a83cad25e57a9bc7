"""Configure the Django app, and replace Django's admin site by one that only site admins can open."""

from django.apps import AppConfig
from django.contrib.admin import apps as admin_apps
from django.db.backends.signals import connection_created
from django.db.models.signals import post_migrate

from challenge.infrastructure import database, revision


class ChallengeConfig(AppConfig):
    name = "challenge"
    verbose_name = "Medalist"

    def ready(self) -> None:
        connection_created.connect(database.limit_idle_transactions)
        post_migrate.connect(revision.install, sender=self)


class AdminsOnlyConfig(admin_apps.AdminConfig):
    default_site = "challenge.admin_site.AdminsOnlySite"
