import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('challenge', '0010_fill_state_codes'),
    ]

    operations = [
        migrations.AddField(
            model_name='splitresult',
            name='draws',
            field=models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='challenge.storedfile'),
        ),
        migrations.AddField(
            model_name='splitresult',
            name='records',
            field=models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='challenge.storedfile'),
        ),
    ]
