from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("challenge", "0020_forum_papers_and_qualifying")]

    operations = []
