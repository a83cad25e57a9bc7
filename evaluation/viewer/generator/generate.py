"""Generate the viewer tasks from a seed, and write their inputs, ground truth and perfect solutions."""

import shutil
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import partial
from importlib import import_module
from pathlib import Path

from evaluation.runtime.processes import run_in_processes
from evaluation.viewer.generator import exams
from evaluation.viewer.generator.exports import audit_logs, horos_files, weasis_files
from evaluation.viewer.generator.generated_task import GeneratedTask
from evaluation.viewer.ground_truth.answer_keys import GROUND_TRUTH_FILE, INPUT, SEED, STUDY
from evaluation.viewer.ground_truth.seeds import RandomStreams
from evaluation.viewer.imaging.study import Image
from evaluation.viewer.tasks import packs
from evaluation.viewer.tasks.catalog import CATALOG, TaskListing

FOLDERS = PACKS, GROUND_TRUTH, SOLUTION = "packs", "truth", "solution"
_MAX_PROCESSES = 6  # Each takes up to 300 MB.


def make(task: str, seed: int) -> GeneratedTask:
    """Generate one task's DICOM study, ground truth and reference solution from a random seed.

    A task that repeats another with a script instead of a viewer gets the same study as that other task.
    """
    listing = CATALOG[CATALOG[task].control_of or task]
    generator = import_module(f"evaluation.viewer.generator.tasks.{listing.id.lower()}")
    generated: GeneratedTask = generator.make(RandomStreams(seed, listing.study))
    return generated


def solution(listing: TaskListing, generated: GeneratedTask) -> dict[str, bytes]:
    """Return the files that a participant would submit for a full score on a task, by their path in
    `output/`.
    """
    name = listing.load().answer_file
    files = {name: generated.answer} if name else {}
    if not listing.control_of:
        files |= {**generated.exports(), **saved_files(listing, generated)}
        files |= [
            audit_logs.clean_log(listing.id, listing.viewer, [image.name for image in generated.study.images])
        ]
    return files


def saved_files(listing: TaskListing, generated: GeneratedTask, *, take: int = 1) -> dict[str, bytes]:
    """Return the annotations of a task's reference solution, as the files that the task's DICOM viewer would
    export.

    Changing `take` imitates exporting again: the content is the same, but the UIDs differ.
    """
    if not generated.drawn:
        return {}
    planes = [image for image in generated.drawn if image.uid not in generated.study.by_uid]
    if listing.viewer == "Weasis":
        return weasis_files.export(generated.drawn, generated.key_images, images=planes, take=take)
    files = horos_files.roi_reports(generated.drawn, take=take)
    return files | {f"planes/{name}": data for plane in planes for name, data in _as_file(plane).items()}


def generate(tasks: Iterable[str], seed: int, out: Path, *, processes: int) -> None:
    """Write the participants' files, the ground truth and the solutions of `tasks` into the folder `out`.

    A task's files depend only on the seed, and not on which other tasks are generated. Up to `processes`
    studies are drawn at once. Threads would mostly wait for the GIL, since the arrays are small.
    """
    _write(out / GROUND_TRUTH, {SEED: f"{seed}\n".encode()})
    by_study = defaultdict(list)
    for task in tasks:
        by_study[CATALOG[task].control_of or task].append(task)
    jobs = [partial(_write_tasks, same_study, seed, out) for same_study in by_study.values()]
    run_in_processes(jobs, min(processes, _MAX_PROCESSES))


def _write_tasks(tasks: Iterable[str], seed: int, out: Path) -> None:
    for task in tasks:
        listing, generated = CATALOG[task], make(task, seed)
        key_folder, pack = out / GROUND_TRUTH / task, out / PACKS / task
        ground_truth = generated.ground_truth
        _write(
            key_folder, {f"{name}.nii.gz": ground_truth.mask(name).as_file() for name in ground_truth.MASKS}
        )
        _write(key_folder, {GROUND_TRUTH_FILE: f"{ground_truth.model_dump_json(indent=2)}\n".encode()})
        if listing.control_of and (out / GROUND_TRUTH / listing.control_of / STUDY).exists():
            shutil.copytree(out / GROUND_TRUTH / listing.control_of / STUDY, key_folder / STUDY)
        else:
            for image in generated.study.images:
                _write(key_folder / STUDY, _as_file(image))
        shutil.copytree(key_folder / STUDY, pack / STUDY, copy_function=shutil.copyfile)
        inputs = {INPUT + name: data for name, data in generated.inputs.items()}
        _write(key_folder, inputs)
        _write(pack, packs.text_files(listing) | inputs)
        _write(out / SOLUTION / task / "output", solution(listing, generated))


def _as_file(image: Image) -> dict[str, bytes]:
    return {image.name: exams.as_file(image.header, image.load())}


def _write(folder: Path, files: Mapping[str, bytes]) -> None:
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
