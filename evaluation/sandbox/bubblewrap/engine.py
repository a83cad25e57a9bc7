"""The bubblewrap engine: unpack an image with umoci, and run it under a throwaway layer."""

import os
import re
import subprocess
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import ClassVar

from evaluation.contract import Unavailable
from evaluation.sandbox.archives.layouts import IMAGE_NAME, TAG, runnable_image, write_layout
from evaluation.sandbox.archives.manifests import RunSettings
from evaluation.sandbox.archives.reading import ImageRefused
from evaluation.sandbox.base_engine import Engine
from evaluation.sandbox.bubblewrap import cgroups, image_files, jobs
from evaluation.sandbox.bubblewrap.running import BubblewrapSandbox
from evaluation.sandbox.description import KB, Description, Image, Limits, Supervise
from evaluation.sandbox.host import folders, gpus
from evaluation.sandbox.host.cache import Cache, Workspace
from evaluation.sandbox.host.kept import KeptProcess
from evaluation.sandbox.host.settings import HostSettings, find_programs
from evaluation.sandbox.host.tools import run_tool
from evaluation.sandbox.watchdog import Sandbox

_MIN_BUBBLEWRAP = (0, 11)  # It brought overlays.
_MIN_LINUX = (5, 14)  # Since then, each user namespace counts its own processes.


class Bubblewrap(Engine):
    """Runs unpacked images as the worker's user or, if that is root, as a user without an account."""

    _known_to_work: ClassVar[set[tuple[Path, int | None, Path | None]]] = set()

    def __init__(self, settings: HostSettings, cache_folder: Path, budget_bytes: int) -> None:
        self._programs = find_programs({"bwrap": "bubblewrap", "umoci": "umoci", "skopeo": "skopeo"})
        super().__init__(settings, Cache(cache_folder, budget_bytes))

    def check_once(self) -> None:
        """Check the engine, unless this process has seen it work. A later fault shows in the run itself."""
        set_up = (self._programs["bwrap"], self.settings.user, self.settings.cgroup)
        if set_up not in self._known_to_work:
            self.check()
            self._known_to_work.add(set_up)

    def check(self, *, gpu: bool = False) -> str:
        command = [str(self._programs["bwrap"]), "--version"]
        version = subprocess.run(command, env={}, capture_output=True, text=True, check=False).stdout.strip()
        if _version(version) < _MIN_BUBBLEWRAP:
            raise Unavailable(
                f"Algorithms need bubblewrap 0.11 or later, and this host has {version or 'a broken one'}. "
                "Upgrade it, or install conda-forge's."
            )
        if _version(os.uname().release) < _MIN_LINUX:
            raise Unavailable(f"Algorithms need Linux 5.14 or later, and this host has {os.uname().release}.")
        # A sandbox is built around an empty image. That its command is missing does not matter.
        with self._cache.scratch() as scratch:
            (scratch / "image").mkdir()
            folders.give_to(self.settings.user, scratch / "image")
            image = Image(location=str(scratch / "image"))
            self.run(Description(image, [], "/output", scratch / "output", Limits(), gpu=gpu), lambda: None)
        limited_by = f"the cgroup {self.settings.cgroup}" if self.settings.cgroup else "a watchdog"
        return f"{version} works. Memory is limited by {limited_by}."

    @contextmanager
    def image(self, key: str, fetch: Callable[[], Path], supervise: Supervise) -> Iterator[Image]:
        def build(workspace: Workspace) -> None:
            self._unpack(fetch(), workspace, supervise)

        name = f"image-{key}-{self.settings.user or os.geteuid()}"  # Its files belong to that user.
        with self._cache.use(name, IMAGE_NAME, build, supervise) as entry:
            settings = RunSettings.model_validate_json((entry / "settings.json").read_bytes())
            yield runnable_image(settings, str(entry / "root"))

    def _unpack(self, archive: Path, workspace: Workspace, supervise: Supervise) -> None:
        """Unpack an image's layers. They are hostile, so the programs that read them are sandboxed too."""
        work, source = workspace.scratch / "work", "layout"
        layout = write_layout(archive, work / source, supervise, workspace.reserve)
        for name in ("converted", "unpacked"):
            (work / name).mkdir()
        folders.give_to(self.settings.user, work)

        def run(program: str, arguments: list[str], writes_to: str) -> None:
            options, path = jobs.tool_options(self._programs[program], work)
            job = jobs.make_job(
                self._programs["bwrap"], options, [path, *arguments], user=self.settings.user, limits=Limits()
            )
            run_tool(job, work / writes_to, archive, workspace, supervise)

        if layout.has_zstd_layers:  # Debian's umoci cannot read them.
            to_gzip = ["--dest-compress", "--dest-compress-format", "gzip", "--dest-compress-level", "1"]
            places = [f"oci:{source}:{TAG}", f"oci:converted:{TAG}"]
            run("skopeo", ["--insecure-policy", "copy", "--quiet", *to_gzip, *places], "converted")
            source = "converted"
        run(
            "umoci",
            ["raw", "unpack", "--rootless", "--image", f"{source}:{TAG}", "unpacked/root"],
            "unpacked",
        )
        root = (work / "unpacked" / "root").rename(workspace.entry / "root")
        if root.is_symlink() or not root.is_dir():
            raise ImageRefused("damaged", f"{IMAGE_NAME} is damaged: its top folder is not a folder.")
        image_files.find_account(root, layout.settings.User or "")
        (workspace.entry / "settings.json").write_text(layout.settings.model_dump_json(), encoding="utf-8")

    @contextmanager
    def _start(self, description: Description, scratch: Path, supervise: Supervise) -> Iterator[Sandbox]:
        settings, limits = self.settings, description.limits
        gpu = gpus.find_gpus(settings.gpus) if description.gpu else None
        options, output_target = jobs.image_options(description, scratch / "layer", gpu)
        folders.give_to(settings.user, scratch / "layer")
        with ExitStack() as stack:
            cgroup = None
            if settings.cgroup is not None:
                cgroup = stack.enter_context(cgroups.limited_cgroup(settings.cgroup, limits))
            command = description.command or []
            job = jobs.make_job(
                self._programs["bwrap"], options, command, user=settings.user, limits=limits, cgroup=cgroup
            )
            process = stack.enter_context(KeptProcess(job, scratch.parent, limits.log_kb * KB))
            process.wait_until_ready(supervise)
            sandbox = BubblewrapSandbox(process, output_target, cgroup, stack)
            process.release()
            yield sandbox


def _version(text: str) -> tuple[int, ...]:
    return tuple(int(number) for number in re.findall(r"\d+", text)[:2])
