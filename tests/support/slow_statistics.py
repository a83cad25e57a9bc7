"""Settings for a site whose statistics last until the file `statistics-gate` is in its data folder."""

import time

from django.apps import AppConfig

from challenge.settings import *  # noqa: F403
from challenge.settings import DATA, INSTALLED_APPS

INSTALLED_APPS.append(f"{__name__}.SlowStatistics")


class SlowStatistics(AppConfig):
    name, label = __name__, "slow_statistics"

    def ready(self):
        from challenge.domain.analysis import statistics_job

        field_of = statistics_job.load_case_scores

        def slowly(*arguments, **options):
            with (DATA / "statistics-started").open("a") as started:
                started.write(".")
            while not (DATA / "statistics-gate").exists():
                time.sleep(0.05)
            return field_of(*arguments, **options)

        statistics_job.load_case_scores = slowly
