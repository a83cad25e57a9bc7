"""A participant at a terminal."""

import json
import random
import subprocess
import zipfile

import numpy as np

from tests.support.files import nifti
from tests.support.running_site import MEDALIST, clean_environment

LIVER = nifti(np.full((3, 3, 3), 6, np.uint8))


def large_run(path, size):
    """A perfect run for the truth LIVER, with `size` bytes of ballast of which no two megabytes are alike."""
    block = random.Random(size).randbytes(10**6 - 8)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("a.nii", LIVER)
        with archive.open("ballast", "w", force_zip64=True) as ballast:
            for number in range(size // 10**6):
                ballast.write(number.to_bytes(8) + block)
    return path


class Terminal:
    def __init__(self, folder, command=MEDALIST):
        self.folder, self.command = folder, command
        self.environment = clean_environment() | {"MEDALIST_CONFIG": str(folder / "config")}

    def start(self, *arguments):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        return subprocess.Popen(
            [*self.command, *arguments], cwd=self.folder, env=self.environment, text=True, **pipes
        )

    def run(self, *arguments, typed="", exits=0):
        with self.start(*arguments) as process:
            out, err = process.communicate(typed, timeout=600)
        assert process.returncode == exits, out + err
        return out if exits == 0 or "--json" in arguments else out + err

    def json(self, *arguments, **options):
        return json.loads(self.run(*arguments, "--json", **options))
