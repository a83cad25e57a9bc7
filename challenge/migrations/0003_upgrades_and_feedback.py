from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('challenge', '0002_cache_table'),
    ]

    operations = [
        migrations.AddField(
            model_name='evaluation',
            name='holds',
            field=models.JSONField(default=dict),
        ),
        migrations.AddField(
            model_name='phase',
            name='rivals_cases',
            field=models.BooleanField(default=False, help_text='With the feedback Cases or Full, every participant then sees the per-case scores of all submissions on the leaderboard, and can learn from those without spending quota.', verbose_name="show rivals' per-case scores"),
        ),
        migrations.AddField(
            model_name='rescore',
            name='is_upgrade',
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name='rescore',
            name='organizers_asked',
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name='truthupload',
            name='upgrades_to',
            field=models.PositiveIntegerField(null=True),
        ),
        migrations.AlterField(
            model_name='phase',
            name='feedback',
            field=models.CharField(choices=[('none', 'None: only whether the submission is valid'), ('summary', 'Summary: overall scores, and those of large subgroups'), ('cases', 'Cases: scores per case too, from which ground truth can be worked out'), ('full', 'Full: even the ground truth itself')], default='summary', help_text="Per-case scores give ground truth away: one submission that marks every voxel as tumour tells the size of each case's tumour, and so whether it has one. Choose Cases or Full only where that does no harm, as in a practice phase.", max_length=10),
        ),
    ]
