"""Let admins give the site a name, a logo and an introduction."""

import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('challenge', '0014_front_page'),
    ]

    operations = [
        migrations.AddField(
            model_name='sitesettings',
            name='introduction',
            field=models.TextField(blank=True, help_text='A few lines for the top of the home page, in Markdown.', max_length=2000),
        ),
        migrations.AddField(
            model_name='sitesettings',
            name='logo',
            field=models.ForeignKey(editable=False, null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='challenge.storedfile'),
        ),
        migrations.AddField(
            model_name='sitesettings',
            name='logo_type',
            field=models.CharField(blank=True, editable=False, max_length=20),
        ),
        migrations.AddField(
            model_name='sitesettings',
            name='name',
            field=models.CharField(blank=True, help_text='The name on every page and in the subject of every email. If empty, it is Medalist.', max_length=60),
        ),
    ]
