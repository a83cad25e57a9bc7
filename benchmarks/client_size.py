"""Install the client from a site's wheel into an empty environment, beside the first release's client.

It counts the packages and the megabytes that pip adds. Modules are not compiled, which would add to both.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support import first_release
from tests.support.data import ROOT
from tests.support.running_site import RunningSite, clean_environment

WHEEL = "medalist-0.1.0-py3-none-any.whl"


def run(*command: object, cwd: Path) -> str:
    environment = clean_environment() | {"PYTHONPATH": "", "PIP_DISABLE_PIP_VERSION_CHECK": "1"}
    return subprocess.check_output(list(map(str, command)), cwd=cwd, env=environment, text=True)


def contents(environment: Path) -> tuple[int, float]:
    """Return the number of packages in a virtual environment, and its megabytes."""
    packages = json.loads(run(environment / "bin/pip", "list", "--format=json", cwd=environment))
    files = (path for path in environment.rglob("*") if path.is_file() and not path.is_symlink())
    return len(packages), sum(path.stat().st_size for path in files) / 1e6


def measure(code: Path, folder: Path) -> tuple[int, float]:
    folder.mkdir()
    # The site is installed, since its wheel repeats the installed requirements.
    run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder / "built", cwd=code)
    target, environment = folder / "site", folder / "venv"
    pip = (sys.executable, "-m", "pip")
    run(*pip, "install", "-q", "--no-deps", "--target", target, folder / "built" / WHEEL, cwd=folder)
    run(sys.executable, "-m", "venv", environment, cwd=folder)
    empty = contents(environment)
    with RunningSite(folder, command=[target / "bin/medalist"], PYTHONPATH=str(target)) as site:
        url = f"{site.start('serve', '--no-workers').url}/client/{WHEEL}"
        run(environment / "bin/pip", "install", "-q", "--no-compile", url, cwd=folder)
    full = contents(environment)
    packages, megabytes = full[0] - empty[0], full[1] - empty[1]
    print(f"{folder.name:<8} {packages:3} packages, {megabytes:4.0f} MB", flush=True)
    return packages, megabytes


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        old = measure(first_release.unpack(Path(name, "code")), Path(name, "beb933a"))
        new = measure(ROOT, Path(name, "today"))
    print(f"{new[0] / old[0]:.2f}× the packages, and {new[1] / old[1]:.2f}× the megabytes")


if __name__ == "__main__":
    main()
