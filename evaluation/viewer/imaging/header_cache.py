"""Keep the DICOM headers of the ground truth in memory, since parsing them would be most of each scoring."""

from pydicom import Dataset

from evaluation.intake import Bundle
from evaluation.intake.imaging.dicom import read_dicom

# The headers of the 20 generated studies are 2.7 MB in their files, and about 20 times as much in memory.
_MAX_FILE_BYTES = 4 * 10**6


class HeaderCache:
    """Parsed headers, by the SHA-256 of their files. All callers share them, so none may change one."""

    def __init__(self, max_file_bytes: int = _MAX_FILE_BYTES) -> None:
        self._by_digest: dict[str, Dataset] = {}
        self._file_bytes, self._max_file_bytes = 0, max_file_bytes

    def read(self, files: Bundle, name: str, digest: str | None) -> Dataset:
        """Return the header of a ground-truth file. Without the file's digest, the cache is not used."""
        if digest in self._by_digest:
            return self._by_digest[digest]
        header = read_dicom(files, name, lazily=True)
        # pydicom keeps the whole file, with its pixels, and has read it up to the header's end.
        size, header.buffer = header.buffer.tell(), None
        if digest is not None:
            if self._file_bytes + size > self._max_file_bytes:
                self._by_digest, self._file_bytes = {}, 0
            self._by_digest[digest] = header
            self._file_bytes += size
        return header
