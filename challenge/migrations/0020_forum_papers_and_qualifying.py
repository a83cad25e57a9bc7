import challenge.models.challenges
import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('challenge', '0019_fill_result_sections'),
    ]

    operations = [
        migrations.AddField(
            model_name='challenge',
            name='forum',
            field=models.CharField(choices=[('participants', 'For participants: only they and the organizers read and write'), ('public', 'Public: everyone reads, and every user can write')], default='participants', help_text='Announcements are public either way.', max_length=12),
        ),
        migrations.AddField(
            model_name='challenge',
            name='requires_affiliation',
            field=models.BooleanField(default=False, help_text='Participants must give both when they register, as an author list needs them.', verbose_name='require a name and an affiliation'),
        ),
        migrations.AddField(
            model_name='phase',
            name='paper',
            field=models.CharField(choices=[('none', 'None'), ('optional', 'Optional'), ('required', 'Required: a team gets no final rank until it has sent one')], default='none', help_text='Whether each team sends a PDF that describes its method.', max_length=10, verbose_name='method paper'),
        ),
        migrations.AddField(
            model_name='phase',
            name='paper_closes_at',
            field=models.DateTimeField(blank=True, help_text='The deadline for method papers. Leave it empty for no deadline.', null=True, validators=[challenge.models.challenges.plausible_year], verbose_name='papers are due at'),
        ),
        migrations.AddField(
            model_name='phase',
            name='qualified_only',
            field=models.BooleanField(default=False, help_text='Only the teams that you qualify can submit, and get the starter kit and the data.', verbose_name='only for qualified teams'),
        ),
        migrations.AddField(
            model_name='team',
            name='not_for_prize',
            field=models.BooleanField(default=False),
        ),
        migrations.CreateModel(
            name='Qualification',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('phase', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='qualifications', to='challenge.phase')),
                ('team', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='qualifications', to='challenge.team')),
            ],
            options={
                'constraints': [models.UniqueConstraint(fields=('phase', 'team'), name='qualified_once')],
            },
        ),
    ]
