"""The models as a given set of migrations leaves them, and taking an empty database to that state."""

from collections.abc import Collection
from typing import Any

from django.db import connection
from django.db.migrations.exceptions import IrreversibleError
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.recorder import MigrationRecorder

from challenge.domain.errors import Conflict
from evaluation import wording

Key = tuple[str, str]  # An app, and the name of one of its migrations.


def applied() -> list[Key]:
    return sorted(MigrationRecorder(connection).applied_migrations())


def require_known(migrations: Collection[Key], *, of: str) -> None:
    nodes = MigrationLoader(None).graph.nodes
    replaced = {tuple(key) for node in nodes.values() if node for key in node.replaces}
    if unknown := set(migrations) - nodes.keys() - replaced:
        names = wording.listing((".".join(key) for key in sorted(unknown)), most=3)
        raise Conflict(
            "newer", f"{of} is from a newer Medalist: it has the migration {names}. Upgrade first."
        )


def apps_at(migrations: Collection[Key]) -> Any:
    loader = MigrationLoader(None)
    return loader.project_state(sorted(_nodes(loader, migrations))).apps


def migrate_to(migrations: Collection[Key]) -> None:
    """Backwards too, since a site may have been started before it is restored."""
    for backwards in (True, False):
        executor = MigrationExecutor(connection)
        loader = executor.loader
        wanted, present = _nodes(loader, migrations), loader.applied_migrations.keys()
        due = present - wanted if backwards else wanted - present
        every = executor.migration_plan(loader.graph.leaf_nodes(), clean_start=True)
        plan = [(each, backwards) for each, _ in every if (each.app_label, each.name) in due]
        try:
            if plan:
                executor.migrate(None, plan=plan[::-1] if backwards else plan)
        except IrreversibleError:
            message = (
                "This empty site was migrated further than the backup, and cannot go back. Restore into a "
                "new data folder or database, before anything else runs on it."
            )
            raise Conflict("migrated-further", message) from None


def _nodes(loader: MigrationLoader, migrations: Collection[Key]) -> set[Key]:
    """A squashed migration stands for those that it replaces."""
    given = set(migrations)
    return {
        key
        for key, node in loader.graph.nodes.items()
        if key in given or (node and node.replaces and given.issuperset(map(tuple, node.replaces)))
    }
