"""A new site's tables are created directly, and are those that the migrations give."""

import json
import subprocess
import sys

import pytest

from tests.support.data import ROOT
from tests.support.running_site import clean_environment
from tests.support.servers import postgres

DESCRIBE = """
import json, sys, django
django.setup()
from django.core.management import call_command
from django.db import connection
from challenge.infrastructure import new_database, revision

new_database.create_tables() if sys.argv[1] == "directly" else call_command("migrate", verbosity=0)
look, found = connection.introspection, {}
# Django finds the constraints of a model's Meta by their names, and all others by their columns.
options = [model._meta for model in django.apps.apps.get_models()]
named = {each.name for meta in options for each in (*meta.constraints, *meta.indexes)}
with connection.cursor() as cursor:
    for table in look.table_names():
        columns = look.get_table_description(cursor, table)
        constraints = look.get_constraints(cursor, table).items()
        constraints = [[name if name in named else "", each] for name, each in constraints]
        cursor.execute(f"SELECT count(*) FROM {table}")
        found[table] = {
            "rows": cursor.fetchone()[0],
            "columns": sorted(map(repr, columns)),
            "constraints": sorted(json.dumps(each, sort_keys=True) for each in constraints),
        }
    found["triggers"] = sorted(name for name in revision._trigger_names(cursor) if "RI_" not in name)
print(json.dumps(found))
"""


def schema(way, folder, **environment):
    variables = {"MEDALIST_DATA": str(folder / way), "DJANGO_SETTINGS_MODULE": "challenge.settings"}
    command = [sys.executable, "-c", DESCRIBE, way]
    return json.loads(
        subprocess.check_output(command, env=clean_environment() | variables | environment, cwd=ROOT)
    )


def test_on_sqlite(tmp_path):
    migrated = schema("by-migrations", tmp_path)
    assert migrated["challenge_submission"]["constraints"]
    assert schema("directly", tmp_path) == migrated


@pytest.mark.long
def test_on_postgresql(tmp_path):
    with postgres() as new_database:
        migrated = schema("by-migrations", tmp_path, DATABASE_URL=new_database())
        assert migrated["challenge_submission"]["constraints"]
        assert schema("directly", tmp_path, DATABASE_URL=new_database()) == migrated
