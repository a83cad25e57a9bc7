"""Writes a starter kit, and the sample run that goes with it."""

import shutil
from pathlib import Path

from evaluation.intake import Bundle
from evaluation.pipeline import scoring
from evaluation.pipeline.packing import folder_sources, write_zip
from evaluation.pipeline.rubric import Brief

_COPIES_THE_SAMPLE = '''"""Copies the sample run into the folder `run`, or the one that you name."""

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
python baseline.py run
medalist check manifest.json run
medalist submit {target} run --wait
```

`baseline.py` writes a valid run, and needs only Python. `manifest.json` lists the cases. `check` needs no
network. A submission uses one run of your quota.{inputs} Any further data is on the task's page.

## What to send

{format}
"""


def write_kit(brief: Brief, truth: Bundle, folder: Path, *, target: str) -> tuple[Path, Path]:
    """Returns the kit and the sample, both inside `folder`. `target` names the phase to the client."""
    verifier, settings = scoring.verifier_of(brief)
    kit, sample = folder / "kit", folder / "sample"
    (inputs := kit / "inputs").mkdir(parents=True)
    sample.mkdir()
    verifier.write_sample(brief.manifest, settings, sample)
    verifier.write_inputs(truth, brief.manifest, settings, inputs)
    if verifier.baseline is None:
        shutil.copytree(sample, kit / "sample")
    script = _COPIES_THE_SAMPLE if verifier.baseline is None else verifier.baseline.read_text("utf-8")
    example = verifier.submission_example and f"```\n{verifier.submission_example}\n```"
    parts = (verifier.submission_format, example, verifier.notes(brief.manifest, settings))
    readme = _README.format(
        target=target,
        inputs=" The task's inputs are in `inputs/`." if any(inputs.iterdir()) else "",
        format="\n\n".join(filter(None, parts)) or "Files like those that `baseline.py` writes.",
    )
    texts = {"baseline.py": script, "README.md": readme, "manifest.json": brief.model_dump_json(indent=1)}
    for name, text in texts.items():
        (kit / name).write_text(text, "utf-8")
    files = folder_sources(sample)
    packed = sample / next(iter(files)) if len(files) == 1 else write_zip(folder / "sample.zip", files)
    return write_zip(folder / "kit.zip", folder_sources(kit)), packed
