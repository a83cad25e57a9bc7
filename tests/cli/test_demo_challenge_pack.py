"""Grand Challenge's own example algorithm runs with its Python files unchanged.

Set MEDALIST_TEST_DEMO_PACK to a checkout of github.com/DIAGNijmegen/demo-challenge-pack, and install fastapi
and uvicorn. The image holds this environment's PyTorch, so the test needs about 15 GB of disk.
"""

import hashlib
import json
import re
import shutil
import subprocess
import tarfile
from importlib import metadata
from pathlib import Path

import numpy as np
import pytest
from packaging.requirements import Requirement
from typer.testing import CliRunner

from challenge.cli import app
from tests.evaluation.algorithms.phases import make_phase, read_zip
from tests.support import clones
from tests.support.container_images import busybox_layer, configuration_of, python_layer, tar_of
from tests.support.files import read_folder, write_folder
from tests.support.label_maps import picture

pytestmark = pytest.mark.long
_UNUSED = {"triton", "cuda-bindings"}


def with_dependencies(names):
    found, todo = {}, [Requirement(name) for name in names]
    while todo:
        wanted = todo.pop()
        key = (wanted.name.lower(), frozenset(wanted.extras))
        if key not in found and wanted.name not in _UNUSED:
            found[key] = metadata.distribution(wanted.name)
            for needed in map(Requirement, found[key].requires or []):
                extras = wanted.extras or [""]
                if not needed.marker or any(needed.marker.evaluate({"extra": extra}) for extra in extras):
                    todo.append(needed)
    return found.values()


def build_image(example, folder):
    """Do what the example's Dockerfile does, with this Python in place of PyTorch's base image."""
    with tarfile.open(folder / "packages.tar", "w", dereference=True) as layer:
        packages = with_dependencies(["torch", *(example / "requirements.txt").read_text().split()])
        files = {str(file): Path(file.locate()) for package in packages for file in package.files}
        for name, path in files.items():
            if ".." not in name and path.is_file():
                layer.add(path, f"usr/local/lib/packages/{name}")
    own = {f"opt/app/{name}": example / name for name in ("app.py", "inference.py")}
    own["etc/passwd"] = "user:x:999:999::/home/user:/bin/sh\n"
    binaries = [path for name, path in files.items() if ".so" in name and path.is_file()]
    needed = subprocess.run(["ldd", *binaries], capture_output=True, text=True).stdout
    for library in re.findall(r"=> ((?:/usr)?/lib/\S+) \(0x", needed):
        own[f"usr/local/lib/{Path(library).name}"] = Path(library)
    small = {
        "shell.tar": busybox_layer(),
        "python.tar": python_layer(),
        "app.tar": tar_of(own),
    }
    environment = {
        "PYTHONHOME": "/usr/local",
        "PYTHONPATH": "/usr/local/lib/packages",
        "LD_LIBRARY_PATH": "/usr/local/lib",
        "PYTHONUNBUFFERED": "1",
    }
    configuration = configuration_of(
        list(small.values()),
        entrypoint=["python", "app.py"],
        env=environment,
        user="user",
        workdir="/opt/app",
        labels={"org.grand-challenge.api-method": "invoke"},
    )
    with (folder / "packages.tar").open("rb") as file:
        configuration["rootfs"]["diff_ids"].append(
            f"sha256:{hashlib.file_digest(file, 'sha256').hexdigest()}"
        )
    manifest = [{"Config": "config.json", "RepoTags": ["example:latest"], "Layers": [*small, "packages.tar"]}]
    write_folder(
        folder,
        small
        | {"config.json": json.dumps(configuration).encode(), "manifest.json": json.dumps(manifest).encode()},
    )
    with tarfile.open(folder.with_suffix(".tar"), "w") as archive:
        for path in sorted(folder.iterdir()):
            archive.add(path, path.name)
    shutil.rmtree(folder)
    return folder.with_suffix(".tar")


def test_the_example_algorithm_runs_and_is_scored(tmp_path, monkeypatch):
    pack = Path(clones.demo_challenge_pack(), "test-phase")
    example = pack / "example_algorithm"
    monkeypatch.setenv("MEDALIST_CACHE", str(tmp_path / "cache"))
    (tmp_path / "image").mkdir()
    image = build_image(example, tmp_path / "image")
    weights = shutil.make_archive(tmp_path / "weights", "gztar", example / "model")

    def run(inputs, outputs):
        arguments = ["algorithm", "run", image, "--input", inputs, "--output", outputs, "--json"]
        result = CliRunner().invoke(
            app, [*map(str, arguments), "--profile", "grand-challenge", "--weights", weights]
        )
        assert result.exit_code == 0, result.output
        print(result.stdout)  # The log and the time, for `pytest -s`.
        return read_folder(outputs)

    # Its own test input. The example predicts numpy.eye(4, 2) for every case.
    assert list(run(example / "test/input/interf0", tmp_path / "own")) == [
        "images/binary-vessel-segmentation/output.mha"
    ]

    # The cases of its archive, as a phase's hidden inputs.
    masks = {"case0": np.eye(4, 2), "case1": np.eye(4, 2), "case2": np.ones((4, 2))}
    phase = make_phase(
        tmp_path,
        "segmentation",
        {f"{case}.png": picture(mask.astype(np.uint8)) for case, mask in masks.items()},
        read_folder(pack / "upload_to_archive"),
        {"metrics": ["dice"]},
        profile="grand-challenge",
        examples=["case0"],
        batch_size=2,
        input_sockets=["color-fundus-image=images/color-fundus", "age-in-months.json"],
    )
    outputs = run(write_folder(tmp_path / "batch", read_zip(phase.hidden[0].path)), tmp_path / "hidden")
    cases = phase.score(lambda batch: outputs)["all"].cases
    assert [case.metrics["dice"] for case in cases] == [1, 2 * 2 / (2 + 8)]
    image.unlink()
