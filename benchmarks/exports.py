"""Time the export of per-case scores of 300 teams, each with 140 scans of 15 organs."""

import os
import time

import django
from django.core.management import call_command
from pydantic_core import from_json, to_json

from benchmarks import leaderboards

TEAMS, ORGANS = 300, 15


def with_organs(document: str) -> str:
    result = from_json(document)
    for case in result["cases"]:
        case["parts"] = {f"organ {number}": case["metrics"] for number in range(ORGANS)}
    digests = dict.fromkeys(("truth_sha256", "submission_sha256"), "0" * 64)
    provenance = {"verifier_version": 1, "split": "all", "settings": {}, **digests}
    result |= {"kind": "segmentation", "valid": True, "provenance": provenance}
    return to_json(result).decode()


def main() -> None:
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
    django.setup()
    call_command("migrate", verbosity=0)
    from django.test import Client

    from challenge.models import SplitResult, User

    phase = leaderboards.fill("c", TEAMS, 1)
    for result in SplitResult.objects.all():
        SplitResult.objects.filter(pk=result.pk).update(document=with_organs(result.document))
    client = Client(headers={"Host": "localhost"})
    client.force_login(User.objects.create_superuser("root"))
    for _ in range(4):
        started = time.process_time()
        response = client.get(f"{phase.task.get_absolute_url()}cases.csv")
        size = len(response.getvalue())
        print(
            f"{response.status_code}: {size / 10**6:.0f} MB in {time.process_time() - started:.1f} s of CPU"
        )


if __name__ == "__main__":
    main()
