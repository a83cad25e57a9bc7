import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('challenge', '0017_algorithms'),
    ]

    operations = [
        migrations.CreateModel(
            name='ResultSection',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(max_length=20)),
                ('content', models.BinaryField()),
                ('result', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='sections', to='challenge.splitresult')),
            ],
            options={
                'constraints': [models.UniqueConstraint(fields=('result', 'name'), name='section_name_unique')],
            },
        ),
    ]
