from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("challenge", "0021_forum")]

    operations = []
