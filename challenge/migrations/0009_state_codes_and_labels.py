import challenge.models.challenges
import django.core.validators
import django.db.models.deletion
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
            field=models.BooleanField(default=False, help_text='The overall leaderboard ranks teams by their mean rank over all tasks.', verbose_name='show an overall leaderboard'),
        ),
        migrations.AlterField(
            model_name='challenge',
            name='published',
            field=models.BooleanField(default=False, help_text='Until the challenge is published, only its organizers can see it.'),
        ),
        migrations.AlterField(
            model_name='challenge',
            name='rules',
            field=models.TextField(blank=True, help_text='The rules that participants accept when they join the challenge, in Markdown.'),
        ),
        migrations.AlterField(
            model_name='challenge',
            name='slug',
            field=models.SlugField(help_text="The challenge's short name, used in its URLs.", unique=True),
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
            name='truth_upload',
            field=models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='jobs', to='challenge.truthupload', verbose_name='ground truth upload'),
        ),
        migrations.AlterField(
            model_name='job',
            name='type',
            field=models.CharField(choices=[('truth', 'validate ground truth'), ('kit', 'build a kit'), ('upload', 'finish or clear an upload'), ('check', 'Check'), ('score', 'Score'), ('mail', 'Mail'), ('statistics', 'Statistics'), ('clean', 'clean up')], max_length=10),
        ),
        migrations.AlterField(
            model_name='page',
            name='slug',
            field=models.SlugField(help_text="The page's short name, used in its URL."),
        ),
        migrations.AlterField(
            model_name='phase',
            name='board_hidden',
            field=models.BooleanField(default=False, help_text='Hide the leaderboard until the final results are revealed. Teams still see their own public scores.', verbose_name='hide the leaderboard'),
        ),
        migrations.AlterField(
            model_name='phase',
            name='choice_closes_at',
            field=models.DateTimeField(blank=True, help_text="Until when a team can choose its final submission. If empty, until the phase's deadline.", null=True, validators=[challenge.models.challenges.plausible_year], verbose_name='choosing ends at'),
        ),
        migrations.AlterField(
            model_name='phase',
            name='closes_at',
            field=models.DateTimeField(blank=True, help_text='The deadline for submissions. Leave it empty for no deadline.', null=True, validators=[challenge.models.challenges.plausible_year]),
        ),
        migrations.AlterField(
            model_name='phase',
            name='combined_metrics',
            field=models.JSONField(blank=True, default=list, help_text='The names of further metrics to rank by. Teams are then ordered by their mean rank over all of them.'),
        ),
        migrations.AlterField(
            model_name='phase',
            name='daily_quota',
            field=models.PositiveIntegerField(blank=True, default=5, help_text='How many submissions a team can have scored per day (UTC). Leave it empty for no limit.', null=True),
        ),
        migrations.AlterField(
            model_name='phase',
            name='frozen_at',
            field=models.DateTimeField(blank=True, help_text='Submissions made after this time appear on the leaderboard only once the final results are revealed.', null=True, validators=[challenge.models.challenges.plausible_year], verbose_name='freeze the leaderboard at'),
        ),
        migrations.AlterField(
            model_name='phase',
            name='grace_minutes',
            field=models.PositiveSmallIntegerField(default=0, help_text='How many minutes after the deadline an upload that began in time may still finish.', validators=[django.core.validators.MaxValueValidator(1440)], verbose_name='grace period in minutes'),
        ),
        migrations.AlterField(
            model_name='phase',
            name='holm',
            field=models.BooleanField(default=False, help_text='If teams are ranked by significance tests (test, then rank), correct for multiple testing.', verbose_name="adjust by Holm's method"),
        ),
        migrations.AlterField(
            model_name='phase',
            name='primary_metric',
            field=models.CharField(blank=True, help_text="The metric that ranks the leaderboard. If empty, the task's first metric is used.", max_length=100),
        ),
        migrations.AlterField(
            model_name='phase',
            name='private',
            field=models.BooleanField(default=False, help_text='Keep all scores hidden until the final results are revealed. If the ground truth has a splits.csv, that file decides which cases are private instead.'),
        ),
        migrations.AlterField(
            model_name='phase',
            name='ranks_methods',
            field=models.BooleanField(default=False, help_text='A team gets one leaderboard row for each method name that it gives its submissions.', verbose_name="rank each of a team's methods"),
        ),
        migrations.AlterField(
            model_name='phase',
            name='release_at',
            field=models.DateTimeField(blank=True, help_text='When participants can download the starter kit and the data. If empty, when the phase opens.', null=True, validators=[challenge.models.challenges.plausible_year], verbose_name='release the kit and data at'),
        ),
        migrations.AlterField(
            model_name='phase',
            name='reveal_at',
            field=models.DateTimeField(blank=True, help_text='When the final results are published. Leave it empty to reveal them by hand.', null=True, validators=[challenge.models.challenges.plausible_year]),
        ),
        migrations.AlterField(
            model_name='phase',
            name='rivals_cases',
            field=models.BooleanField(default=False, help_text='If the feedback level is Cases or Full, every participant sees the per-case scores of all submissions on the leaderboard, and can learn from those without spending quota.', verbose_name="show rivals' per-case scores"),
        ),
        migrations.AlterField(
            model_name='phase',
            name='slug',
            field=models.SlugField(help_text="The phase's short name, used in its URLs."),
        ),
        migrations.AlterField(
            model_name='phase',
            name='total_quota',
            field=models.PositiveIntegerField(blank=True, help_text='How many submissions a team can have scored in this phase. Leave it empty for no limit.', null=True),
        ),
        migrations.AlterField(
            model_name='protocol',
            name='truth',
            field=models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to='challenge.storedfile', verbose_name='ground truth'),
        ),
        migrations.AlterField(
            model_name='protocol',
            name='truth_name',
            field=models.CharField(max_length=255, verbose_name='ground truth file name'),
        ),
        migrations.AlterField(
            model_name='protocol',
            name='truth_sha256',
            field=models.CharField(max_length=64, verbose_name='ground truth SHA-256'),
        ),
        migrations.AlterField(
            model_name='task',
            name='slug',
            field=models.SlugField(help_text="The task's short name, used in its URLs."),
        ),
        migrations.AlterConstraint(
            model_name='phase',
            name='choosing_outlasts_uploads',
            constraint=models.CheckConstraint(condition=models.Q(('choice_closes_at', None), models.Q(('choice_closes_at__gte', models.F('closes_at')), ('closes_at__isnull', False)), _connector='OR'), name='choosing_outlasts_uploads', violation_error_message='The time for choosing a final submission cannot end before the phase closes.'),
        ),
    ]
