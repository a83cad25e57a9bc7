from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("challenge", "0022_announcements_as_topics")]

    operations = [
        migrations.DeleteModel(name="Announcement"),
        migrations.CreateModel(
            name="Announcement",
            fields=[],
            options={"ordering": ["-pk"], "proxy": True, "indexes": [], "constraints": []},
            bases=("challenge.topic",),
        ),
    ]
