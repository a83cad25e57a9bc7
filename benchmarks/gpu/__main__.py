"""Check that a GPU gives the CPU's results, and time the judge and the image encoders on it.

All weights and inputs are generated from seeds, so this needs no network and no data. The full form needs
24 GB of GPU memory, 32 GB of main memory, and 20 GB in the temporary folder.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import torch

from benchmarks.gpu import encoders, judge
from evaluation.contract import Unavailable
from evaluation.runtime import devices


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu", description=__doc__)
    parser.add_argument("--device", default="cuda", help="the torch device to check (default: cuda)")
    parser.add_argument("--small", action="store_true", help="use tiny models and few inputs, as a trial")
    parser.add_argument("--only", choices=("judge", "encoders"), help="run only this part")
    options = parser.parse_args()
    try:
        device = devices.choose(options.device)
    except Unavailable:
        parser.error(
            f"torch cannot use the device {options.device}. Without a GPU, try --small --device cpu."
        )
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else "not a CUDA device"
    print(f"Device {device} ({name}), torch {torch.__version__}", flush=True)

    faults = []
    for part_name, part in {"judge": judge, "encoders": encoders}.items():
        if options.only in (None, part_name):
            with tempfile.TemporaryDirectory() as folder:
                faults += part.run(Path(folder), device, part.SMALL if options.small else part.FULL)
            devices.release_memory()
    if faults:
        sys.exit("\n".join(["These results differ:", *faults]))
    print("\nAll results agree.")


if __name__ == "__main__":
    main()
