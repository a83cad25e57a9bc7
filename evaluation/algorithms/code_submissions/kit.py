"""Write the starter kit of a phase that takes code. It holds nothing of the hidden inputs."""

from pathlib import Path

from evaluation import wording
from evaluation.algorithms.code_submissions.ingestion import CODE_FOLDER
from evaluation.algorithms.settings import AlgorithmSettings
from evaluation.pipeline.packing import folder_sources, write_zip
from evaluation.pipeline.rubric import Brief
from evaluation.sandbox.python_environment import PACKAGES

_README = """# Starter kit for {target}

This phase takes a zip of code. The organizers' ingestion program finds your files in `{code_folder}`, and
calls them on hidden data. The challenge's pages and downloads say which files and functions it expects.

With your files in a folder `code`, and with the client installed and logged in as the task's page shows:

```sh
medalist check manifest.json code
medalist submit {target} code --wait
```

`check` only checks that the zip can be unpacked. **Try your code on your own machine first.** Every run
counts against your quota, and you see no log, because your code could write the hidden data into it.

- Your code runs in Python 3, with {packages}.
- A run has {seconds:,} s, {memory_mb:,} MB of memory, {gpu}, and no network.
"""


def write(brief: Brief, folder: Path, *, target: str) -> tuple[Path, Path]:
    """Write the kit's zip into `folder`. Return its path, and its README's in place of a sample's."""
    algorithm = AlgorithmSettings.model_validate(brief.algorithm)
    kit = folder / "kit"
    kit.mkdir(parents=True)
    readme = _README.format(
        target=target,
        code_folder=CODE_FOLDER,
        packages=wording.listing(PACKAGES.values()),
        seconds=algorithm.limits.seconds,
        memory_mb=algorithm.limits.memory_mb,
        gpu="a GPU" if algorithm.gpu else "no GPU",
    )
    (kit / "README.md").write_text(readme, "utf-8")
    (kit / "manifest.json").write_text(brief.model_dump_json(indent=1), "utf-8")
    return write_zip(folder / "kit.zip", folder_sources(kit)), kit / "README.md"
