from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("challenge", "0024_agreements_and_questions")]

    operations = []
