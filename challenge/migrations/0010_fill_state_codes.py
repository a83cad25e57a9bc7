from django.db import migrations
from django.db.migrations.state import StateApps

HOLD_SUFFIX = " hold"
MAIL_SERVER_PREFIX = "The mail server cannot be used: "
CATEGORIES = {
    403: "forbidden",
    404: "not-found",
    409: "conflict",
    410: "gone",
    413: "too-large",
    429: "over-quota",
    503: "not-ready",
    507: "disk-full",
}


def name_obstacles(apps: StateApps, schema_editor: object) -> None:
    """Give each postponed job the code of its obstacle, which only a sentence described."""
    postponed = apps.get_model("challenge", "Job").objects.exclude(waiting_for="")
    postponed.update(obstacle="unavailable")
    postponed.filter(type="mail", waiting_for__startswith=MAIL_SERVER_PREFIX).update(obstacle="mail-server")


def separate_cleared_holds(apps: StateApps, schema_editor: object) -> None:
    """Move entries such as "copied hold" out of the list of cleared flags, into the list of cleared holds."""
    submissions = apps.get_model("challenge", "Submission").objects
    for pk, cleared in list(submissions.values_list("pk", "cleared_flags")):
        # Clearing a hold always recorded the flag's own code too.
        holds = [code for code in cleared if code + HOLD_SUFFIX in cleared]
        if holds:
            flags = [code for code in cleared if code not in {hold + HOLD_SUFFIX for hold in holds}]
            submissions.filter(pk=pk).update(cleared_flags=flags, cleared_holds=holds)


def categorize_refusals(apps: StateApps, schema_editor: object) -> None:
    """Replace the HTTP status in each refused upload by the category of the refusal."""
    uploads = apps.get_model("challenge", "Upload").objects
    for pk, refusal in list(uploads.filter(refusal__isnull=False).values_list("pk", "refusal")):
        if refusal:
            category = CATEGORIES.get(refusal.pop("status"), "invalid")
            uploads.filter(pk=pk).update(refusal=refusal | {"category": category})


class Migration(migrations.Migration):
    dependencies = [("challenge", "0009_state_codes_and_labels")]

    operations = [
        migrations.RunPython(step, migrations.RunPython.noop)
        for step in (name_obstacles, separate_cleared_holds, categorize_refusals)
    ]
