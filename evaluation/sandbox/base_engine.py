"""What all engines do alike. An engine itself only unpacks an image, and starts a sandbox."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import replace
from pathlib import Path

from evaluation.sandbox.archives.reading import throttled
from evaluation.sandbox.archives.weights import unpack_weights
from evaluation.sandbox.description import Cause, Description, Image, Mount, Outcome, Supervise
from evaluation.sandbox.host import folders
from evaluation.sandbox.host.cache import Cache, Workspace
from evaluation.sandbox.host.settings import HostSettings
from evaluation.sandbox.sessions import Session
from evaluation.sandbox.watchdog import Sandbox, Watchdog


class Engine(ABC):
    """Runs images. A fault of the host is never an outcome: it raises OSError or Unavailable."""

    def __init__(self, settings: HostSettings, cache: Cache) -> None:
        self.settings, self._cache = settings, cache

    @property
    def name(self) -> str:
        return self.settings.engine

    @abstractmethod
    def check(self, *, gpu: bool = False) -> str:
        """Try the engine, and describe it in a sentence. Raise Unavailable if it does not work."""

    @abstractmethod
    def image(
        self, key: str, fetch: Callable[[], Path], supervise: Supervise
    ) -> AbstractContextManager[Image]:
        """Make an image ready to run, and keep it so. Raise ImageRefused if its archive is unusable.

        `key` is the archive's SHA-256. `fetch` gives the archive, and is called only if it is not cached.
        """

    @abstractmethod
    def _start(
        self, description: Description, scratch: Path, supervise: Supervise
    ) -> AbstractContextManager[Sandbox]:
        """Start a sandbox whose mounts its user can use. Leaving the context ends it."""

    @contextmanager
    def folder(self, key: str, fetch: Callable[[], Path], supervise: Supervise) -> Iterator[Path]:
        """Unpack an archive of weights, with the same cache and arguments as `image`."""

        def build(workspace: Workspace) -> None:
            unpack_weights(fetch(), workspace.entry / "files", supervise, workspace.reserve)

        with self._cache.use(f"weights-{key}", "The archive of weights", build, supervise) as entry:
            yield entry / "files"

    def run(self, description: Description, supervise: Supervise) -> Outcome:
        """Run the command to its end, or until it passes a limit."""
        with self._cache.scratch() as scratch, self._prepare(description, scratch, supervise) as sandbox:
            watchdog = Watchdog(sandbox, description.limits, supervise)
            cause: Cause | None = None
            while cause is None:
                cause = watchdog.watch()
            return watchdog.finish(cause, description.output_folder)

    @contextmanager
    def serve(
        self, description: Description, supervise: Supervise, *, input_target: str, port: int = 4743
    ) -> Iterator[Session]:
        """Open a session with an image that is a server. Each call's inputs appear at `input_target`."""
        with self._cache.scratch() as scratch:
            inputs = scratch / "inputs"
            inputs.mkdir()
            served = replace(description, mounts=[*description.mounts, Mount(inputs, input_target)])
            session = Session(
                lambda: self._prepare(served, scratch, supervise), inputs, description.limits, port, supervise
            )
            with closing(session):
                yield session

    @contextmanager
    def _prepare(self, description: Description, scratch: Path, supervise: Supervise) -> Iterator[Sandbox]:
        """Start a sandbox, with copies in place of the mounts that its user could not use."""
        own = scratch / "sandbox"
        own.mkdir()
        try:
            mounts = []
            for number, mount in enumerate(description.mounts):
                source = mount.source.resolve(strict=True)
                if not mount.is_installed and self._needs_copy(replace(mount, source=source)):
                    folders.copy_for_everyone(source, own / f"copy-{number}", throttled(supervise))
                    source = own / f"copy-{number}"
                    folders.give_to(self.settings.user, source)
                mounts.append(replace(mount, source=source))
            command = description.image.command if description.command is None else description.command
            # A command that does not exist gives an image without one its proper cause.
            ready = replace(description, mounts=mounts, command=command or ["/no-command"])
            with self._start(ready, own, supervise) as sandbox:
                yield sandbox
        finally:
            folders.remove(own)

    def _needs_copy(self, mount: Mount) -> bool:
        return not folders.is_usable_by(self.settings.user, mount.source, for_writing=mount.writable)
