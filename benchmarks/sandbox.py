"""Time the sandbox, and watch its memory on a large image: python -m benchmarks.sandbox [GB]

The large image, of 5 GB by default, needs three times its size of temporary disk.
"""

import hashlib
import json
import os
import statistics
import sys
import tarfile
import tempfile
import time
from pathlib import Path

from evaluation.sandbox import engines, images
from evaluation.sandbox.description import Cause, Description, Limits, Mount
from tests.support.container_images import busybox_layer, configuration_of, key_of, write_image
from tests.support.memory import watching

RUNS = 40
FILE_BYTES = 250 * 10**6


def carry_on() -> None:
    pass


class Noise:
    """A stream of bytes that do not compress."""

    block = os.urandom(1 << 20)

    def read(self, size: int) -> bytes:
        return self.block[:size]


def write_large_image(folder: Path, gigabytes: float) -> Path:
    """Write an image in the old layout of `docker save`, whose command prints the size of its files."""
    with tarfile.open(folder / "large.tar", "w") as layer:
        for number in range(round(gigabytes * 10**9 / FILE_BYTES)):
            info = tarfile.TarInfo(f"model/{number}")
            info.size = FILE_BYTES
            layer.addfile(info, Noise())
    configuration = configuration_of([busybox_layer()], command=["sh", "-c", "wc -c /model/* | grep model"])
    with (folder / "large.tar").open("rb") as file:
        configuration["rootfs"]["diff_ids"].append(
            f"sha256:{hashlib.file_digest(file, 'sha256').hexdigest()}"
        )
    (folder / "base.tar").write_bytes(busybox_layer())
    (folder / "config.json").write_text(json.dumps(configuration))
    manifest = [{"Config": "config.json", "Layers": ["base.tar", "large.tar"]}]
    (folder / "manifest.json").write_text(json.dumps(manifest))
    with tarfile.open(folder / "image.tar", "w") as archive:
        for name in ("base.tar", "large.tar", "config.json", "manifest.json"):
            archive.add(folder / name, name)
            (folder / name).unlink()
    return folder / "image.tar"


def time_runs(folder: Path) -> None:
    """Time a whole case: find the engine and the cached image, run it, and copy its output."""
    archive = write_image(folder / "small.tar", "cp /input/scan /output/label")
    key, inputs = key_of(archive), folder / "inputs"
    inputs.mkdir()
    (inputs / "scan").write_bytes(os.urandom(10**6))
    seconds = []
    for _ in range(1 + RUNS):
        started = time.perf_counter()
        engine = engines.find(folder / "cache", 10**12)
        with engine.image(key, lambda: archive, carry_on) as image:
            description = Description(
                image, [Mount(inputs, "/input")], "/output", folder / "output", Limits()
            )
            assert engine.run(description, carry_on).cause == Cause.SUCCEEDED
        seconds.append(time.perf_counter() - started)
    print(
        f"A run, of {RUNS}: median {statistics.median(seconds[1:]):.3f} s, slowest {max(seconds[1:]):.3f} s"
    )


def watch_memory(folder: Path, gigabytes: float) -> None:
    archive = write_large_image(folder, gigabytes)
    engine = engines.find(folder / "cache", 10**12)
    with watching(os.getpid()) as memory:
        started = time.perf_counter()
        images.inspect(archive, archive.name)
        checked = time.perf_counter()
        with engine.image(f"large-{round(gigabytes * 1000)}", lambda: archive, carry_on) as image:
            unpacked = time.perf_counter()
            outcome = engine.run(Description(image, [], "/output", folder / "output", Limits()), carry_on)
    archive.unlink()
    read_bytes = sum(int(line.split()[0]) for line in outcome.log.splitlines())  # busybox counts in 32 bits.
    print(
        f"An image of {read_bytes / 10**9:g} GB: checked in {checked - started:.2f} s, unpacked in "
        f"{unpacked - checked:.1f} s, with at most {memory.peak / 10**6:.0f} MB in all processes"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        time_runs(Path(temporary))
        for size in (0.25, float(sys.argv[1]) if sys.argv[1:] else 5):
            watch_memory(Path(temporary), size)
