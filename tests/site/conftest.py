"""The site's tests run on SQLite, or on PostgreSQL with Redis. Jobs run in a real verifier process.

A test runs in one transaction that is rolled back, which is much quicker than emptying every table. One that
needs real commits, for other threads, processes or `on_commit`, is marked `commits`.
"""

import pytest
from django.core.cache import caches

from challenge.domain.common import rubrics
from challenge.infrastructure import queues
from tests.site.support.world import World
from workers.runner import Runner


@pytest.fixture(scope="session")
def runner(toy_kinds):
    with Runner(queues.NAMES, "tests") as runner:
        yield runner


@pytest.fixture(autouse=True)
def world(db, runner):
    for cache in caches.all():
        cache.clear()
    runner.rests_until = 0
    rubrics._read.cache_clear()
    rubrics._warnings.cache_clear()
    return World(runner)
