from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("challenge", "0023_drop_announcements")]

    operations = []
