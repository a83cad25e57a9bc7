"""Normalize the file paths that a challenge's definition gives."""

import posixpath


def normalize_path(path: str) -> str:
    """Return a path with forward slashes, and without needless parts such as "./"."""
    return posixpath.normpath(path.replace("\\", "/"))
