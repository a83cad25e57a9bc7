from datetime import datetime, timedelta

from django.db import migrations
from django.db.migrations.state import StateApps
from django.db.models import Q


def separate_reveals_by_hand(apps: StateApps, schema_editor: object) -> None:
    """A reveal by hand used to overwrite `reveal_at`. The audit log has the date that it replaced."""
    events = apps.get_model("challenge", "AuditEvent").objects
    for phase in apps.get_model("challenge", "Phase").objects.exclude(reveal_at=None):
        for event in events.filter(phase=phase.pk, action="reveal.requested").order_by("-pk"):
            requested, replaced = (_time(side.get("reveal_at")) for side in (event.after, event.before))
            # The log has milliseconds. If the dates differ, an organizer has set another since.
            if not (requested and phase.reveal_at) or abs(phase.reveal_at - requested) > timedelta(seconds=1):
                break
            phase.reveal_requested_at, phase.reveal_at = phase.reveal_at, replaced
        phase.save(update_fields=["reveal_at", "reveal_requested_at"])


def keep_cited_snapshots(apps: StateApps, schema_editor: object) -> None:
    """A snapshot was public if its challenge was made a draft after it was taken."""
    snapshots = apps.get_model("challenge", "Snapshot").objects
    unpublished = Q(action="challenge.withdrawn") | Q(action="challenge.changed", after__published=False)
    for event in apps.get_model("challenge", "AuditEvent").objects.filter(unpublished):
        earlier = snapshots.filter(phase__task__challenge=event.challenge_id, created_at__lte=event.at)
        earlier.update(was_published=True)


def _time(text: str | None) -> datetime | None:
    return datetime.fromisoformat(text) if text else None


class Migration(migrations.Migration):
    dependencies = [("challenge", "0007_reveals_slugs_and_snapshots")]

    operations = [
        migrations.RunPython(separate_reveals_by_hand, migrations.RunPython.noop),
        migrations.RunPython(keep_cited_snapshots, migrations.RunPython.noop),
    ]
