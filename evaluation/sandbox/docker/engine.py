"""The Docker and Podman engine: load an image under a name of our own, and run it in a confined container."""

import os
import secrets
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from evaluation.contract import Unavailable
from evaluation.sandbox.archives.layouts import IMAGE_NAME, TAG, runnable_image, write_layout
from evaluation.sandbox.archives.manifests import RunSettings
from evaluation.sandbox.base_engine import Engine
from evaluation.sandbox.description import KB, Description, Image, Mount, Supervise
from evaluation.sandbox.docker.client import Client
from evaluation.sandbox.docker.running import ContainerSandbox, writable_bytes
from evaluation.sandbox.host import folders, gpus
from evaluation.sandbox.host.cache import Cache, Workspace
from evaluation.sandbox.host.keeper import Job
from evaluation.sandbox.host.kept import KeptProcess
from evaluation.sandbox.host.settings import HostSettings, find_programs
from evaluation.sandbox.host.tools import run_tool
from evaluation.sandbox.watchdog import Sandbox

_REPOSITORY = "localhost/medalist-algorithm"
_LOAD_SECONDS = 3600


class DockerOrPodman(Engine):
    """The engine holds the images. The cache has an entry for each, so that they stay within its budget."""

    def __init__(self, settings: HostSettings, cache_folder: Path, budget_bytes: int) -> None:
        package = "docker.io" if settings.engine == "docker" else "podman"
        programs = find_programs({settings.engine: package, "skopeo": "skopeo", "busybox": "busybox-static"})
        self._client = Client(programs[settings.engine], programs["busybox"], settings)
        self._skopeo = programs["skopeo"]
        super().__init__(settings, Cache(cache_folder, budget_bytes, on_removal=self._remove_image))

    def check(self, *, gpu: bool = False) -> str:
        with self._client.busybox.open("rb") as program:
            if b"/ld-" in program.read(2048):  # It names a dynamic loader, which an image need not have.
                raise Unavailable(f"{self.name} needs a static busybox. Install busybox-static.")
        answer = self._client.call(["info"], seconds=20)
        if answer.returncode:
            raise Unavailable(f"`{self.name} info` fails for the worker's user: {_last_line(answer.stderr)}")
        if gpu:
            gpus.find_devices(self.settings.gpus)
        return f"{self.name} answers. No container was tried."

    @contextmanager
    def image(self, key: str, fetch: Callable[[], Path], supervise: Supervise) -> Iterator[Image]:
        name = f"{_REPOSITORY}:{key}"

        def build(workspace: Workspace) -> None:
            self._load(fetch(), name, workspace, supervise)

        def was_pruned(entry: Path) -> bool:
            return self._client.call(["image", "inspect", name], supervise).returncode != 0

        with self._cache.use(f"{self.name}-{key}", IMAGE_NAME, build, supervise, was_pruned) as entry:
            yield runnable_image(
                RunSettings.model_validate_json((entry / "settings.json").read_bytes()), name
            )

    def _load(self, archive: Path, name: str, workspace: Workspace, supervise: Supervise) -> None:
        """Load a rewritten copy. The team's own archive could replace any image of the host, by its tags."""
        source, converted = workspace.scratch / "layout", workspace.scratch / "converted"
        layout = write_layout(archive, source, supervise, workspace.reserve)
        converted.mkdir()
        places = [f"oci:{source}:{TAG}", f"docker-archive:{converted}/image.tar:{name}"]
        job = Job(
            program=str(self._skopeo),
            arguments=["--insecure-policy", "--tmpdir", str(converted), "copy", "--quiet", *places],
            environment={"HOME": str(converted)},
        )
        run_tool(job, converted, archive, workspace, supervise)
        answer = self._client.call(["load", "--input", f"{converted}/image.tar"], supervise, _LOAD_SECONDS)
        if answer.returncode:
            raise OSError(f"{self.name} could not load an image: {_last_line(answer.stderr)}")
        (workspace.entry / "settings.json").write_text(layout.settings.model_dump_json(), encoding="utf-8")

    def _remove_image(self, entry: Path) -> None:
        engine, _, key = entry.name.partition("-")
        if engine == self.name:
            self._client.call(["rmi", f"{_REPOSITORY}:{key}"])

    def _needs_copy(self, mount: Mount) -> bool:
        return mount.writable or super()._needs_copy(mount)

    @contextmanager
    def _start(self, description: Description, scratch: Path, supervise: Supervise) -> Iterator[Sandbox]:
        if description.gpu:
            gpus.find_devices(self.settings.gpus)
        name, output_folder = f"medalist-{secrets.token_hex(8)}", scratch / "output"
        output_folder.mkdir()
        folders.give_to(self.settings.user, output_folder)
        copied_bytes = writable_bytes(description, supervise)
        program = str(self._client.program)
        job = Job(
            program=program,
            arguments=self._client.run_arguments(description, name, output_folder),
            environment=self._client.environment,
            on_end=[program, "rm", "--force", *(["--time=0"] if self.name == "podman" else []), name],
        )
        with ExitStack() as stack:
            output = os.open(output_folder, os.O_RDONLY | os.O_DIRECTORY)
            stack.callback(os.close, output)
            process = stack.enter_context(KeptProcess(job, scratch.parent, description.limits.log_kb * KB))
            process.wait_until_ready(supervise)
            yield ContainerSandbox(
                process, self._client, name, description, output, copied_bytes, supervise, stack
            )


def _last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2][:300]
