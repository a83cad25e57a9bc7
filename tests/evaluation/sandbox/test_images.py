"""Archives of images: those that teams really have, and those that are refused by name."""

import gzip
import json
import subprocess
import tarfile
from pathlib import Path

import pytest

from evaluation.sandbox import images
from evaluation.sandbox.archives import reading
from evaluation.sandbox.archives.manifests import host_architecture
from evaluation.sandbox.description import Cause, Mount
from tests.evaluation.sandbox.conftest import carry_on, files_in, folder_of
from tests.support.container_images import (
    Link,
    archive_files,
    busybox_layer,
    configuration_of,
    key_of,
    tar_of,
    write_image,
)

SMALL = [tar_of({"a": "a" * 5000})]


def refusal_of(archive, **options):
    with pytest.raises(images.ImageRefused) as raised:
        images.inspect(archive, "team.tar", **options)
    assert "team.tar" in raised.value.message
    return raised.value


def write_files(path, files):
    path.write_bytes(tar_of(files))
    return path


@pytest.mark.parametrize("compression", [None, "gzip", "xz"])
@pytest.mark.parametrize("layout", ["docker", "old-docker", "oci"])
def test_every_layout_is_read_by_its_content(tmp_path, layout, compression):
    settings = {"entrypoint": ["python"], "command": ["main.py"], "labels": {"method": "invoke"}}
    archive = write_image(
        tmp_path / "upload", layers=SMALL, layout=layout, compression=compression, **settings
    )
    expected = images.ImageInfo(host_architecture(), ["python", "main.py"], {"method": "invoke"})
    assert images.inspect(archive, "team.tar") == expected


@pytest.mark.parametrize(
    "destination",
    [
        ["docker-archive:saved:team/algorithm:1"],
        ["--dest-compress-format", "zstd", "oci-archive:saved"],
        pytest.param(["oci-archive:saved"], marks=pytest.mark.long),
    ],
)
def test_archives_that_skopeo_writes_are_run_with_their_deletions(run_archive, tmp_path, destination):
    layers = [
        busybox_layer(),
        tar_of({"app/old": "", "app/kept": ""}),
        tar_of({"app/.wh.old": "", "app/new": ""}),
    ]
    write_image(tmp_path / "ours", "ls /app", layers=layers, layout="old-docker")
    *options, target = destination
    copy = ["skopeo", "--insecure-policy", "copy", "--quiet", *options, "docker-archive:ours", target]
    subprocess.run(copy, cwd=tmp_path, check=True)
    assert run_archive(tmp_path / "saved").log == "kept\nnew\n"


def test_an_image_runs_with_its_own_user_folder_and_variables(run_archive, tmp_path):
    files = {"etc/passwd": Link("/users"), "users": "app:x:1234:99::/home/app:/bin/sh", "home/app": None}
    archive = write_image(
        tmp_path / "image",
        files=files,
        entrypoint=["sh", "-c"],
        command=['echo $(id -u):$(id -g) $PWD "$OPTIONS"; touch ~/cache'],
        env={"OPTIONS": "--a=b c"},
        user="app",
        workdir="/not/in/the/image",
        layout="oci",
        compression="gzip",
    )
    outcome = run_archive(archive)
    assert (outcome.cause, outcome.log) == (Cause.SUCCEEDED, "1234:99 /not/in/the/image --a=b c\n")


def test_an_image_needs_no_shell_and_its_links_cannot_move_a_mount_to_the_host(run_archive, tmp_path):
    planted = folder_of(tmp_path / "planted", {"truth": "the answers"})
    files = {
        "cp": Path("/bin/busybox"),
        "input": "a file",
        "output": Link(str(planted)),
        "tmp": Link("/oldroot"),
    }
    files |= {"workspace": Link("app"), "app/script": "of the image", "proc": Link("proc")}
    command = ["/cp", "/input/scan", "/workspace/script", "/app/weights/scan2", "/output"]
    archive = write_image(tmp_path / "image", layers=[], files=files, command=command)
    inputs = folder_of(tmp_path / "inputs", {"scan": "1", "scan2": "2"})
    outcome = run_archive(archive, [Mount(inputs, "/input"), Mount(inputs, "/workspace/weights")])
    assert (outcome.cause, outcome.log) == (Cause.SUCCEEDED, "")
    assert files_in(tmp_path / "output") == {"scan": "1", "scan2": "2", "script": "of the image"}
    assert files_in(planted) == {"truth": "the answers"}


def test_a_distributions_devices_owners_and_odd_modes_do_not_stop_an_image(run_archive, tmp_path):
    def entry(**fields):
        info = tarfile.TarInfo()
        for name, value in fields.items():
            setattr(info, name, value)
        return info

    files = {
        "./": entry(type=tarfile.DIRTYPE, mode=0o555),
        "dev/null": entry(type=tarfile.CHRTYPE, devmajor=1, devminor=3),
        "etc/shadow": entry(mode=0),
        "root": entry(type=tarfile.DIRTYPE, mode=0o550),
        "root/of-another": entry(mode=0o600, uid=100_000, gid=100_000),
        "bin/su": entry(mode=0o4755),
        "bin/su2": entry(type=tarfile.LNKTYPE, linkname="bin/su"),
        "run/pipe": entry(type=tarfile.FIFOTYPE),
    }
    layers = [busybox_layer(), tar_of(files), bytes(1024)]
    archive = write_image(
        tmp_path / "image", "cat /root/of-another /bin/su2; touch /root/.cache", layers=layers
    )
    outcome = run_archive(archive)
    assert (outcome.cause, outcome.log) == (Cause.SUCCEEDED, "")


def test_a_layer_cannot_write_outside_its_image(engine, tmp_path):
    planted = tmp_path / "planted"
    planted.mkdir()
    planted.chmod(0o777)
    files = {"link": Link(str(planted)), "link/a": "", "../" * 12 + f"{planted}/b": ""}
    archive = write_image(tmp_path / "image", layers=[], files=files)
    with engine.image(key_of(archive), lambda: archive, carry_on) as image:
        assert files_in(Path(f"{image.location}{planted}")) == {"a": "", "b": ""}
    assert list(planted.iterdir()) == []


def test_a_repeated_layer_may_be_a_link_and_other_platforms_are_passed_over(tmp_path):
    files = archive_files([(configuration_of(SMALL * 2, command=["a"]), SMALL * 2)], "old-docker")
    [entry] = json.loads(files["manifest.json"])
    files["again/layer.tar"] = Link(f"../{entry['Layers'][0]}")
    files["manifest.json"] = json.dumps([entry | {"Layers": [entry["Layers"][0], "again/layer.tar"]}])
    assert images.inspect(write_files(tmp_path / "linked", files), "x").command == ["a"]

    builds = [
        configuration_of(SMALL, command=[name], architecture=name) for name in ("arm64", "amd64", "unknown")
    ]
    archive = write_files(tmp_path / "both", archive_files([(each, SMALL) for each in builds], "oci"))
    assert images.inspect(archive, "x", architecture="amd64").command == ["amd64"]


def test_the_wrong_architecture_a_missing_command_and_a_large_archive_are_refused(tmp_path):
    archive = write_image(tmp_path / "image", layers=SMALL, architecture="arm64")
    wrong = refusal_of(archive, architecture="amd64")
    assert wrong.code == "architecture"
    assert "built for linux/arm64" in wrong.message
    assert "--platform linux/amd64" in wrong.message
    assert refusal_of(archive, architecture="arm64").code == "no-command"
    assert images.inspect(archive, "x", architecture="arm64", needs_command=False).command == []
    large = refusal_of(archive, max_bytes=1000)
    assert (large.code, "over the limit of 1 kB" in large.message) == ("too-large", True)


@pytest.mark.parametrize("layout", ["docker", "old-docker", "oci"])
def test_several_images_are_refused(tmp_path, layout):
    both = [(configuration_of(SMALL, command=[word]), SMALL) for word in "ab"]
    refusal = refusal_of(write_files(tmp_path / "image", archive_files(both, layout)))
    assert refusal.code == "several-images"
    assert ("(algorithm:v1, algorithm:v2)" in refusal.message) == (layout != "oci")


@pytest.mark.parametrize(
    ("change", "code"),
    [
        (lambda data: b"", "empty"),
        (lambda data: b"FROM python\n", "not-an-image"),
        (lambda data: SMALL[0], "not-an-image"),
        (lambda data: data[:4000], "cut-off"),
        (lambda data: data[:1024], "cut-off"),
        (lambda data: gzip.compress(data)[:-100], "cut-off"),
        (lambda data: gzip.compress(data)[:-8] + bytes(8), "damaged"),
        (lambda data: data.replace(b"main.py", b"mail.py"), "damaged"),
        (lambda data: data.replace(b'"Layers": ["', b'"Layers":["x'), "damaged"),
        (lambda data: data.replace(b'[{"Config"', b"[{ Config "), "damaged"),
    ],
)
def test_a_broken_archive_is_refused(tmp_path, change, code):
    archive = write_image(tmp_path / "image", layers=SMALL, command=["main.py"])
    archive.write_bytes(change(archive.read_bytes()))
    assert refusal_of(archive).code == code


def test_a_variable_cannot_smuggle_in_an_option_of_bubblewrap(tmp_path):
    archive = write_image(tmp_path / "image", layers=SMALL, command=["a"], env={"A": "a\0--dir\0/planted"})
    assert "has no valid config.Env.0" in refusal_of(archive).message


def test_faults_that_show_only_when_unpacking_are_refused_and_leave_nothing(run_archive, cache, tmp_path):
    entries = set((cache / "entries").iterdir())
    changed = write_image(tmp_path / "changed", layers=SMALL, command=["a"])
    changed.write_bytes(changed.read_bytes().replace(b"a" * 5000, b"b" * 5000))
    with pytest.raises(images.ImageRefused, match=r"cannot be unpacked .*diffid mismatch"):
        run_archive(changed)
    with pytest.raises(images.ImageRefused, match="runs as ghost, who is not in"):
        run_archive(write_image(tmp_path / "ghost", layers=SMALL, command=["a"], user="ghost"))
    assert (set((cache / "entries").iterdir()), list((cache / "scratch").iterdir())) == (entries, [])


def test_an_image_that_unpacks_to_far_more_than_its_archive_is_refused(
    run_archive, cache, tmp_path, monkeypatch
):
    monkeypatch.setattr(reading, "EXPANSION_FLOOR_BYTES", 5 * 10**6)
    layer = tar_of({"zeros": bytes(20 * 10**6)})
    with pytest.raises(images.ImageRefused, match="unpacks to more than 5 MB"):
        run_archive(write_image(tmp_path / "inner", layers=[gzip.compress(layer, 1)], command=["a"]))
    assert list((cache / "scratch").iterdir()) == []
    outer = write_image(tmp_path / "outer", layers=[layer], command=["a"], compression="gzip")
    assert refusal_of(outer).code == "too-large"
