from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("challenge", "0022_announcements_as_topics")]

    operations = []
