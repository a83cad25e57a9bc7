"""What lets several hosts be one site: the storage's mark, locks, and a web process's connections."""

import io
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection, connections, transaction

from challenge.domain.common import locks, outages
from challenge.infrastructure import connection_pool, database, storage_marker
from challenge.models import Pairing, Phase
from tests.site.support.world import at_once
from tests.support.servers import wait_for


def test_database_and_storage_take_only_each_other(settings, tmp_path):
    def use(name):
        folder = {
            "BACKEND": "challenge.infrastructure.storage.DurableStorage",
            "OPTIONS": {"location": tmp_path / name},
        }
        settings.STORAGES = settings.STORAGES | {"default": folder}

    use("first")
    storage_marker.require()
    storage_marker.require()
    use("empty")
    with pytest.raises(storage_marker.WrongStorage, match="is not this database's"):
        storage_marker.require()
    use("first")
    Pairing.objects.all().delete()
    with pytest.raises(storage_marker.WrongStorage, match="belongs to another database"):
        storage_marker.require()


def test_shared_lock_keeps_out_only_an_exclusive_one():
    with database.site_lock("x", shared=True), database.site_lock("x", shared=True, wait=False):
        with pytest.raises(database.Locked), database.site_lock("x", wait=False):
            pass
        with database.site_lock("y", wait=False):
            pass


@pytest.mark.long
@pytest.mark.commits
def test_process_that_freezes_in_a_transaction_loses_its_locks(world, monkeypatch):
    if connection.vendor != "postgresql":
        pytest.skip("SQLite has one host, and no such limit.")
    phase = world.phase(None)
    monkeypatch.setattr(database, "_idle_seconds", lambda: 1)
    connection.close()

    def rename(title):
        with transaction.atomic():
            Phase.objects.filter(pk=locks.lock_phase(phase).pk).update(title=title)

    def freeze():
        with transaction.atomic():
            locks.lock_phase(phase)
            at_once(rename, ["The other's"])  # It would wait for ever.
            rename("The frozen one's")

    with pytest.raises(Exception, match=r"connection|idle") as raised:
        freeze()
    connection.close()
    assert (outages.as_refusal(raised.value).code, Phase.objects.get().title) == (
        "no-database",
        "The other's",
    )


@pytest.mark.commits
def test_requests_that_wait_for_their_bodies_hold_no_connection():
    senders = connection_pool.CONNECTIONS + 4
    all_waiting, used = threading.Barrier(senders, timeout=30), set()

    class Slow(io.BytesIO):
        def read(self, size=-1):
            all_waiting.wait()
            return super().read(size)

    def application(environ, start_response):
        before = Phase.objects.count()
        body = environ["wsgi.input"].read(1)
        used.add(connections["default"])
        return before, body, Phase.objects.count()

    pooled = connection_pool.ConnectionPool(application)
    with ThreadPoolExecutor(senders) as threads:
        answers = list(threads.map(lambda _: pooled({"wsgi.input": Slow(b"x")}, None), range(senders)))
    while not pooled._idle.empty():
        pooled._idle.get().connection.close()
    assert answers == [(0, b"x", 0)] * senders
    assert len(used) <= connection_pool.CONNECTIONS


def test_uploads_work_two_at_a_time_and_keep_neither_pages_nor_each_other_from_the_storage():
    uploads = connection_pool.CONNECTIONS * 2
    all_at_the_storage, page_is_served = threading.Barrier(uploads), threading.Event()
    working, most = [], []

    def application(environ, start_response):
        if environ["is_page"]:
            wait_for(lambda: len(working) == 2, seconds=10)
            page_is_served.set()
            return []
        with connection_pool.behind_pages(connection_pool.ACCEPTING):
            with connection_pool.released():
                all_at_the_storage.wait(10)
            working.append(None)
            assert page_is_served.wait(10)
            most.append(len(working))
            working.pop()
        return []

    pooled = connection_pool.ConnectionPool(application)
    with ThreadPoolExecutor(uploads + 1) as threads:
        requests = ({"wsgi.input": io.BytesIO(), "is_page": n == uploads} for n in range(uploads + 1))
        list(threads.map(lambda environ: pooled(environ, None), requests))
    assert (len(most), max(most)) == (uploads, 2)
