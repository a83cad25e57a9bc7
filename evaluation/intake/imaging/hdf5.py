"""Read one array of an HDF5 file, such as fastMRI's, without touching the file's other arrays.

HDF5 can keep an array in any other file of the machine, load plug-ins to decompress it, and inflate a chunk
without a limit. So an array is read only if it lies in the upload itself, and after each of its chunks has
been found to have the size that it declares.
"""

import errno
import itertools
import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, TYPE_CHECKING

import h5py
import imagecodecs
import numpy as np
from h5py import h5d, h5l, h5t, h5z
from numpy.typing import NDArray
from zlib_ng import zlib_ng

from evaluation import wording
from evaluation.intake.bundle import Bundle
from evaluation.intake.errors import IntakeError, cut_off, damaged, printable, raise_if_out_of_memory
from evaluation.intake.imaging.volumes import Header, checked_shape

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

MAX_CHUNKS = 100_000
MAX_CHUNK_BYTES = 256 * 10**6
_CHECKSUM_BYTES = 4
_HEAP_SIGNATURE, _HEAP_FIELDS_AT, _NO_FREE_BLOCK = b"HEAP\0", 8, 1
_MAX_FREE_BLOCKS = 1_000
_COMPRESSORS = (h5z.FILTER_DEFLATE, h5z.FILTER_LZF)
_SAVE_PLAINLY = "Save the values themselves, with h5py's create_dataset(name, data=array)."


@contextmanager
def open_hdf5(bundle: Bundle, name: str, *, max_copy_bytes: int) -> Iterator["Hdf5File"]:
    """Open an HDF5 file of an upload, or raise IntakeError. A zipped one may have `max_copy_bytes`."""
    if not bundle.size_of(name):
        raise IntakeError("empty", f"{name} is empty. Check that it was written to the end.", name)
    with bundle.open_seekable(name, max_copy_bytes=max_copy_bytes) as stream:
        source = _GuardedSource(stream, name)
        with _report_errors(name):
            file = h5py.File(source, "r")
        with file:
            source.guard_heaps(file)
            yield Hdf5File(name, file)


class _GuardedSource:
    """The stream from which HDF5 reads, which refuses a "local heap" whose list of free blocks never ends.

    A group keeps its names in such a heap. One damaged byte can turn the list into a circle, which HDF5
    follows until the machine's memory is full.
    """

    def __init__(self, stream: IO[bytes], name: str) -> None:
        self._stream, self._name = stream, name
        self.read, self.seek, self.tell = stream.read, stream.seek, stream.tell
        self._address_bytes, self._length_bytes, self._base_address = 8, 8, 0

    def guard_heaps(self, file: h5py.File) -> None:
        """Learn from the opened file how it writes addresses and lengths."""
        properties = file.id.get_create_plist()
        self._address_bytes, self._length_bytes = properties.get_sizes()
        self._base_address = properties.get_userblock()

    def readinto(self, buffer: "WriteableBuffer") -> int:
        target = memoryview(buffer).cast("B")
        data = self.read(len(target))
        if data.startswith(_HEAP_SIGNATURE):
            end = self.tell()
            self._check_heap(end - len(data))
            self.seek(end)
        target[: len(data)] = data
        return len(data)

    def _check_heap(self, start: int) -> None:
        self.seek(start + _HEAP_FIELDS_AT)
        size, block = self._number(self._length_bytes), self._number(self._length_bytes)
        heap = self._base_address + self._number(self._address_bytes)
        for _ in range(_MAX_FREE_BLOCKS):
            if block == _NO_FREE_BLOCK or block >= size:  # HDF5 reports a block outside the heap itself.
                return
            self.seek(heap + block)
            block = self._number(self._length_bytes)
        raise damaged(self._name, "its list of names has no end")

    def _number(self, size: int) -> int:
        return int.from_bytes(self.read(size), "little")


class Hdf5File:
    """The arrays and attributes at the top of an HDF5 file."""

    def __init__(self, name: str, file: h5py.File) -> None:
        self.name, self._file = name, file

    def has(self, key: str) -> bool:
        """Return whether the file has an entry of this name. No link is followed."""
        with _report_errors(self.name):
            return bool(self._file.id.links.exists(key.encode()))

    def some_keys(self) -> list[str]:
        """List the names of the file's first few entries, for a message."""
        with _report_errors(self.name):
            return [printable(str(key))[:60] for key in itertools.islice(self._file, 10)]

    def text_attribute(self, key: str) -> str:
        """Return an attribute that holds one text or number, or "" if the file has no such attribute."""
        with _report_errors(self.name):
            if key not in self._file.attrs or self._file.attrs.get_id(key).shape not in ((), (1,)):
                return ""
            value = np.asarray(self._file.attrs[key]).item()
        text = value.decode(errors="replace") if isinstance(value, bytes) else str(value)
        return printable(text).strip()[:100]

    def array(self, key: str) -> "Hdf5Array":
        """Open one of the file's arrays, or raise IntakeError if it is not a plain 2D or 3D array."""
        with _report_errors(self.name):
            if self._file.id.links.get_info(key.encode()).type != h5l.TYPE_HARD:
                raise _unsupported(self.name, f"has {key} only as a link")
            if self._file.get(key, getclass=True) is not h5py.Dataset:
                raise _unsupported(self.name, f"has {key} as a group, and not as an array")
            handle = h5d.open(self._file.id, key.encode())
            # This comes first, because merely asking a virtual array for its shape can open other files.
            storage = handle.get_create_plist()
            if storage.get_layout() == h5d.VIRTUAL or storage.get_external_count():
                raise _unsupported(self.name, f"keeps the values of {key} in other files")
            return Hdf5Array(self.name, key, h5py.Dataset(handle, readonly=True))


class Hdf5Array:
    """An array of slices, rows and columns. Its `header` lists them in the reverse order, as NIfTI does."""

    def __init__(self, name: str, key: str, dataset: h5py.Dataset) -> None:
        self.name, self._key, self._dataset = name, key, dataset
        if dataset.dtype.kind not in "biuf" or dataset.dtype.itemsize > 8:
            message = (
                f"{name} does not hold real numbers in {key}. Save them as float32, and of a complex image "
                "save the magnitude."
            )
            raise IntakeError("data-type", message, name)
        sides = list(dataset.shape or ())
        if len(sides) == 4 and sides[1] == 1:  # PyTorch models leave an axis for their one channel.
            del sides[1]
        if len(sides) not in (2, 3) or 0 in sides:
            message = (
                f"{name} has {key} in the shape {wording.shape(sides) or 'of one number'}. Save it as slices "
                "× height × width, or as height × width."
            )
            raise IntakeError("not-3d", message, name)
        self.header = Header(
            shape=checked_shape(sides[::-1], name), dtype=dataset.dtype, is_2d=len(sides) == 2
        )

    def read(self, rows: slice, columns: slice) -> NDArray[np.generic]:
        """Read some rows and columns of every slice, and return them by slice, row and column."""
        with _report_errors(self.name):
            if self._dataset.chunks:
                self._check_chunks()
            elif self._dataset.id.get_storage_size() < self._dataset.size * self._item_bytes():
                raise cut_off(self.name)
            values: NDArray[np.generic] = self._dataset[..., rows, columns]
        return values.reshape(-1, *values.shape[-2:])

    def _item_bytes(self) -> int:
        stored_type: h5t.TypeID = self._dataset.id.get_type()
        return int(stored_type.get_size())

    def _check_chunks(self) -> None:
        """Raise IntakeError unless every chunk has been written, and unpacks to exactly its size."""
        dataset, filters = self._dataset, self._filters()
        plain_bytes = math.prod(dataset.chunks) * self._item_bytes()
        starts = [range(0, side, step) for side, step in zip(dataset.shape, dataset.chunks, strict=True)]
        count = math.prod(map(len, starts))
        # Chunks may reach beyond the array's edges, and each is unpacked whole.
        max_bytes = 8 * dataset.size * self._item_bytes() + MAX_CHUNK_BYTES
        if count > MAX_CHUNKS or plain_bytes > MAX_CHUNK_BYTES or count * plain_bytes > max_bytes:
            raise _unsupported(self.name, f"has {self._key} in chunks of {wording.shape(dataset.chunks)}")
        stored_bytes: dict[tuple[int, ...], int] = {}
        calls = itertools.count(1)

        def note(chunk: h5d.StoreInfo) -> bool | None:
            stored_bytes[chunk.chunk_offset] = max(chunk.size, stored_bytes.get(chunk.chunk_offset, 0))
            return True if next(calls) > count else None  # Anything but None ends the iteration.

        dataset.id.chunk_iter(note)
        for start in itertools.product(*starts):
            if start not in stored_bytes:
                raise cut_off(self.name)
            if stored_bytes[start] > 2 * plain_bytes + 1_024:
                raise damaged(self.name, "a chunk is larger than it declares")
            skipped, data = dataset.id.read_direct_chunk(start)
            applied = [each for place, each in enumerate(filters) if not skipped >> place & 1]
            if _unpacked_size(data, applied, plain_bytes) != plain_bytes:
                raise damaged(self.name, "a chunk does not have the size that it declares")

    def _filters(self) -> list[int]:
        """List the filters that the chunks went through. Raise IntakeError unless they can be checked."""
        storage = self._dataset.id.get_create_plist()
        filters = [storage.get_filter(index)[0] for index in range(storage.get_nfilters())]
        steps = [each for each in filters if each != h5z.FILTER_FLETCHER32]
        if steps[:1] == [h5z.FILTER_SHUFFLE]:
            del steps[0]
        if len(set(filters)) < len(filters) or len(steps) > 1 or not set(steps) <= set(_COMPRESSORS):
            raise _unsupported(self.name, f"compresses {self._key} with something other than gzip or LZF")
        return filters


def _unpacked_size(data: bytes, filters: list[int], expected: int) -> int:
    """Undo a chunk's filters and return its size, without ever unpacking much more than `expected` bytes."""
    limit = expected + _CHECKSUM_BYTES + 1
    for each in reversed(filters):
        if each == h5z.FILTER_FLETCHER32:
            data = data[:-_CHECKSUM_BYTES]
        elif each == h5z.FILTER_DEFLATE:
            data = zlib_ng.decompressobj().decompress(data, limit)
        elif each == h5z.FILTER_LZF:
            data = bytes(imagecodecs.lzf_decode(data, out=limit))
    return len(data)


def _unsupported(name: str, fault: str) -> IntakeError:
    return IntakeError("encoding", f"{name} {fault}, which is not supported. {_SAVE_PLAINLY}", name)


@contextmanager
def _report_errors(name: str) -> Iterator[None]:
    """Turn whatever h5py raises about a file's contents into an IntakeError that names the file."""
    try:
        yield
    except IntakeError:
        raise
    except Exception as error:  # h5py maps the library's errors to many of Python's own classes.
        raise_if_out_of_memory(error)
        # A failing disk is the server's problem. EINVAL comes from a damaged address in the file.
        if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
            raise
        if "signature not found" in str(error):
            message = f"{name} is not an HDF5 file, whatever its name says. Save it with h5py."
            raise IntakeError("not-hdf5", message, name) from error
        raise (cut_off(name) if "truncated file" in str(error) else damaged(name, error)) from error
