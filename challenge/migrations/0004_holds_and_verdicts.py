import uuid

from django.db import migrations
from django.db.migrations.state import StateApps


def keep_holds(apps: StateApps, schema_editor: object) -> None:
    """A submission that is held has been shown as held in every split, and stays so."""
    for evaluation in apps.get_model("challenge", "Evaluation").objects.filter(held=True):
        codes = sorted(code for code, hold in evaluation.flags.items() if hold)
        evaluation.holds = dict.fromkeys(evaluation.protocol.split_sizes, codes)
        evaluation.save(update_fields=["holds"])


def recompute_statistics(apps: StateApps, schema_editor: object) -> None:
    """The stored verdicts and rank intervals come from another procedure. Snapshots keep theirs."""
    statistics = apps.get_model("challenge", "Statistics").objects
    jobs = apps.get_model("challenge", "Job").objects
    statistics.update(wanted=uuid.uuid4(), standings="", analysis="")
    busy = jobs.filter(finished_at=None, phase__isnull=False).values("phase")
    phases = set(statistics.exclude(protocol__phase__in=busy).values_list("protocol__phase", flat=True))
    for phase in sorted(phases):
        jobs.create(type="statistics", queue="cpu", priority=10, phase_id=phase)


class Migration(migrations.Migration):
    dependencies = [("challenge", "0003_upgrades_and_feedback")]

    operations = [
        migrations.RunPython(keep_holds, migrations.RunPython.noop),
        migrations.RunPython(recompute_statistics, recompute_statistics),
    ]
