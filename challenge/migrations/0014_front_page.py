import django.core.validators
import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('challenge', '0013_segmentation_defaults'),
    ]

    operations = [
        migrations.AddField(
            model_name='challenge',
            name='citation',
            field=models.TextField(blank=True, help_text='The reference that papers about this challenge should give, as plain text or BibTeX.', max_length=10000, verbose_name='how to cite'),
        ),
        migrations.AddField(
            model_name='challenge',
            name='contact_email',
            field=models.EmailField(blank=True, help_text='Where to send questions. Everyone who sees the challenge sees this address.', max_length=254),
        ),
        migrations.AddField(
            model_name='phase',
            name='scans_public',
            field=models.BooleanField(default=False, help_text='If the feedback level is Cases or Full, the image browser sends teams the whole scan of each case whose scores they see. Tick this only if participants may have the scans.', verbose_name='show scans to teams'),
        ),
        migrations.AlterField(
            model_name='job',
            name='priority',
            field=models.SmallIntegerField(choices=[(0, 'Live'), (5, 'Mail'), (10, 'Background'), (20, 'Last')], default=0),
        ),
        migrations.AlterField(
            model_name='job',
            name='type',
            field=models.CharField(choices=[('truth', 'validate ground truth'), ('kit', 'build a kit'), ('upload', 'finish or clear an upload'), ('check', 'Check'), ('score', 'Score'), ('mail', 'Mail'), ('statistics', 'Statistics'), ('clean', 'clean up'), ('images', 'prepare images')], max_length=10),
        ),
        migrations.CreateModel(
            name='Picture',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(max_length=100)),
                ('media_type', models.CharField(max_length=20)),
                ('challenge', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='pictures', to='challenge.challenge')),
                ('file', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to='challenge.storedfile')),
            ],
            options={
                'ordering': ['name'],
            },
        ),
        migrations.CreateModel(
            name='Person',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('position', models.PositiveIntegerField(default=0, editable=False)),
                ('name', models.CharField(max_length=200)),
                ('affiliation', models.CharField(blank=True, max_length=300)),
                ('role', models.CharField(blank=True, help_text='For example, Chair or Clinical lead.', max_length=100)),
                ('url', models.CharField(blank=True, help_text='The address of a home page or an ORCID record.', max_length=2000, validators=[django.core.validators.URLValidator(['http', 'https'])], verbose_name='link')),
                ('challenge', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='people', to='challenge.challenge')),
                ('picture', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='challenge.picture')),
            ],
            options={
                'ordering': ['position', 'pk'],
                'abstract': False,
            },
        ),
        migrations.AddField(
            model_name='challenge',
            name='banner',
            field=models.ForeignKey(editable=False, null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='challenge.picture'),
        ),
        migrations.CreateModel(
            name='Prize',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('position', models.PositiveIntegerField(default=0, editable=False)),
                ('name', models.CharField(help_text='For example, First place.', max_length=200)),
                ('award', models.CharField(help_text='What the winner gets, such as €2,000 or a talk.', max_length=200)),
                ('details', models.CharField(blank=True, help_text='Any conditions, in a sentence or two.', max_length=500)),
                ('challenge', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='prizes', to='challenge.challenge')),
            ],
            options={
                'ordering': ['position', 'pk'],
                'abstract': False,
            },
        ),
        migrations.CreateModel(
            name='Sponsor',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('position', models.PositiveIntegerField(default=0, editable=False)),
                ('name', models.CharField(max_length=200)),
                ('url', models.CharField(blank=True, max_length=2000, validators=[django.core.validators.URLValidator(['http', 'https'])], verbose_name='link')),
                ('challenge', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='sponsors', to='challenge.challenge')),
                ('picture', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='challenge.picture')),
            ],
            options={
                'ordering': ['position', 'pk'],
                'abstract': False,
            },
        ),
        migrations.AddConstraint(
            model_name='picture',
            constraint=models.UniqueConstraint(fields=('challenge', 'name'), name='picture_name_unique'),
        ),
    ]
