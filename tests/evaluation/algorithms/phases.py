"""Set up small algorithm phases, and feed them outputs without a sandbox."""

import io
import json
import tempfile
import zipfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from evaluation.algorithms import collecting, preparing
from evaluation.algorithms.settings import AlgorithmSettings
from evaluation.intake import open_bundle
from evaluation.runtime.local_context import local_context
from tests.support.files import gz, nifti, zipped


def as_zip(folder, files):
    path = Path(tempfile.mkdtemp(dir=folder), "files.zip")
    path.write_bytes(zipped(files))
    return path


@dataclass
class Phase:
    folder: Path
    truth: Path
    rubric: object
    batches: list

    @property
    def hidden(self):
        return [batch for batch in self.batches if batch.split != "example"]

    @property
    def examples(self):
        return [batch for batch in self.batches if batch.split == "example"]

    def inputs_of(self, case):
        [batch] = (batch for batch in self.batches if case in batch.cases)
        return read_zip(batch.path)

    def collect(self, algorithm, batches=None):
        """Collect what `algorithm` returns for each batch: its files, or None for a failure."""
        runs = [
            collecting.Run(batch.split, batch.cases, as_zip(self.folder, algorithm(batch) or {}))
            for batch in batches or self.hidden
        ]
        return self.collect_runs(runs)

    def collect_runs(self, runs):
        with local_context(self.rubric.kind, threads=1) as context:
            return collecting.collect(self.rubric, runs, Path(tempfile.mkdtemp(dir=self.folder)), context)

    def score_file(self, path):
        with local_context(self.rubric.kind, threads=1) as context, open_bundle(self.truth) as truth:
            return {
                split: each.result
                for split, each in collecting.score(self.rubric, path, truth, context).items()
            }

    def score(self, algorithm):
        return self.score_file(self.collect(algorithm).path)

    def kit(self):
        """Return the starter kit's files, and the sample's bytes."""
        examples, folder = [Path(batch.path) for batch in self.examples], tempfile.mkdtemp(dir=self.folder)
        with open_bundle(self.truth) as truth:
            kit, sample = preparing.write_kit(self.rubric, truth, examples, Path(folder), target="c/t/p")
        return read_zip(kit), sample.read_bytes()


def read_zip(path):
    with zipfile.ZipFile(path if isinstance(path, str | Path) else io.BytesIO(path)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def make_phase(folder, kind, truth, inputs, settings=None, **algorithm):
    truth_zip = as_zip(folder, truth)
    with (
        local_context(kind, threads=1) as context,
        open_bundle(truth_zip) as truth_files,
        open_bundle(as_zip(folder, inputs), name="inputs.zip") as input_files,
    ):
        prepared = preparing.prepare(
            kind,
            truth_files,
            input_files,
            settings or {},
            AlgorithmSettings(**algorithm),
            context,
            folder=Path(tempfile.mkdtemp(dir=folder)),
        )
    # The site stores the rubric as JSON.
    rubric = type(prepared.rubric).model_validate_json(prepared.rubric.model_dump_json())
    return Phase(folder, truth_zip, rubric, prepared.batches)


def label_map(length, value=1):
    """Build a label map of 8×8×8 voxels with a bar of 2×2×`length`."""
    voxels = np.zeros((8, 8, 8), np.uint8)
    voxels[2:4, 2:4, :length] = value
    return gz(nifti(voxels))


def scan(seed):
    return gz(nifti(np.random.default_rng(seed).integers(2, 900, (8, 8, 8)).astype(np.int16)))


def segmentation(folder, inputs=None, settings=None, **algorithm):
    """`ex` is an example, `a` and `b` are public, and `c` and `d` are private. Each bar is 4 long."""
    cases = ["ex", "a", "b", "c", "d"]
    truth = {f"{case}.nii.gz": label_map(4) for case in cases}
    truth["splits.csv"] = "id,split\na,public\nb,public\nc,private\nd,private\n"
    inputs = inputs or {f"imagesTs/{case}_0000.nii.gz": scan(seed) for seed, case in enumerate(cases)}
    return make_phase(folder, "segmentation", truth, inputs, settings, **{"examples": ["ex"], **algorithm})


LABELS = {"p1": 1, "p2": 1, "p3": 0, "p4": 0, "q1": 1, "q2": 1, "q3": 0, "q4": 0}


def classification(folder, settings=None, inputs=None, **algorithm):
    """The case `ex` is an example, those with p are public, and those with q are private."""
    rows = [f"{case},{label},{'public' if case < 'q' else 'private'}" for case, label in LABELS.items()]
    truth = {"truth.csv": "\n".join(["id,label,split", "ex,1,public", *rows])}
    inputs = inputs or {f"{case}.txt": f"input of {case}" for case in ["ex", *LABELS]}
    return make_phase(folder, "classification", truth, inputs, settings, **{"examples": ["ex"], **algorithm})


def vqa(folder, splits=None, **algorithm):
    """Each of the scans `ex`, `s1` and `s2` has two questions, whose answers are A and B."""
    questions = [
        {"id": f"{name}-q{number}", "scan": name, "question": f"Question {number} on {name}?"}
        | {"A": "left", "B": "right", "answer": answer}
        for name in ("ex", "s1", "s2")
        for number, answer in ((1, "A"), (2, "B"))
    ]
    truth = {"questions.json": json.dumps(questions)} | ({"splits.csv": splits} if splits else {})
    inputs = {f"{name}.nii.gz": scan(seed) for seed, name in enumerate(["ex", "s1", "s2"])}
    return make_phase(folder, "vqa", truth, inputs, **{"examples": ["ex"], **algorithm})
