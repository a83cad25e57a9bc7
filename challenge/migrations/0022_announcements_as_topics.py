from django.db import migrations
from django.db.migrations.state import StateApps

from challenge.domain.operations.backup import tables


def copy_announcements(apps: StateApps, schema_editor: object) -> None:
    """Make each announcement a pinned topic with the same id, by which the audit log names it."""
    announcement, topic = apps.get_model("challenge", "Announcement"), apps.get_model("challenge", "Topic")
    made = apps.get_model("challenge", "AuditEvent").objects.filter(action="announcement.made")
    authors = dict(made.filter(actor__is_active=True).values_list("subject_id", "actor"))
    for old in announcement.objects.iterator(20):
        topic.objects.create(
            pk=old.pk,
            challenge_id=old.challenge_id,
            author_id=authors.get(str(old.pk)),
            by_organizer=True,
            title=old.title,
            text=old.text,
            is_announcement=True,
            pinned=True,
            created_at=old.created_at,
            last_post_at=old.created_at,
        )
    # The audit log names deleted announcements too, so their ids must not be given out again.
    tables.set_last_id(topic, tables.last_id(announcement))


class Migration(migrations.Migration):
    dependencies = [("challenge", "0021_forum")]

    operations = [migrations.RunPython(copy_announcements, migrations.RunPython.noop)]
