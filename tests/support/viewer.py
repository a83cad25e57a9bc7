"""Generated viewer tasks on disk.

They are kept between submissions, until the generator or a library changes.
"""

import hashlib
import shutil
import sys
from functools import cache
from importlib.metadata import version
from pathlib import Path

from filelock import FileLock

from evaluation.viewer.generator import generate
from tests.support.data import ROOT
from tests.support.files import read_folder
from tests.support.tiers import needs

SEED = 2**127 + 918_273_645_546_372_819
CACHE = Path(sys.prefix, "test-studies")
_LIBRARIES = ("numpy", "scipy", "pillow", "pydicom", "nibabel", "shapely", "pydantic")
_KEPT_VERSIONS = 4


@cache
def generated(*tasks):
    """Return a folder with the packs, the ground truth and the solution. Tests must not change it."""
    needs("a generated study")
    tasks = tasks or ("T03", "T11", "T19")
    folder = CACHE / _generator_digest() / "-".join(tasks)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"):
        if not folder.exists():
            _drop_old_versions()
            unfinished = folder.with_suffix(".unfinished")
            shutil.rmtree(unfinished, ignore_errors=True)
            generate.generate(tasks, SEED, unfinished, processes=1)
            unfinished.rename(folder)
    return folder


def solved(*tasks):
    return {name: data for name, data in read_folder(generated() / "solution").items() if name[:3] in tasks}


@cache
def _generator_digest():
    digest = hashlib.sha256(repr([SEED, *map(version, _LIBRARIES)]).encode())
    for path in sorted((ROOT / "evaluation").rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


def _drop_old_versions():
    for old in sorted(CACHE.iterdir(), key=lambda path: path.stat().st_mtime)[:-_KEPT_VERSIONS]:
        shutil.rmtree(old, ignore_errors=True)
