import challenge.models.challenges
import django.db.models.deletion
import uuid
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("challenge", "0024_agreements_and_questions"),
    ]

    operations = [
        migrations.AlterField(
            model_name="boardentry",
            name="board",
            field=models.CharField(
                choices=[
                    ("public", "Public"),
                    ("frozen", "Frozen"),
                    ("private", "Private"),
                    ("no-paper", "Without Paper"),
                ],
                max_length=10,
            ),
        ),
        migrations.CreateModel(
            name="Paper",
            fields=[
                (
                    "id",
                    models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False),
                ),
                ("filename", models.CharField(blank=True, max_length=255)),
                ("pages", models.PositiveIntegerField()),
                ("sent_at", models.DateTimeField()),
                ("rejected_at", models.DateTimeField(null=True)),
                ("rejection_reason", models.TextField(blank=True)),
                (
                    "file",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="challenge.storedfile",
                    ),
                ),
                (
                    "phase",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="papers",
                        to="challenge.phase",
                    ),
                ),
                (
                    "team",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="papers",
                        to="challenge.team",
                    ),
                ),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("phase", "team"), name="one_paper_per_team")],
            },
        ),
        migrations.CreateModel(
            name="PaperExtension",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "closes_at",
                    models.DateTimeField(
                        validators=[challenge.models.challenges.plausible_year],
                        verbose_name="its own deadline",
                    ),
                ),
                (
                    "phase",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="paper_extensions",
                        to="challenge.phase",
                    ),
                ),
                (
                    "team",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="paper_extensions",
                        to="challenge.team",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("phase", "team"), name="one_paper_extension_per_team")
                ],
            },
        ),
        migrations.CreateModel(
            name="PaperReminder",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("sent_at", models.DateTimeField()),
                (
                    "phase",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="paper_reminders",
                        to="challenge.phase",
                    ),
                ),
                (
                    "team",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="challenge.team"
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("phase", "team"), name="one_paper_reminder_per_team")
                ],
            },
        ),
    ]
