"""The wheel from which participants install the client."""

import io
import sys
import tomllib
import zipfile
from importlib.metadata import PathDistribution, distribution, packages_distributions

import grimp
import pytest
from django.test import Client
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from typer.testing import CliRunner

from challenge import cli
from challenge.config import installation
from challenge.web.operations import wheel
from tests.support.data import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]


@pytest.fixture
def served():
    with zipfile.ZipFile(io.BytesIO(Client().get(f"/client/{wheel.filename()}").content)) as archive:
        yield archive


def as_installed(archive):
    [info] = (path for path in zipfile.Path(archive).iterdir() if path.name.endswith(".dist-info"))
    return PathDistribution(info)


def names(requirements, extra=""):
    """Return the libraries that pip installs for these requirements."""
    parsed = map(Requirement, requirements)
    wanted = (each for each in parsed if not each.marker or each.marker.evaluate({"extra": extra}))
    return {canonicalize_name(each.name) for each in wanted}


def test_the_wheel_has_every_file_so_that_it_can_replace_a_full_installation(served):
    folders = {name: ROOT / name for name in ("challenge", "evaluation", "workers")}
    folders |= {f"challenge/{name}": ROOT / name for name in ("templates", "static")}
    assert {name for name in served.namelist() if ".dist-info/" not in name} == {
        f"{name}/{path.relative_to(folder).as_posix()}"
        for name, folder in folders.items()
        for path in folder.rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }


def test_the_wheel_requires_the_servers_libraries_only_with_the_extra_site(served):
    full, client = distribution("medalist").requires, as_installed(served)
    assert {"django", "celery", "boto3", "psycopg2-binary", "redis"} <= names(full) - names(client.requires)
    assert names(client.requires, "site") == names(full)
    assert {"torch", "sentencepiece"} <= names(client.requires, "models")
    assert {"models", "site"} <= set(client.metadata.get_all("Provides-Extra"))
    [gunicorn] = (Requirement(each) for each in client.requires if each.startswith("gunicorn"))
    assert not gunicorn.marker.evaluate({"extra": "site", "sys_platform": "win32"})


def test_a_site_that_was_installed_from_the_wheel_serves_the_same_requirements(served):
    metadata = as_installed(served).read_text("METADATA")
    assert wheel._client_metadata(metadata) == metadata


def test_the_client_requires_exactly_the_libraries_that_it_imports():
    """If this fails for a new library that only the site uses, name it in config/installation.py."""
    graph = grimp.build_graph(
        "challenge",
        "evaluation",
        include_external_packages=True,
        exclude_type_checking_imports=True,
        cache_dir=None,
    )
    starts = ("client", "score", "rank", "algorithm", "viewer", "models", "new_challenge", "subcommands")
    reached = graph.find_upstream_modules("evaluation", as_package=True)
    for start in starts:
        reached |= graph.find_upstream_modules(f"challenge.cli.{start}", as_package=True)
    reached |= graph.find_upstream_modules("challenge.domain.definitions.challenge_files.folders")
    owners = packages_distributions()
    modules = {name for name in reached if "." not in name} - {"challenge", *sys.stdlib_module_names}
    imported = {canonicalize_name(owners[name][0]) for name in modules - {"evaluation"}}

    in_wheel = [each for old in PROJECT["dependencies"] for each in installation.client_requirements(old)]
    for_models = names(in_wheel, "models") - names(in_wheel)
    assert for_models == {"huggingface-hub", "psutil", "sentencepiece", "tokenizers"}
    # Python's zoneinfo imports tzdata.
    assert names(in_wheel) == (imported & names(PROJECT["dependencies"])) - for_models | {"tzdata"}


@pytest.mark.parametrize(
    "command", ["serve", "demo", "worker", "doctor", "backup b", "restore .", "challenge export c d"]
)
def test_a_command_of_the_server_says_how_to_add_it(served, monkeypatch, tmp_path, command):
    def without_celery(name):
        return as_installed(served) if name == "medalist" else distribution(name.replace("celery", "absent"))

    monkeypatch.setattr(installation, "distribution", without_celery)
    monkeypatch.chdir(tmp_path)
    outcome = CliRunner().invoke(cli.app, [*command.split(), "--data", "data"])
    assert outcome.exit_code == 2
    assert f"-m pip install 'medalist[site]=={PROJECT['version']}'" in outcome.stderr
    assert list(tmp_path.iterdir()) == []


def test_a_download_of_a_model_says_how_to_add_its_library(monkeypatch, tmp_path, capsys):
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    monkeypatch.setenv("MEDALIST_VERIFIER_MODELS", str(tmp_path))
    monkeypatch.setattr(sys, "argv", ["medalist", "models", "fetch", "dinov2"])
    with pytest.raises(SystemExit, match="1"):
        cli.main()
    assert f"-m pip install 'medalist[models]=={PROJECT['version']}'" in capsys.readouterr().err
