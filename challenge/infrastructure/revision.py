"""Keep the site's revision: a value that changes whenever a table that leaderboards are made from changes.

Database triggers change it, in the same transaction as the table. So no writer can forget to, and no crash
can come between the two. The value is random and not a count, so that it does not repeat after a rollback or
a restore.

The revision's table and triggers have no migration, because SQLite drops a table's triggers whenever a
migration rebuilds it. They are created after every `migrate` instead, and are not part of a backup.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from django.db import connection, transaction
from django.db.backends.utils import CursorWrapper

Revision = tuple[object, ...]

_TABLE = "challenge_revision"
_EVERY_CHANGE = ("INSERT", "UPDATE", "DELETE")
_TABLE_IN_QUERY = re.compile(r'(?:FROM|JOIN) "(\w+)"')


@dataclass(frozen=True)
class _Watch:
    """The changes to a table that give the site a new revision."""

    events: tuple[str, ...] = _EVERY_CHANGE
    rows_with: str = ""  # If a column is named, only the rows that have a value in it are watched.


_WATCHED = {
    "challenge_boardentry": _Watch(),
    "challenge_challenge": _Watch(),
    "challenge_formerslug": _Watch(),
    "challenge_inputbatch": _Watch(),
    "challenge_page": _Watch(),
    "challenge_phase": _Watch(),
    "challenge_picture": _Watch(),
    "challenge_protocol": _Watch(),
    "challenge_rescore": _Watch(),
    "challenge_sitesettings": _Watch(),
    "challenge_snapshot": _Watch(),
    "challenge_statistics": _Watch(),
    "challenge_task": _Watch(),
    # A new team, submission or run shows only once it has a leaderboard entry or has finished. Leaving these
    # inserts out keeps the revision while uploads pour in.
    "challenge_algorithmrun": _Watch(("UPDATE", "DELETE")),
    "challenge_submission": _Watch(("UPDATE", "DELETE")),
    "challenge_team": _Watch(("UPDATE", "DELETE")),
    # A leaderboard asks only about the jobs of its phase, which compute statistics.
    "challenge_job": _Watch(rows_with="phase_id"),
}

# Writers must not wait for each other here, or they could deadlock. So each takes a row that no other
# transaction holds, and the revision is made of all the rows.
_POSTGRES_FUNCTION = f"""
    CREATE OR REPLACE FUNCTION {_TABLE}_renew() RETURNS trigger LANGUAGE plpgsql AS $$
    BEGIN
        UPDATE {_TABLE} SET value = gen_random_uuid()
        WHERE id = (SELECT id FROM {_TABLE} ORDER BY id LIMIT 1 FOR UPDATE SKIP LOCKED);
        IF NOT FOUND THEN
            INSERT INTO {_TABLE} (value) VALUES (gen_random_uuid());
        END IF;
        RETURN NULL;
    END $$
"""
_SQLITE_RENEWAL = f"UPDATE {_TABLE} SET value = random()"


def current() -> Revision:
    """Return the site's revision. Read it before the tables, so that a change in between is never missed."""
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT value FROM {_TABLE} ORDER BY id")
        return tuple(cursor.fetchall())


@dataclass
class TablesRead:
    """The tables that some queries have read."""

    names: set[str] = field(default_factory=set)

    @property
    def are_watched(self) -> bool:
        """Return whether what was read stays true for as long as the site's revision stays the same."""
        return self.names <= _WATCHED.keys()


@contextmanager
def recording_tables() -> Iterator[TablesRead]:
    """Record which tables the queries inside the block read. Keep the database connection meanwhile."""
    tables = TablesRead()

    def record(execute: Callable[..., object], sql: str, *arguments: object) -> object:
        tables.names.update(_TABLE_IN_QUERY.findall(sql))
        return execute(sql, *arguments)

    with connection.execute_wrapper(record):
        yield tables


def install(**signal: object) -> None:
    """Create the revision's table and whichever triggers are missing. This receives `post_migrate`."""
    with connection.cursor() as cursor:
        tables = connection.introspection.table_names(cursor)
        existing = _trigger_names(cursor)
        missing = [
            _create_trigger(name, table, event, watch)
            for table, watch in _WATCHED.items()
            for event in watch.events
            if table in tables and (name := f"{table}_revise_on_{event.lower()}") not in existing
        ]
        if not missing:
            return
        with transaction.atomic():
            _create_table(cursor)
            for statement in missing:
                cursor.execute(statement)


def _trigger_names(cursor: CursorWrapper) -> set[str]:
    if connection.vendor == "postgresql":
        cursor.execute("SELECT tgname FROM pg_trigger WHERE pg_table_is_visible(tgrelid)")
    else:
        cursor.execute("SELECT name FROM sqlite_master WHERE type = 'trigger'")
    return {name for (name,) in cursor.fetchall()}


def _create_table(cursor: CursorWrapper) -> None:
    """Create the revision's table, with a new revision, since a table may have changed without a trigger."""
    if connection.vendor == "postgresql":
        cursor.execute(f"CREATE TABLE IF NOT EXISTS {_TABLE} (id serial PRIMARY KEY, value uuid NOT NULL)")
        cursor.execute(f"INSERT INTO {_TABLE} (value) VALUES (gen_random_uuid())")
        cursor.execute(_POSTGRES_FUNCTION)
    else:
        cursor.execute(
            f"CREATE TABLE IF NOT EXISTS {_TABLE} (id integer PRIMARY KEY, value integer NOT NULL)"
        )
        cursor.execute(f"REPLACE INTO {_TABLE} VALUES (1, random())")


def _create_trigger(name: str, table: str, event: str, watch: _Watch) -> str:
    """Return the SQL statement that creates one trigger."""
    start = f"CREATE TRIGGER {name} AFTER {event} ON {table}"
    row = "OLD" if event == "DELETE" else "NEW"
    each_row = "FOR EACH ROW" + (f" WHEN ({row}.{watch.rows_with} IS NOT NULL)" if watch.rows_with else "")
    if connection.vendor == "postgresql":
        return f"{start} {each_row if watch.rows_with else ''} EXECUTE FUNCTION {_TABLE}_renew()"
    return f"{start} {each_row} BEGIN {_SQLITE_RENEWAL}; END"
