import django.db.models.deletion
import django.db.models.functions.datetime
import uuid
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('challenge', '0015_site_identity'),
    ]

    operations = [
        migrations.CreateModel(
            name='CaseImage',
            fields=[
                ('id', models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False)),
                ('case', models.TextField()),
                ('layer', models.CharField(choices=[('scan', 'Scan'), ('truth', 'ground truth'), ('prediction', 'Prediction')], max_length=10)),
                ('size', models.BigIntegerField(null=True)),
                ('why_absent', models.TextField(blank=True)),
                ('used_at', models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
                ('job', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='images', to='challenge.job')),
                ('protocol', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='challenge.protocol')),
                ('requested_by', models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to=settings.AUTH_USER_MODEL)),
                ('submission', models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='challenge.submission')),
            ],
            options={
                'constraints': [models.UniqueConstraint(condition=models.Q(('submission', None)), fields=('protocol', 'case', 'layer'), name='one_shared_image'), models.UniqueConstraint(fields=('protocol', 'case', 'submission'), name='one_predicted_image')],
            },
        ),
    ]
