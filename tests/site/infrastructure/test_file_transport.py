from concurrent.futures import ThreadPoolExecutor

from kombu import Connection


def connect(folder):
    return Connection(
        transport="challenge.infrastructure.file_transport:Transport",
        transport_options={"folder": str(folder)},
    )


def test_each_message_is_taken_once_and_unreadable_ones_are_skipped(tmp_path):
    with connect(tmp_path) as connection:
        for number in range(100):
            connection.SimpleQueue("cpu").put(number)
    for name, text in [("0-a.json", '{"half'), ("0-b.json", "[]"), ("0-c.part", "")]:
        (tmp_path / "cpu" / name).write_text(text)

    def drain(_):
        with connect(tmp_path) as connection:
            channel = connection.SimpleQueue("cpu", no_ack=True).queue
            return [message.payload for message in iter(lambda: channel.get(no_ack=True), None)]

    with ThreadPoolExecutor(4) as pool:
        assert sorted(number for taken in pool.map(drain, range(4)) for number in taken) == list(range(100))
    assert [path.name for path in tmp_path.rglob("*") if path.is_file()] == ["0-c.part"]
