"""Writes the packs, the truth and a perfect solution for a seed."""

import shutil
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from pathlib import Path

from evaluation.viewer.generator import exams
from evaluation.viewer.generator.exports import audit_logs, horos_files, weasis_files
from evaluation.viewer.generator.generated_task import Chance, Made
from evaluation.viewer.ground_truth.answer_keys import GOLD, INPUT, SEED, STUDY
from evaluation.viewer.imaging.study import Image
from evaluation.viewer.tasks import packs
from evaluation.viewer.tasks.catalog import CATALOG, Listing

FOLDERS = PACKS, TRUTH, SOLUTION = "packs", "truth", "solution"


def make(task: str, seed: int) -> Made:
    """A control has its task's study."""
    listing = CATALOG[CATALOG[task].control_of or task]
    made: Made = import_module(f"evaluation.viewer.generator.tasks.{listing.id.lower()}").make(
        Chance(seed, listing.study)
    )
    return made


def solution(listing: Listing, made: Made) -> dict[str, bytes]:
    """The files of its `output/`."""
    name = listing.load().answer_file
    files = {name: made.answer} if name else {}
    if not listing.control_of:
        files |= {**made.exports(), **saved(listing, made)}
        files |= [
            audit_logs.clean_log(listing.id, listing.viewer, [image.name for image in made.study.images])
        ]
    return files


def saved(listing: Listing, made: Made, *, take: int = 1) -> dict[str, bytes]:
    """What was drawn, as the task's viewer exports it. Each take has its own UIDs."""
    if not made.drawn:
        return {}
    planes = [image for image in made.drawn if image.uid not in made.study.by_uid]
    if listing.viewer == "Weasis":
        return weasis_files.export(made.drawn, made.key_images, images=planes, take=take)
    files = horos_files.roi_reports(made.drawn, take=take)
    return files | {f"planes/{name}": data for plane in planes for name, data in _as_file(plane).items()}


def generate(tasks: Iterable[str], seed: int, out: Path, *, threads: int) -> None:
    """A task's bytes depend on the seed alone, not on which other tasks are made."""
    _write(out / TRUTH, {SEED: f"{seed}\n".encode()})
    with ThreadPoolExecutor(threads) as pool:
        for task in tasks:
            listing, made = CATALOG[task], make(task, seed)
            truth, pack = out / TRUTH / task, out / PACKS / task
            masks = {f"{name}.nii.gz": made.gold.mask(name).as_file() for name in made.gold.MASKS}
            _write(truth, masks | {GOLD: f"{made.gold.model_dump_json(indent=2)}\n".encode()})
            if listing.control_of and (drawn := out / TRUTH / listing.control_of / STUDY).exists():
                shutil.copytree(drawn, truth / STUDY)
            else:
                for files in pool.map(_as_file, made.study.images):
                    _write(truth / STUDY, files)
            shutil.copytree(truth / STUDY, pack / STUDY, copy_function=shutil.copyfile)
            inputs = {INPUT + name: data for name, data in made.inputs.items()}
            _write(truth, inputs)
            _write(pack, packs.texts(listing) | inputs)
            _write(out / SOLUTION / task / "output", solution(listing, made))


def _as_file(image: Image) -> dict[str, bytes]:
    return {image.name: exams.as_file(image.header, image.load())}


def _write(folder: Path, files: Mapping[str, bytes]) -> None:
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
