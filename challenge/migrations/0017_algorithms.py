"""Add the tables and columns for algorithms as submissions, and keep the turns of teams by queue."""

import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('challenge', '0016_image_cache'),
    ]

    operations = [
        migrations.CreateModel(
            name='InputBatch',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('key', models.CharField(max_length=64)),
                ('split', models.CharField(max_length=10)),
                ('cases', models.JSONField()),
            ],
            options={
                'ordering': ['pk'],
            },
        ),
        migrations.CreateModel(
            name='Turn',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('queue', models.CharField(max_length=20)),
                ('served_at', models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name='Weights',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('filename', models.CharField(max_length=255)),
                ('created_at', models.DateTimeField(auto_now_add=True)),
            ],
            options={
                'verbose_name_plural': 'weights',
                'ordering': ['-pk'],
            },
        ),
        migrations.RemoveField(
            model_name='team',
            name='served_on_cpu_at',
        ),
        migrations.RemoveField(
            model_name='team',
            name='served_on_gpu_at',
        ),
        migrations.AddField(
            model_name='evaluation',
            name='failures',
            field=models.JSONField(default=dict),
        ),
        migrations.AddField(
            model_name='evaluation',
            name='outputs',
            field=models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='challenge.storedfile'),
        ),
        migrations.AddField(
            model_name='evaluation',
            name='outputs_name',
            field=models.CharField(blank=True, max_length=255),
        ),
        migrations.AddField(
            model_name='evaluation',
            name='stage',
            field=models.CharField(default='check', max_length=20),
        ),
        migrations.AddField(
            model_name='phase',
            name='first_algorithm',
            field=models.JSONField(default=dict, editable=False),
        ),
        migrations.AddField(
            model_name='phase',
            name='shows_costs',
            field=models.BooleanField(default=False, help_text="If the phase takes algorithms, the leaderboard shows each one's total seconds and peak memory. An algorithm can control both, and so can tell its team a little about the hidden inputs.", verbose_name='show running time and memory'),
        ),
        migrations.AddField(
            model_name='phase',
            name='takes_algorithms',
            field=models.BooleanField(default=False, help_text='Teams upload a container image, which the site runs on hidden inputs. Otherwise they upload their results. This cannot change once the phase has ground truth.', verbose_name='take algorithms'),
        ),
        migrations.AddField(
            model_name='protocol',
            name='algorithm',
            field=models.JSONField(null=True),
        ),
        migrations.AddField(
            model_name='protocol',
            name='inputs',
            field=models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='challenge.storedfile'),
        ),
        migrations.AddField(
            model_name='protocol',
            name='inputs_name',
            field=models.CharField(blank=True, max_length=255),
        ),
        migrations.AddField(
            model_name='submission',
            name='weights',
            field=models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='challenge.storedfile'),
        ),
        migrations.AddField(
            model_name='submission',
            name='weights_name',
            field=models.CharField(blank=True, max_length=255),
        ),
        migrations.AddField(
            model_name='truthupload',
            name='algorithm',
            field=models.JSONField(null=True),
        ),
        migrations.AddField(
            model_name='truthupload',
            name='inputs',
            field=models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='challenge.storedfile'),
        ),
        migrations.AddField(
            model_name='truthupload',
            name='inputs_name',
            field=models.CharField(blank=True, max_length=255),
        ),
        migrations.AddField(
            model_name='upload',
            name='weights_sha256',
            field=models.CharField(blank=True, max_length=64),
        ),
        migrations.AlterField(
            model_name='job',
            name='queue',
            field=models.CharField(max_length=20),
        ),
        migrations.AlterField(
            model_name='job',
            name='type',
            field=models.CharField(choices=[('truth', 'validate ground truth'), ('kit', 'build a kit'), ('upload', 'finish or clear an upload'), ('check', 'Check'), ('inspect', "check an algorithm's image"), ('run', 'run an algorithm'), ('collect', "check an algorithm's outputs"), ('score', 'Score'), ('mail', 'Mail'), ('statistics', 'Statistics'), ('clean', 'clean up'), ('images', 'prepare images')], max_length=10),
        ),
        migrations.AlterField(
            model_name='stall',
            name='queue',
            field=models.CharField(max_length=20, primary_key=True, serialize=False),
        ),
        migrations.AlterField(
            model_name='worker',
            name='queue',
            field=models.CharField(max_length=20),
        ),
        migrations.CreateModel(
            name='AlgorithmRun',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('key', models.CharField(max_length=64)),
                ('finished_at', models.DateTimeField(null=True)),
                ('cause', models.CharField(blank=True, max_length=20)),
                ('exit_status', models.IntegerField(null=True)),
                ('seconds', models.FloatField(null=True)),
                ('peak_memory_bytes', models.BigIntegerField(null=True)),
                ('log', models.TextField(blank=True)),
                ('problems', models.JSONField(default=list)),
                ('outputs', models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='challenge.storedfile')),
                ('submission', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='runs', to='challenge.submission')),
            ],
        ),
        migrations.AddField(
            model_name='job',
            name='run',
            field=models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='jobs', to='challenge.algorithmrun'),
        ),
        migrations.AddConstraint(
            model_name='job',
            constraint=models.UniqueConstraint(condition=models.Q(('finished_at', None)), fields=('run',), name='one_open_job_per_run'),
        ),
        migrations.AddField(
            model_name='inputbatch',
            name='file',
            field=models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to='challenge.storedfile'),
        ),
        migrations.AddField(
            model_name='inputbatch',
            name='protocol',
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='batches', to='challenge.protocol'),
        ),
        migrations.AddField(
            model_name='turn',
            name='team',
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='turns', to='challenge.team'),
        ),
        migrations.AddField(
            model_name='weights',
            name='challenge',
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='weights', to='challenge.challenge'),
        ),
        migrations.AddField(
            model_name='weights',
            name='file',
            field=models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to='challenge.storedfile'),
        ),
        migrations.AddField(
            model_name='weights',
            name='user',
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to=settings.AUTH_USER_MODEL),
        ),
        migrations.AddConstraint(
            model_name='algorithmrun',
            constraint=models.UniqueConstraint(fields=('submission', 'key'), name='one_run_per_batch'),
        ),
        migrations.AddIndex(
            model_name='inputbatch',
            index=models.Index(fields=['protocol', 'key'], name='challenge_i_protoco_b5e3ce_idx'),
        ),
        migrations.AddConstraint(
            model_name='turn',
            constraint=models.UniqueConstraint(fields=('team', 'queue'), name='one_turn_per_queue'),
        ),
        migrations.AddConstraint(
            model_name='weights',
            constraint=models.UniqueConstraint(fields=('challenge', 'user', 'file'), name='weights_once'),
        ),
    ]
