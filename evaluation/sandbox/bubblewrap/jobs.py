"""Write bubblewrap's options, for an image's sandbox and for the programs that unpack an image."""

from collections.abc import Sequence
from pathlib import Path

from evaluation.sandbox.bubblewrap import image_files
from evaluation.sandbox.bubblewrap.running import PAGE_BYTES
from evaluation.sandbox.bubblewrap.system_calls import compile_filter
from evaluation.sandbox.description import MB, Description, Limits
from evaluation.sandbox.host import gpus
from evaluation.sandbox.host.keeper import Job
from evaluation.sandbox.watchdog import SPARE_BYTES, SPARE_PROCESSES

# A Path among the options is a file of the host that the sandbox's user may be unable to reach.
Options = list[str | int | Path]

_ISOLATION: Options = [
    *(
        "--unshare-user",
        "--unshare-ipc",
        "--unshare-pid",
        "--unshare-net",
        "--unshare-uts",
        "--unshare-cgroup",
    ),
    *("--disable-userns", "--cap-drop", "ALL", "--new-session", "--die-with-parent", "--clearenv"),
    *("--hostname", image_files.HOSTNAME),
]
_HOST_PROGRAM_FOLDERS = ("/usr", "/bin", "/lib", "/lib64", "/etc/ld.so.cache")
_CPU_FOLDER = "/sys/devices/system/cpu"  # PyTorch and ONNX Runtime read the processor's layout here.


def make_job(
    bubblewrap: Path,
    options: Options,
    command: Sequence[str],
    *,
    user: int | None,
    limits: Limits,
    cgroup: Path | None = None,
) -> Job:
    """Describe a run of bubblewrap to the keeper. Every sandbox gets the same isolation."""
    options = [*_ISOLATION, *options]
    if any("\0" in str(option) for option in options):
        raise ValueError("An option of the sandbox holds a NUL.")
    return Job(
        program=str(bubblewrap),
        arguments=list(command),
        options=[str(option) for option in options],
        host_paths=[position for position, option in enumerate(options) if isinstance(option, Path)],
        system_call_filter=compile_filter().hex(),
        user=user,
        cgroup=str(cgroup) if cgroup else None,
        max_processes=limits.processes + SPARE_PROCESSES,
    )


def tool_options(program: Path, work: Path) -> tuple[Options, str]:
    """Return the options under which a program of the host may write only to /work, and its path there."""
    options: Options = ["--proc", "/proc", "--dev", "/dev", "--bind", work, "/work", "--chdir", "/work"]
    options += ["--symlink", "/work", "/tmp", "--symlink", "/work", "/var/tmp", "--setenv", "HOME", "/work"]
    for folder in _HOST_PROGRAM_FOLDERS:
        options += ["--ro-bind-try", folder, folder]
    options += ["--ro-bind", program, "/tool/bin/program"]
    if (libraries := program.parent.parent / "lib").is_dir():  # As in a conda environment.
        options += ["--ro-bind", libraries, "/tool/lib"]
    return options, "/tool/bin/program"


def image_options(description: Description, layer: Path, gpu: gpus.Gpus | None) -> tuple[Options, str]:
    """Return the options for an image's sandbox, and where its output folder is. Write the folder `layer`."""
    image, limits, root = description.image, description.limits, Path(description.image.location)
    account = image_files.find_account(root, image.user)
    working_directory = description.working_directory or image.working_directory
    targets = [description.output_target, *(mount.target for mount in description.mounts)]
    places = image_files.add_mount_points(
        root, layer, targets + ([gpus.TARGET] if gpu else []), working_directory
    )
    environment = {"HOME": account.home, "HOSTNAME": image_files.HOSTNAME, **image.environment}
    environment |= description.environment

    options: Options = ["--uid", account.uid, "--gid", account.gid, "--chdir", working_directory]
    options += ["--overlay-src", root, "--overlay-src", layer, "--tmp-overlay", "/"]
    options += ["--proc", "/proc", "--dev", "/dev", "--tmpfs", "/sys"]
    options += _capped_folder("/dev/shm", limits.shm_mb * MB) + _capped_folder("/tmp", limits.tmp_mb * MB)
    if gpu is None:
        options += ["--ro-bind-try", _CPU_FOLDER, _CPU_FOLDER]
    else:
        options += _gpu_options(gpu, places[gpus.TARGET])
        environment = gpus.with_driver_paths(environment)
    options += ["--remount-ro", "/dev", "--remount-ro", "/sys"]
    for mount in description.mounts:
        if mount.writable:
            options += ["--overlay-src", mount.source, "--tmp-overlay", places[mount.target]]
        else:
            options += ["--ro-bind", mount.source, places[mount.target]]
    output = places[description.output_target]
    options += _capped_folder(output, limits.output_mb * MB + limits.output_files * PAGE_BYTES)
    for name, value in environment.items():
        options += ["--setenv", name, value]
    return options, output


def _capped_folder(target: str, size: int) -> Options:
    return ["--perms", "1777", "--size", size + SPARE_BYTES, "--tmpfs", target]


def _gpu_options(gpu: gpus.Gpus, target: str) -> Options:
    options: Options = ["--tmpfs", target]
    for folder in ("/sys/devices", "/sys/bus/pci", "/sys/module"):  # The driver finds its GPUs through these.
        options += ["--ro-bind-try", folder, folder]
    for device in gpu.devices:
        options += ["--dev-bind", device, f"/dev/{device.name}"]
    for name, path in gpu.files.items():
        options += ["--ro-bind", path, f"{target}/{name}"]
    return [*options, "--remount-ro", target]
