import challenge.models.challenges
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('challenge', '0008_reveals_by_hand_and_cited_snapshots'),
    ]

    operations = [
        migrations.AddField(
            model_name='job',
            name='obstacle',
            field=models.CharField(blank=True, choices=[('', 'none'), ('mail-server', 'the mail server is down'), ('unavailable', 'something else that the job needs is unavailable')], max_length=20),
        ),
        migrations.AddField(
            model_name='submission',
            name='cleared_holds',
            field=models.JSONField(default=list),
        ),
        migrations.AlterField(
            model_name='challenge',
            name='overall_board',
            field=models.BooleanField(default=False, help_text='Teams by their mean rank over all tasks.', verbose_name='show an overall leaderboard'),
        ),
        migrations.AlterField(
            model_name='challenge',
            name='slug',
            field=models.SlugField(help_text='The name in URLs.', unique=True),
        ),
        migrations.AlterField(
            model_name='grant',
            name='extra_daily',
            field=models.PositiveIntegerField(default=0, verbose_name='more submissions a day'),
        ),
        migrations.AlterField(
            model_name='grant',
            name='extra_total',
            field=models.PositiveIntegerField(default=0, verbose_name='more submissions in total'),
        ),
        migrations.AlterField(
            model_name='job',
            name='type',
            field=models.CharField(choices=[('truth', 'validate ground truth'), ('kit', 'build a kit'), ('upload', 'finish or clear an upload'), ('check', 'Check'), ('score', 'Score'), ('mail', 'Mail'), ('statistics', 'Statistics'), ('clean', 'clean up')], max_length=10),
        ),
        migrations.AlterField(
            model_name='page',
            name='slug',
            field=models.SlugField(help_text='The name in URLs.'),
        ),
        migrations.AlterField(
            model_name='phase',
            name='board_hidden',
            field=models.BooleanField(default=False, help_text='Until the reveal. Teams still see their own public scores.', verbose_name='hide the leaderboard'),
        ),
        migrations.AlterField(
            model_name='phase',
            name='choice_closes_at',
            field=models.DateTimeField(blank=True, help_text='Until when a team can choose its final submission. Empty for the deadline.', null=True, validators=[challenge.models.challenges.plausible_year], verbose_name='choosing ends at'),
        ),
        migrations.AlterField(
            model_name='phase',
            name='combined_metrics',
            field=models.JSONField(blank=True, default=list, help_text='The names of further metrics. Teams are then ordered by their mean rank over all of them.'),
        ),
        migrations.AlterField(
            model_name='phase',
            name='daily_quota',
            field=models.PositiveIntegerField(blank=True, default=5, help_text='Scored submissions per team and UTC day. Empty for no limit.', null=True),
        ),
        migrations.AlterField(
            model_name='phase',
            name='frozen_at',
            field=models.DateTimeField(blank=True, help_text='Later submissions show only after the reveal.', null=True, validators=[challenge.models.challenges.plausible_year], verbose_name='freeze the leaderboard at'),
        ),
        migrations.AlterField(
            model_name='phase',
            name='primary_metric',
            field=models.CharField(blank=True, help_text="The metric that ranks the leaderboard. Empty for the task kind's first metric.", max_length=100),
        ),
        migrations.AlterField(
            model_name='phase',
            name='private',
            field=models.BooleanField(default=False, help_text='Keep all scores hidden until the reveal. If the ground truth has a splits.csv, that decides instead.'),
        ),
        migrations.AlterField(
            model_name='phase',
            name='ranks_methods',
            field=models.BooleanField(default=False, help_text='Submissions are told apart by their method name.', verbose_name="rank each of a team's methods"),
        ),
        migrations.AlterField(
            model_name='phase',
            name='slug',
            field=models.SlugField(help_text='The name in URLs.'),
        ),
        migrations.AlterField(
            model_name='phase',
            name='total_quota',
            field=models.PositiveIntegerField(blank=True, help_text='Scored submissions per team in this phase. Empty for no limit.', null=True),
        ),
        migrations.AlterField(
            model_name='task',
            name='slug',
            field=models.SlugField(help_text='The name in URLs.'),
        ),
    ]
