"""Start one Celery worker, which scores one submission at a time. `medalist worker` runs this module."""

import argparse
import os

import django


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("queues")
    parser.add_argument("name", nargs="?", default="")
    parser.add_argument("--stand-in", action="store_true")
    arguments = parser.parse_args()
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "challenge.settings")
    os.environ["CELERY_SKIP_CHECKS"] = "1"  # Django's system checks would import every view.
    django.setup()
    from workers.tasks import serve

    serve(arguments.queues.split(","), arguments.name, stands_in=arguments.stand_in)


if __name__ == "__main__":
    main()
