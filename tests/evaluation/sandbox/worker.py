"""A stand-in for a worker: run an image's archive, and print the outcome. Optionally give up root first."""

import json
import os
import sys
from pathlib import Path

from evaluation.sandbox import engines
from evaluation.sandbox.description import Description, Limits, Mount
from tests.support.container_images import key_of

if __name__ == "__main__":
    folder = Path(sys.argv[1])
    if sys.argv[2:] and os.geteuid() == 0:
        sys.executable = "/usr/bin/python3"  # This user may be unable to reach our Python, or our keeper.
        sys.modules["evaluation.sandbox.host.keeper"].__file__ = str(folder / "keeper.py")
        os.setgroups([])
        os.setgid(int(sys.argv[2]))
        os.setuid(int(sys.argv[2]))
    os.umask(0o077)
    engine, archive = engines.find(folder / "cache", 10**9), folder / "image.tar"
    mounts = [Mount(folder / "inputs", "/input", writable=True)]
    with engine.image(key_of(archive), lambda: archive, lambda: None) as image:
        description = Description(image, mounts, "/output", folder / "output", Limits(seconds=20))
        outcome = engine.run(description, lambda: None)
    print(json.dumps([outcome.cause, outcome.log]))
