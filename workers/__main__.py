"""Starts one Celery worker, which runs one job at a time. `medalist worker` comes here."""

import os
import sys

import django


def main(queues: str, name: str = "") -> None:
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "challenge.settings")
    os.environ["CELERY_SKIP_CHECKS"] = "1"  # They would import every page of the site.
    django.setup()
    from workers.tasks import serve

    serve(queues.split(","), name)


if __name__ == "__main__":
    main(*sys.argv[1:])
