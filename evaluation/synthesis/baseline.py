"""An example script that writes a valid submission of images generated from prompts.

It writes into the folder `run`, or the one that you name. Call your own model in the function `generate`.
"""

from __future__ import annotations

import json
import random
import struct
import sys
import zlib
from pathlib import Path


def generate(prompt: str, seed: str) -> bytes:
    """Generate an image for a prompt, and return the file's bytes.

    This placeholder makes a PNG of pink noise.
    """
    side, noise = 24, random.Random(seed)
    pixels = [bytes(level + noise.randrange(64) for level in (180, 80, 70)) for _ in range(side * side)]
    rows = b"".join(b"\0" + b"".join(pixels[row * side : (row + 1) * side]) for row in range(side))
    chunks = [
        b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0),
        b"IDAT" + zlib.compress(rows),
        b"IEND",
    ]
    framed = (
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks
    )
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


def main(folder: str = "run") -> None:
    prompts = json.loads((Path(__file__).parent / "inputs" / "prompts.json").read_bytes())
    Path(folder).mkdir(parents=True, exist_ok=True)
    for item in prompts:
        Path(folder, f"{item['index']:04}.png").write_bytes(generate(item["prompt"], str(item["index"])))
    print(f"Wrote {len(prompts)} images into {folder}")


if __name__ == "__main__":
    main(*sys.argv[1:])
