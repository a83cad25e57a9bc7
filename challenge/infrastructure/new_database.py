"""Give an empty database its tables, without replaying the migrations that led to them.

Replaying takes twenty times as long, and longer with each release. A test checks that both ways give the same
schema. A migration that adds rows to an empty database, or runs SQL of its own, needs its counterpart here.
"""

from django.core.management import call_command
from django.db import connection
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.recorder import MigrationRecorder


def create_tables() -> None:
    """Create all tables and record every migration as applied, in one transaction."""
    loader = MigrationLoader(None)
    recorder = MigrationRecorder(connection)
    recorder.ensure_schema()
    with connection.schema_editor() as editor:
        for model in loader.project_state().apps.get_models():
            if model._meta.managed and not model._meta.proxy:
                editor.create_model(model)
        call_command("createcachetable", verbosity=0)
        for app, name in loader.graph.nodes:
            recorder.record_applied(app, name)
    call_command("migrate", verbosity=0)  # With nothing to apply, this adds permissions and triggers.
