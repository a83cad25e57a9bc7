from dataclasses import replace

import pytest

from evaluation.sandbox import engines
from evaluation.sandbox.description import Description, Limits
from tests.support.container_images import key_of, write_image

# Every test is bounded in itself too, in case a limit fails.
SMALL = {"seconds": 20, "memory_mb": 300, "processes": 100, "tmp_mb": 20, "shm_mb": 20, "output_mb": 20}


def carry_on():
    pass


@pytest.fixture(scope="package")
def cache(tmp_path_factory):
    """A cache under a folder of mode 700, as a site's data folder is."""
    folder = tmp_path_factory.mktemp("private")
    folder.chmod(0o700)
    return folder / "cache"


@pytest.fixture(scope="package")
def engine(cache):
    return engines.find(cache, 10**9)


@pytest.fixture(scope="package")
def busybox(engine, tmp_path_factory):
    archive = write_image(tmp_path_factory.mktemp("image") / "busybox.tar", "true", env={"OF_IMAGE": "kept"})
    with engine.image(key_of(archive), lambda: archive, carry_on) as image:
        yield image


@pytest.fixture
def describe(busybox, tmp_path):
    def description(script, mounts=(), **limits):
        command = ["sh", "-c", script]
        return Description(busybox, mounts, "/output", tmp_path / "output", Limits(**SMALL | limits), command)

    return description


@pytest.fixture
def run(engine, describe):
    return lambda *arguments, **limits: engine.run(describe(*arguments, **limits), carry_on)


@pytest.fixture
def run_archive(engine, describe):
    """Unpack an archive, and run the image's own command."""

    def run_it(archive, mounts=(), **changes):
        with engine.image(key_of(archive), lambda: archive, carry_on) as image:
            return engine.run(replace(describe("", mounts), image=image, command=None, **changes), carry_on)

    return run_it


def files_in(folder):
    return {str(path.relative_to(folder)): path.read_text() for path in folder.rglob("*") if path.is_file()}


def folder_of(path, files):
    """Write files that only their owner may read."""
    path.mkdir(mode=0o700)
    for name, text in files.items():
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        (path / name).write_text(text)
        (path / name).chmod(0o600)
    return path
