"""A broker that has gone silent delays few uploads."""

import socket

from challenge.infrastructure import broker


def test_after_a_timeout_no_message_is_tried_for_a_while(monkeypatch, caplog):
    monkeypatch.setattr(broker, "_paused_until", 0.0)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        connect, url = broker.app.connection_for_write, f"redis://127.0.0.1:{silent.getsockname()[1]}/0"
        monkeypatch.setattr(
            broker.app, "connection_for_write", lambda **options: connect(url, transport="redis", **options)
        )
        for _ in range(3):
            broker.wake("cpu")
    assert caplog.text.count("Could not wake") == 1

    broker._paused_until -= broker._PAUSE_SECONDS
    for _ in range(2):  # A refused connection fails at once, and causes no pause.
        broker.wake("cpu")
    assert caplog.text.count("Could not wake") == 3
