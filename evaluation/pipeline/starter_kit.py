"""Write the starter kit and the sample submission that participants download."""

import shutil
from pathlib import Path

from evaluation.intake import Bundle
from evaluation.pipeline import scoring
from evaluation.pipeline.packing import folder_sources, write_zip
from evaluation.pipeline.rubric import Brief

_DEFAULT_BASELINE = '''"""Copy the sample submission into the folder `run`, or the one that you name."""

import shutil
import sys
from pathlib import Path

target = sys.argv[1] if len(sys.argv) > 1 else "run"
shutil.copytree(Path(__file__).with_name("sample"), target, dirs_exist_ok=True)
print(f"Wrote {target}")
'''

_README = """# Starter kit for {target}

With the client installed and logged in, as the task's page shows:

```sh
python baseline.py submission
medalist check manifest.json submission
medalist submit {target} submission --wait
```

`baseline.py` writes a valid submission into the folder that you name, and needs only Python.
`manifest.json` lists the cases. `check` needs no network.
Each submission counts against your quota.{inputs}
Further data, if there is any, is on the task's page.

## What to send

{format}
"""


def write_kit(brief: Brief, truth: Bundle, folder: Path, *, target: str) -> tuple[Path, Path]:
    """Write the starter kit's zip and the sample submission into `folder`, and return their two paths.

    `target` is the phase's name as `medalist submit` takes it.
    """
    verifier, settings = scoring.verifier_of(brief)
    kit, sample = folder / "kit", folder / "sample"
    inputs = kit / "inputs"
    inputs.mkdir(parents=True)
    sample.mkdir()
    if not verifier.copy_sample(truth, sample):
        verifier.write_sample(brief.manifest, settings, sample)
    verifier.write_inputs(truth, brief.manifest, settings, inputs)
    if verifier.baseline is None:
        shutil.copytree(sample, kit / "sample")
        script = _DEFAULT_BASELINE
    else:
        script = verifier.baseline.read_text("utf-8")
    example = verifier.submission_example and f"```\n{verifier.submission_example}\n```"
    parts = (verifier.submission_format, example, verifier.notes(brief.manifest, settings))
    readme = _README.format(
        target=target,
        inputs=" The task's inputs are in `inputs/`." if any(inputs.iterdir()) else "",
        format="\n\n".join(filter(None, parts))
        or "Submit files in the same format as those that `baseline.py` writes.",
    )
    texts = {"baseline.py": script, "README.md": readme, "manifest.json": brief.model_dump_json(indent=1)}
    for name, text in texts.items():
        (kit / name).write_text(text, "utf-8")
    files = folder_sources(sample)
    sample_file = sample / next(iter(files)) if len(files) == 1 else write_zip(folder / "sample.zip", files)
    return write_zip(folder / "kit.zip", folder_sources(kit)), sample_file
