"""Write the starter kit of a phase that takes algorithms. It describes the examples, and no hidden case."""

import json
import re
import shutil
import zipfile
from collections.abc import Sequence
from pathlib import Path

from evaluation import wording
from evaluation.algorithms import names, tables
from evaluation.algorithms.code_submissions import kit as code_kit
from evaluation.algorithms.inputs.packing import digest_of
from evaluation.algorithms.outputs.picking import pick_from_sample
from evaluation.algorithms.profiles import PROFILES, WEIGHTS_FOLDER
from evaluation.algorithms.settings import AlgorithmSettings, takes_code
from evaluation.contract import Details, TableRow
from evaluation.intake import Bundle
from evaluation.pipeline import scoring
from evaluation.pipeline.packing import folder_sources, write_zip
from evaluation.pipeline.rubric import Brief, Rubric
from evaluation.runtime.local_context import local_context

EXAMPLES_FOLDER = "examples"
RUNS_FILE = "examples.json"  # The cases of each folder in EXAMPLES_FOLDER, by its name.
_HERE = Path(__file__).parent

_DOCKERFILE = """FROM --platform=linux/amd64 python:3.12-slim
# Install your libraries here. There is no network when the algorithm runs.
WORKDIR /workspace
COPY {files} ./
CMD ["python", "/workspace/run.py"]
"""

_README = """# Starter kit for {target}

This phase takes an algorithm: a container image that the site runs on hidden cases.
With Docker, and with the client installed and logged in as the task's page shows:

```sh
docker build --tag algorithm .
docker save --output algorithm.tar algorithm
medalist check manifest.json algorithm.tar
medalist submit {target} algorithm.tar --wait
```

Put your model into `baseline.py`. `run.py` finds the cases, and calls it for each.
`check` runs the image on the examples, on Linux, with the site's own code. Each folder in `examples/` holds
the inputs of one run. The site tries the examples too, for free. Then your quota is charged.

## How your algorithm is run

- The profile is `{profile}`. The inputs are in `{input_folder}`. Write into `{output_folder}`.
- {runs}
- A run has {seconds:,} s, {memory_mb:,} MB of memory, {gpu}, and no network.
- Weights that you send as a second archive are in `{weights}`.

## What to write

For its own cases, each run writes what a participant would otherwise upload, but unpacked.{socket}

{format}
"""


def write_kit(
    rubric: Rubric, truth: Bundle, examples: Sequence[Path], folder: Path, *, target: str
) -> tuple[Path, Path]:
    """Write the starter kit's zip and the examples' sample submission into `folder`, and return their paths.

    `examples` has the zips of the examples' batches. Nothing is read from `truth`.
    """
    brief = rubric.brief()
    if takes_code(brief.algorithm):
        return code_kit.write(brief, folder, target=target)
    verifier, settings = scoring.verifier_of(brief)
    rules, algorithm = verifier.algorithms, AlgorithmSettings.model_validate(brief.algorithm)
    assert rules is not None
    kit, sample = folder / "kit", folder / "sample"
    sample.mkdir(parents=True)
    verifier.write_sample(brief.manifest, settings, sample)
    owners = names.owners_of_cases(brief.manifest, rules)
    runs, paths = _write_examples(rubric, examples, kit / EXAMPLES_FOLDER)
    with local_context(brief.kind) as context:
        picked = pick_from_sample(brief, context)
    profile, first = PROFILES[algorithm.profile], next(iter(owners.values()))
    finder = names.OwnerFinder(owners.values())
    task = {
        "input_folder": profile.input_folder,
        "output_folder": profile.output_folder,
        "has_sockets": profile.has_sockets,
        "output_socket": algorithm.output_socket,
        "input_names": _name_patterns(paths, finder),
        "shared_inputs": sorted({path for path in paths if not finder.find(path)}),
        "sample": _sample_of(first, picked.files, picked.rows, brief),
    }
    baseline = rules.baseline or _HERE / ("table_baseline.py" if picked.rows else "image_baseline.py")
    shutil.copyfile(baseline, kit / "baseline.py")
    shutil.copyfile(_HERE / "run.py", kit / "run.py")
    texts = {"task.json": json.dumps(task, indent=1)}
    if profile.command:
        texts["predict.sh"] = "python /workspace/run.py\n"
    texts["Dockerfile"] = _DOCKERFILE.format(files=" ".join(["baseline.py", "run.py", *texts]))
    texts |= {
        "README.md": _readme(brief, algorithm, target),
        "manifest.json": brief.model_dump_json(indent=1),
        RUNS_FILE: json.dumps(runs, indent=1),
    }
    for name, text in texts.items():
        (kit / name).write_text(text, "utf-8")
    files = folder_sources(sample)
    sample_file = sample / next(iter(files)) if len(files) == 1 else write_zip(folder / "sample.zip", files)
    return write_zip(folder / "kit.zip", folder_sources(kit)), sample_file


def _write_examples(
    rubric: Rubric, examples: Sequence[Path], folder: Path
) -> tuple[dict[str, list[str]], list[str]]:
    """Unpack each batch into a numbered folder. Return each folder's cases, and the paths of all inputs."""
    runs, paths = {}, []
    for number, batch in enumerate(examples, 1):
        runs[str(number)] = rubric.example_runs[digest_of(batch)]  # A hidden batch is not among these.
        with zipfile.ZipFile(batch) as archive:
            archive.extractall(folder / str(number))
            paths += archive.namelist()
    return runs, paths


def _name_patterns(paths: Sequence[str], finder: names.OwnerFinder) -> list[str]:
    """Describe the examples' file names as regular expressions whose groups are the case, narrowest first."""
    patterns = set()
    for path in paths:
        if ownership := finder.find(path):
            parts = path.split("/")
            own = r"[_/]".join(map(re.escape, re.split("[_/]", ownership.owner)))
            below = "/".join(parts[ownership.depth :])
            if found := re.search(own, below, re.IGNORECASE):
                before = "".join(f"{part}/" for part in parts[: ownership.depth]) + below[: found.start()]
                after = below[found.end() :]
                case = "/".join(["([^/]+)"] * (found[0].count("/") + 1))
                patterns.add(re.escape(before) + case + ("/.+" if "/" in after else re.escape(after)))
    return sorted(patterns, key=lambda pattern: (-len(pattern), pattern))


def _sample_of(owner: str, files: Sequence[str], rows: Sequence[TableRow], brief: Brief) -> Details:
    """Describe one case's part of the sample, which the baseline imitates for every case."""
    if not rows:
        details = brief.manifest.cases[0].details if brief.manifest.cases else {}
        return {"extension": names.split_extension(files[0])[1], "details": details}
    return {"rows": [dict(row) for row in rows if tables.id_of(row) == owner]}


def _readme(brief: Brief, algorithm: AlgorithmSettings, target: str) -> str:
    verifier, settings = scoring.verifier_of(brief)
    profile = PROFILES[algorithm.profile]
    example = verifier.submission_example and f"```\n{verifier.submission_example}\n```"
    parts = (verifier.submission_format, example, verifier.notes(brief.manifest, settings))
    place = f" as `{profile.output_folder}/{algorithm.output_socket}`" if algorithm.output_socket else ""
    per_run = 1 if profile.has_sockets else algorithm.batch_size
    return _README.format(
        target=target,
        profile=algorithm.profile,
        input_folder=profile.input_folder,
        output_folder=profile.output_folder,
        runs=f"A run gets at most {wording.count(per_run, 'case')}. Cases that belong together count as one.",
        seconds=algorithm.limits.seconds,
        memory_mb=algorithm.limits.memory_mb,
        gpu="a GPU" if algorithm.gpu else "no GPU",
        weights=WEIGHTS_FOLDER,
        socket=f"\nWrite one file{place}. It need not name its case." if profile.has_sockets else "",
        format="\n\n".join(filter(None, parts)),
    )
