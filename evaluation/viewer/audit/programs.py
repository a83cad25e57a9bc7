"""List the programs that may read a task's DICOM files, as glob patterns that ignore letter case and slash
direction.
"""

import fnmatch
import re
from collections.abc import Iterable, Sequence

from evaluation.viewer.audit.events import FileRead
from evaluation.viewer.audit.scope import base_name, normalize_path


def _windows_install_paths(tail: str) -> tuple[str, ...]:
    folders = ("Program Files", "Program Files (x86)", "Users/*/AppData/Local/Programs")
    return tuple(f"?:/{folder}/{tail}" for folder in folders)


VIEWERS = {
    "RadiAnt": _windows_install_paths("RadiAnt*/RadiAntViewer.exe"),
    "MicroDicom": _windows_install_paths("MicroDicom*/mDicom.exe"),
    "Horos": ("/Applications/Horos.app/Contents/MacOS/Horos",),
    "Weasis": (
        *_windows_install_paths("Weasis/Weasis.exe"),
        "/Applications/Weasis.app/Contents/MacOS/Weasis",
        "/opt/weasis/bin/Weasis",
        "/opt/weasis/lib/runtime/bin/java",
    ),
}

# Indexers, antivirus and thumbnailers, which read files unasked.
DEFAULT_ALLOWED: tuple[str, ...] = (
    # Windows. System is the kernel, which reads ahead for other programs.
    "System",
    "explorer.exe",
    "dllhost.exe",
    "SearchIndexer.exe",
    "SearchProtocolHost.exe",
    "SearchFilterHost.exe",
    "MsMpEng.exe",
    "MsSense.exe",
    "smartscreen.exe",
    # macOS
    "Finder",
    "mds",
    "mds_stores",
    "mdworker",
    "mdworker_shared",
    "quicklookd",
    "QuickLookSatellite",
    "com.apple.quicklook.ThumbnailsAgent",
    "XprotectService",
    "syspolicyd",
    # Linux
    "tracker-miner-fs*",
    "tracker-extract*",
    "localsearch*",
    "baloo_file*",
    "tumblerd",
    "*-thumbnailer",
    "clamd",
    "clamonacc",
)


class ProgramPatterns:
    """A set of glob patterns for programs. A pattern with a slash matches a full path, any other a name."""

    def __init__(self, patterns: Sequence[str]) -> None:
        paths = [normalize_path(each) for each in patterns if base_name(each) != each]
        self._paths = _any_of(paths)
        self._names = _any_of(each.lower() for each in patterns if base_name(each) == each)
        # `C:/Tools/*.exe` says nothing of a program whose folder is unknown.
        self._path_names = _any_of(name for name in map(base_name, paths) if not name.startswith("*"))

    def include(self, read: FileRead) -> bool:
        """Return whether the program in a logged file read matches any of this set's glob patterns."""
        program = normalize_path(read.program)
        if self._paths.match(program) or self._names.match(base_name(program)):
            return True
        return read.by_name and self.have_name(program)

    def have_name(self, program: str) -> bool:
        """Return whether a program's file name matches the last part of any full-path pattern in this set."""
        return self._path_names.match(base_name(program).lower()) is not None


def _any_of(patterns: Iterable[str]) -> re.Pattern[str]:
    return re.compile("|".join(map(fnmatch.translate, patterns)) or "(?!)")
