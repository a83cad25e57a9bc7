"""A participant at a terminal."""

import json
import random
import socket
import subprocess
import zipfile
from urllib.parse import urlsplit

import httpx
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


def stalled_upload(site, task, token):
    """A connection that has sent the first bytes of a PATCH, and then nothing."""
    headers = {"Authorization": f"Bearer {token}", "Tus-Resumable": "1.0.0"}
    created = httpx.post(f"{site.url}{task}/uploads", headers=headers | {"Upload-Length": str(10**9)})
    headers |= {
        "Host": "127.0.0.1",
        "Upload-Offset": 0,
        "Content-Length": 10**9,
        "Content-Type": "application/offset+octet-stream",
    }
    lines = [f"PATCH {created.headers['Location']} HTTP/1.1", *(f"{k}: {v}" for k, v in headers.items())]
    connection = socket.create_connection(("127.0.0.1", urlsplit(site.url).port))
    connection.sendall("\r\n".join([*lines, "", "x" * 10**6]).encode())
    return connection
