"""An example script that writes a valid submission of prompts and the images generated from them.

It writes into the folder `run`, or the one that you name. Call your own model in the function `generate`.
"""

from __future__ import annotations

import json
import random
import struct
import sys
from pathlib import Path


def write_prompt(target: dict[str, object]) -> str:
    return f"An endoscopy image that shows {target['description']}"


def generate(prompt: str, number: int) -> tuple[str, bytes]:
    """Generate an image for a prompt, and return its file suffix and bytes.

    This placeholder makes pink noise.
    """
    side, noise = 24, random.Random(f"{prompt} {number}")
    pixels = bytes(level + noise.randrange(64) for _ in range(side * side) for level in (70, 80, 180))
    header = struct.pack("<2sI4xIIiiHH24x", b"BM", 54 + len(pixels), 54, 40, side, side, 1, 24)
    return ".bmp", header + pixels


def write_submission(targets: list[dict[str, object]], folder: Path) -> None:
    """Write a submission into `folder`: a prompt and its generated images for each subject (target) to be
    drawn.
    """
    lines = ["target,prompt"]
    for target in targets:
        prompt = write_prompt(target)
        lines.append('{},"{}"'.format(target["target"], prompt.replace('"', '""')))
        images = folder / str(target["target"])
        images.mkdir(parents=True, exist_ok=True)
        for number in range(1, int(str(target["images"])) + 1):
            suffix, data = generate(prompt, number)
            (images / f"{number}{suffix}").write_bytes(data)
    (folder / "prompts.csv").write_text("\n".join(lines) + "\n", "utf-8")


def main(folder: str = "run") -> None:
    targets = json.loads((Path(__file__).parent / "inputs" / "targets.json").read_bytes())
    write_submission(targets, Path(folder))
    print(f"Wrote prompts and images for {len(targets)} targets into {folder}")


if __name__ == "__main__":
    main(*sys.argv[1:])
