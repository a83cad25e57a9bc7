from django.apps import AppConfig
from django.contrib.admin import apps as admin_apps


class ChallengeConfig(AppConfig):
    name = "challenge"
    verbose_name = "Medalist"


class AdminsOnlyConfig(admin_apps.AdminConfig):
    default_site = "challenge.admin_site.AdminsOnlySite"
