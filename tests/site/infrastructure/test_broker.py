"""A rush of jobs sends few messages and misses none, and a silent broker delays few uploads."""

import socket
import threading
import uuid

import pytest

from challenge.infrastructure import broker
from tests.support.servers import wait_for


@pytest.fixture
def queue():
    return f"queue-{uuid.uuid4().hex}"


def test_calls_during_a_message_share_one_later_message(monkeypatch, queue):
    sent = []

    def send_task(name, **options):
        if options["queue"] == queue:
            sent.append(name)
            for _ in range(50 if len(sent) == 1 else 0):
                broker.wake(queue)

    monkeypatch.setattr(broker.app, "send_task", send_task)
    broker.wake(queue)
    wait_for(lambda: len(sent) > 1 and queue not in broker._pausing, what="the later message")
    assert sent == ["medalist.wake"] * 2
    broker.wake(queue)
    assert len(sent) == 3


def test_a_silent_broker_is_given_up_on_and_tried_again_later(monkeypatch, caplog, queue):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        connect, url = broker.app.connection_for_write, f"redis://127.0.0.1:{silent.getsockname()[1]}/0"
        monkeypatch.setattr(
            broker.app, "connection_for_write", lambda **options: connect(url, transport="redis", **options)
        )
        broker.wake(queue)
    assert caplog.text.count(f"Could not wake a {queue} worker") == 1
    broker.wake(queue)
    wait_for(lambda: caplog.text.count(f"Could not wake a {queue} worker") == 2, what="the second attempt")


def test_a_process_without_spare_threads_goes_on_sending(monkeypatch, queue):
    def fail(timer):
        raise RuntimeError("can't start new thread")

    sent = []
    monkeypatch.setattr(broker.app, "send_task", lambda name, **options: sent.append(options["queue"]))
    monkeypatch.setattr(threading.Timer, "start", fail)
    broker.wake(queue)
    broker.wake(queue)
    assert sent.count(queue) == 2
