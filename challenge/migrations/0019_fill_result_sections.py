from django.db import migrations, transaction
from django.db.migrations.state import StateApps

# The sections are derived from the documents, so this makes them in the format that the installed code reads.
from challenge.domain.results import sections


def divide_results(apps: StateApps, schema_editor: object) -> None:
    """Store the sections of each Result that has none. One Result is in memory at a time."""
    results = apps.get_model("challenge", "SplitResult").objects
    section = apps.get_model("challenge", "ResultSection")
    for pk in list(results.filter(sections=None).values_list("pk", flat=True)):
        document = results.values_list("document", flat=True).get(pk=pk)
        try:
            divided = sections.divide(document)
        except (ValueError, LookupError, TypeError, AttributeError):
            continue  # A damaged Result must not stop the upgrade. `medalist verify` reports it.
        with transaction.atomic():
            rows = [section(result_id=pk, name=name, content=content) for name, content in divided.items()]
            section.objects.bulk_create(rows, batch_size=250)


class Migration(migrations.Migration):
    # Each Result is committed alone, so an interrupted upgrade of a large site goes on where it stopped.
    atomic = False

    dependencies = [("challenge", "0018_result_sections")]

    operations = [migrations.RunPython(divide_results, migrations.RunPython.noop)]
