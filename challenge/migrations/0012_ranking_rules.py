from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('challenge', '0011_pooled_records'),
    ]

    operations = [
        migrations.AddField(
            model_name='phase',
            name='combine_per_case',
            field=models.BooleanField(default=False, help_text="Average a team's ranks over the metrics and parts within each case first."),
        ),
        migrations.AddField(
            model_name='phase',
            name='metric_weights',
            field=models.JSONField(blank=True, default=dict, help_text="The weight of each metric's rank in the mean rank. A metric that is not named has 1."),
        ),
        migrations.AddField(
            model_name='phase',
            name='part_columns',
            field=models.JSONField(blank=True, help_text='The metrics that get a leaderboard column for each part. If null, as the preset says.', null=True),
        ),
        migrations.AddField(
            model_name='phase',
            name='rank_within',
            field=models.CharField(blank=True, help_text='Rank on each part (`part`) or on each subgroup of this grouping, and average the ranks.', max_length=100),
        ),
        migrations.AddField(
            model_name='phase',
            name='tie_breaks',
            field=models.JSONField(blank=True, default=list, help_text='The scores that decide between tied teams, in order, such as `dice` or `dice:tumour`.'),
        ),
        migrations.AddField(
            model_name='protocol',
            name='ranking_rules',
            field=models.JSONField(null=True),
        ),
        migrations.AlterField(
            model_name='phase',
            name='primary_metric',
            field=models.CharField(blank=True, help_text="The metric that ranks the leaderboard. If empty, the phase is ranked as its preset says, or else by the task's first metric.", max_length=100),
        ),
    ]
