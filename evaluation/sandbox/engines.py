"""Find the engine that runs sandboxes on this host. There is no way to run an image without one."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

from evaluation.contract import Unavailable

if TYPE_CHECKING or sys.platform == "linux":  # The client imports this module on any system.
    from evaluation.sandbox.base_engine import Engine
    from evaluation.sandbox.bubblewrap.engine import Bubblewrap
    from evaluation.sandbox.docker.engine import DockerOrPodman
    from evaluation.sandbox.host.settings import read_settings
    from evaluation.sandbox.sessions import Session
else:
    Engine = Session = object

__all__ = ["Engine", "Session", "find"]


def find(cache_folder: Path, budget_bytes: int) -> Engine:
    """Return this host's engine. Raise Unavailable, with what to install or allow, if it does not work.

    It is bubblewrap, unless MEDALIST_SANDBOX_ENGINE names Docker or Podman.
    """
    if sys.platform != "linux":
        raise Unavailable("Algorithms run only on Linux. Use a Linux host, a virtual machine or WSL 2.")
    settings = read_settings()
    if settings.engine == "bubblewrap":
        bubblewrap = Bubblewrap(settings, cache_folder, budget_bytes)
        bubblewrap.check_once()
        return bubblewrap
    engine = DockerOrPodman(settings, cache_folder, budget_bytes)
    engine.check()
    return engine
