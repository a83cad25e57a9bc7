"""Inspect and apply Django migrations, so that a backup from an older release can be restored with its own
schema.
"""

from collections.abc import Collection

from django.apps.registry import Apps
from django.db import connection
from django.db.migrations.exceptions import IrreversibleError
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.recorder import MigrationRecorder

from challenge.domain.errors import Conflict
from evaluation import wording

MigrationKey = tuple[str, str]  # An app, and the name of one of its migrations.


def applied() -> list[MigrationKey]:
    """List the migrations that have been applied to the database."""
    return sorted(MigrationRecorder(connection).applied_migrations())


def require_known(migrations: Collection[MigrationKey], *, of: str) -> None:
    """Refuse migrations that this version of Medalist does not have.

    `of` names their source in the message.
    """
    nodes = MigrationLoader(None).graph.nodes
    replaced = {tuple(key) for node in nodes.values() if node for key in node.replaces}
    if unknown := set(migrations) - nodes.keys() - replaced:
        names = wording.listing((".".join(key) for key in sorted(unknown)), most=3)
        raise Conflict(
            "newer", f"{of} is from a newer Medalist: it has the migration {names}. Upgrade first."
        )


def apps_at(migrations: Collection[MigrationKey]) -> Apps:
    """Return the registry of models as they are after exactly these migrations."""
    loader = MigrationLoader(None)
    return loader.project_state(sorted(_nodes(loader, migrations))).apps


def migrate_to(migrations: Collection[MigrationKey]) -> None:
    """Migrate an empty database to exactly these migrations.

    This may go backwards, because the new site may have been started before the backup is restored into it.
    """
    for backwards in (True, False):
        executor = MigrationExecutor(connection)
        loader = executor.loader
        target, current = _nodes(loader, migrations), loader.applied_migrations.keys()
        due = current - target if backwards else target - current
        full_plan = executor.migration_plan(loader.graph.leaf_nodes(), clean_start=True)
        plan = [
            (migration, backwards)
            for migration, _ in full_plan
            if (migration.app_label, migration.name) in due
        ]
        try:
            if plan:
                executor.migrate(None, plan=plan[::-1] if backwards else plan)
        except IrreversibleError:
            message = (
                "This empty site's database has newer migrations than the backup, and they cannot be "
                "undone. Restore into a new data folder or database, before anything else runs on it."
            )
            raise Conflict("migrated-further", message) from None


def _nodes(loader: MigrationLoader, migrations: Collection[MigrationKey]) -> set[MigrationKey]:
    """Return the nodes of the migration graph for these migrations, allowing for any that were squashed
    since.
    """
    named = set(migrations)
    return {
        key
        for key, node in loader.graph.nodes.items()
        if key in named or (node and node.replaces and named.issuperset(map(tuple, node.replaces)))
    }
