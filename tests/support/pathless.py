"""A storage that, like S3, has no path() and hands out streams that cannot seek."""

import io

from django.core.files import File
from django.core.files.storage import Storage


class _Stream(io.RawIOBase):
    def __init__(self, data):
        self.readinto = io.BytesIO(data).readinto

    def readable(self):
        return True


class PathlessStorage(Storage):
    def __init__(self):
        self.objects = {}

    def _save(self, name, content):
        self.objects[name] = b"".join(content.chunks())
        return name

    def _open(self, name, mode="rb"):
        return File(_Stream(self.objects[name]))

    def exists(self, name):
        return name in self.objects

    def get_available_name(self, name, max_length=None):
        return name

    def delete(self, name):
        self.objects.pop(name, None)

    def listdir(self, path):
        return [], [name.removeprefix(f"{path}/") for name in self.objects if name.startswith(f"{path}/")]
