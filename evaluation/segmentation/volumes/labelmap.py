"""Read a volume into a sparse label map, and check that every voxel is a valid label."""

import math
import threading
from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from evaluation import wording
from evaluation.common.grids import NO_REORDERING, Reordering
from evaluation.intake import IntakeError
from evaluation.intake.imaging.volumes import ArrayVolume, Header, Volume, checked_shape
from evaluation.segmentation.volumes import blocks

MAX_LABEL = 65_535
# No data set has this many labels in one map, but nearly every scan has this many grey values.
MAX_LABELS_FOUND = 200
MAX_ROUNDING_ERROR = 0.05  # A floating-point voxel may be this far from a whole number.
# A chunk of this size stays in the processor's cache between decompressing and scanning.
# With smaller ones, threads would wait for the GIL more often.
_CHUNK_BYTES = 4 << 20
_CONVERTED_CHUNK_BYTES = 1 << 20  # Converting voxels to floats takes many times their memory.
# A buffer has at least one of these two sizes, so that it is seldom replaced by a larger one. A large buffer
# is too large for malloc's heap, where it would push the next chunk into memory that was never used before.
_SMALL_BUFFER_BYTES, _LARGE_BUFFER_BYTES = 256 << 10, 32 << 20
_HUGE_PAGE_BYTES = 2 << 20


class Workspace(threading.local):
    """Each thread's memory buffers, reused between cases because allocating costs more than the arithmetic.

    Only the pages that are written take memory, so a buffer can be sized for the worst case.
    """

    def __init__(self) -> None:
        self._buffers: dict[str, NDArray[np.uint8]] = {}

    def array(self, name: str, shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
        """Return an uninitialized array, valid until this thread asks for the buffer `name` again."""
        size = math.prod(shape) * np.dtype(dtype).itemsize
        if name not in self._buffers or len(self._buffers[name]) < size:
            # Each block must fill one cache line. For large arrays NumPy asks for huge pages, which are
            # quicker to obtain, but begin only at multiples of their size.
            if size <= _SMALL_BUFFER_BYTES:
                capacity, alignment = _SMALL_BUFFER_BYTES, 64
            else:
                capacity, alignment = max(size, _LARGE_BUFFER_BYTES), _HUGE_PAGE_BYTES
            fresh = np.empty(capacity + alignment, np.uint8)
            self._buffers[name] = fresh[-fresh.ctypes.data % alignment :]
        return np.ndarray(shape, dtype, self._buffers[name])


class LabelMap(NamedTuple):
    """A segmentation, stored as its non-empty 64-voxel blocks, their positions, and each label's size and
    box. It is a tuple so that kernels can take it whole.
    """

    voxels: blocks.Voxels
    places: blocks.Places
    survey: blocks.Table
    block_index: blocks.Words  # Which blocks hold which label: see `blocks.survey`.

    def size(self, label: int) -> int:
        """Return the number of voxels that have this label."""
        return int(self.survey[label, blocks.COUNT])

    def centre(self, label: int) -> NDArray[np.float64]:
        """Return the centre of mass of a label's voxels, as x, y and z indexes. The x is approximate."""
        return np.asarray(self.survey[label, blocks.SUM_X :] / self.size(label))


def read_label_map(
    volume: Volume,
    labels: Collection[int],
    workspace: Workspace,
    role: str,
    reordering: Reordering = NO_REORDERING,
) -> LabelMap:
    """Read a volume into a sparse label map.

    Raise IntakeError unless each voxel is 0 or one of `labels`.

    The map is stored in this thread's buffers for `role`, so the next call with that role overwrites it.
    """
    highest, shape = max(labels), volume.header.shape
    voxels, places = storage(workspace, role if reordering == NO_REORDERING else "unordered", shape, highest)
    header = volume.header
    is_plain = (
        header.dtype.kind in "iu" and header.dtype.isnative and (header.slope, header.intercept) == (1, 0)
    )
    read = _read_plain_integers if is_plain else _read_and_convert
    count = read(volume, labels, workspace, voxels, places)

    if reordering != NO_REORDERING:
        nx, ny, nz = new_shape = tuple(shape[axis] for axis in reordering.axes)
        moves = np.zeros((3, 4), np.int64)
        for i, (axis, flip) in enumerate(zip(reordering.axes, reordering.flips, strict=True)):
            moves[i, [axis, 3]] = (-1, new_shape[i] - 1) if flip else (1, 0)
        slots = np.zeros((nz, ny, words_in(nx)), np.int32)
        unordered = voxels, places[:count]
        voxels, places = storage(workspace, role, new_shape, highest)
        count = blocks.reorder(*unordered, moves, slots, voxels, places)

    survey, index = blocks.survey(voxels, places[:count], highest)
    if unknown := set(np.flatnonzero(survey[:, blocks.COUNT]).tolist()).difference(labels):
        raise _unknown_label_error(volume, sorted(unknown), labels)
    return LabelMap(voxels, places[:count], survey, index)


def _read_plain_integers(
    volume: Volume,
    labels: Collection[int],
    workspace: Workspace,
    voxels: blocks.Voxels,
    places: blocks.Places,
) -> int:
    """Store the blocks of a volume whose voxels are its labels as they stand, and return their number."""
    dtype, ny = volume.header.dtype, volume.header.shape[1]
    # Read as unsigned, a negative value is above this limit too.
    unsigned, limit = np.dtype(f"u{dtype.itemsize}"), min(max(labels), np.iinfo(dtype.str).max)
    row = count = 0
    for rows in volume.rows(_chunk_buffer(volume.header, _CHUNK_BYTES, workspace)):
        count, filled, largest = blocks.gather(rows.view(unsigned), row, ny, False, voxels, places, count)
        if largest > limit:
            raise _unknown_label_error(volume, np.setdiff1d(rows.view(dtype), [0, *labels]), labels)
        volume.zero_outside(filled)
        row += len(rows)
        del rows  # The next chunk then gets the same memory, which is still in the processor's cache.
    return count


def _read_and_convert(
    volume: Volume,
    labels: Collection[int],
    workspace: Workspace,
    voxels: blocks.Voxels,
    places: blocks.Places,
) -> int:
    """Store the blocks of a volume of floats, or of scaled or byte-swapped integers. Return their number."""
    highest, count = max(labels), 0
    for raw, raw_places in _raw_blocks(volume, workspace):
        values, value_places = _as_labels(raw, raw_places, volume)
        if len(value_places) == 0:
            continue
        if values.max() > highest or (values.dtype.kind != "u" and values.min() < 0):
            raise _unknown_label_error(volume, np.setdiff1d(values, [0, *labels]), labels)
        voxels[count * 64 : (count + len(value_places)) * 64] = values
        places[count : count + len(value_places)] = value_places
        count += len(value_places)
    return count


def label_map_of_array(
    array: NDArray[Any], labels: Collection[int], workspace: Workspace, role: str
) -> LabelMap:
    """Turn a 2D or 3D array, whose axis 0 is x, into a sparse label map, as `read_label_map` does a file."""
    volume, reordering = _array_volume(array, role)
    return read_label_map(volume, labels, workspace, role, reordering)


def labels_of_array(array: NDArray[Any], workspace: Workspace, role: str) -> set[int]:
    """Find the labels in a 2D or 3D array, as `labels_of` does in a file."""
    return labels_of(_array_volume(array, role)[0], workspace)


def _array_volume(array: NDArray[Any], role: str) -> tuple[Volume, Reordering]:
    """Wrap an array as a volume, and return it with the reordering that makes its axis 0 the x axis."""
    name = f"The {role} array"
    if array.dtype.kind not in "biuf" or array.dtype.itemsize > 8:
        raise IntakeError("data-type", f"{name} holds {array.dtype} values. Give labels as integers.", name)
    if array.size == 0:
        raise IntakeError("empty", f"{name} has no voxels. Give a 2D or 3D array of labels.", name)
    shape = checked_shape(array.shape, name)
    voxels = array.reshape(shape)
    # An array is read in the order of its memory. Only its labelled voxels are then moved into place.
    order = sorted(range(3), key=lambda axis: (shape[axis] == 1, abs(voxels.strides[axis])))
    nx, ny, nz = (shape[axis] for axis in order)
    header = Header(shape=(nx, ny, nz), dtype=np.dtype(np.uint8) if array.dtype == bool else array.dtype)
    volume = ArrayVolume(name, header, voxels.transpose(order[::-1]))
    return volume, Reordering(tuple(order.index(axis) for axis in range(3)))


def labels_of(volume: Volume, workspace: Workspace) -> set[int]:
    """Find the labels in a volume, apart from 0. Raise IntakeError if it does not look like a label map."""
    seen = np.zeros(MAX_LABEL + 1, bool)
    for raw, raw_places in _raw_blocks(volume, workspace):
        values, _ = _as_labels(raw, raw_places, volume)
        if len(values) == 0:
            continue
        low, high = values.min(), values.max()
        if low < 0 or high > MAX_LABEL:
            fault = f"holds the value {low if low < 0 else high:.15g}, but labels run from 0 to {MAX_LABEL:,}"
            raise _looks_like_scan(volume, fault)
        # Labels come in long runs, so only the first voxel of each run is looked at.
        seen[int(values[0])] = True
        seen[values[1:][values[1:] != values[:-1]].astype(np.intp)] = True
        if np.count_nonzero(seen[1:]) > MAX_LABELS_FOUND:
            raise _looks_like_scan(volume, f"holds more than {MAX_LABELS_FOUND} different values")
    return set(np.flatnonzero(seen).tolist()) - {0}


def _looks_like_scan(volume: Volume, fault: str) -> IntakeError:
    message = (
        f"{volume.name} {fault}, so it looks like a scan and not a label map. Give label maps alone, or "
        "put scans into a folder called images. If all values are labels, list them in the setting labels."
    )
    return IntakeError("not-labels", message, volume.name)


def words_in(nx: int) -> int:
    """Return the number of 64-voxel blocks in a row of `nx` voxels."""
    return -(-nx // 64)


def storage(
    workspace: Workspace, role: str, shape: tuple[int, ...], highest: int
) -> tuple[blocks.Voxels, blocks.Places]:
    """Return this thread's buffers for the blocks and places of a label map, large enough for a full one."""
    max_blocks = words_in(shape[0]) * shape[1] * shape[2]
    voxels = workspace.array(f"{role} blocks", (max_blocks * 64,), np.uint8 if highest < 256 else np.uint16)
    return voxels, workspace.array(f"{role} places", (max_blocks,), np.int64)


def _chunk_buffer(header: Header, max_bytes: int, workspace: Workspace) -> NDArray[np.uint8]:
    """Return this thread's buffer for as many of a volume's rows as are read at once."""
    nx, width = header.shape[0], header.dtype.itemsize
    rows_at_once = max(1, max_bytes // (words_in(nx) * 64 * width))
    return workspace.array("chunk", (rows_at_once * nx * width,), np.uint8)


def _raw_blocks(volume: Volume, workspace: Workspace) -> Iterable[tuple[blocks.Voxels, blocks.Places]]:
    """Read a volume in batches of 64-voxel blocks, and yield each batch's raw values and positions.

    Blocks that are certainly all background are skipped.
    """
    header = volume.header
    nx, ny, nz = header.shape
    width = header.dtype.itemsize
    chunk = _chunk_buffer(header, _CONVERTED_CHUNK_BYTES, workspace)
    batch = len(chunk) // (nx * width) * words_in(nx)
    raw = workspace.array("raw blocks", (2 * batch * 64,), f"u{width}")
    places = workspace.array("raw places", (2 * batch,), np.int64)
    keep_zeros = header.intercept != 0
    row = count = 0
    for rows in volume.rows(chunk):
        count, filled, _ = blocks.gather(rows.view(raw.dtype), row, ny, keep_zeros, raw, places, count)
        volume.zero_outside(filled)
        row += len(rows)
        if count >= batch or row == ny * nz:
            yield raw[: count * 64].view(header.dtype), places[:count]
            count = 0


def _as_labels(
    raw: blocks.Voxels, places: blocks.Places, volume: Volume
) -> tuple[blocks.Voxels, blocks.Places]:
    """Apply a header's scaling to blocks of raw voxels, round them to labels, and drop all-zero blocks."""
    header = volume.header
    if raw.dtype.kind != "f" and (header.slope, header.intercept) == (1, 0):
        return raw, places
    with np.errstate(all="ignore"):
        values = raw.astype(np.float64).reshape(-1, 64) * header.slope + header.intercept
        if rest := header.shape[0] % 64:  # The padding after a row's end is no voxel.
            values[places & blocks.FIELD_MASK == header.shape[0] // 64, rest:] = 0
        rounded = np.rint(values)
        whole = np.abs(values - rounded) <= MAX_ROUNDING_ERROR + 1e-5  # 2.05 itself has no exact float32.
    if not whole.all():
        raise _not_labels_error(volume, values[~whole])
    filled = rounded.any(axis=1)
    return rounded[filled].reshape(-1), places[filled]


def _not_labels_error(volume: Volume, values: NDArray[np.float64]) -> IntakeError:
    name = volume.name
    if not np.isfinite(values).all():
        message = f"{name} holds NaN or infinite values. Every voxel must be a label, or 0 for background."
        return IntakeError("not-finite", message, name)
    message = (
        f"{name} holds values such as {values[len(values) // 2]:.4g}, but labels are whole numbers. Save the "
        "argmax, not probabilities, and resample labels with nearest-neighbour interpolation."
    )
    return IntakeError("not-labels", message, name)


def _unknown_label_error(volume: Volume, values: Iterable[float], labels: Collection[int]) -> IntakeError:
    low, high = min(labels), max(labels)
    expected = f"{low} to {high}" if len(labels) == high - low + 1 > 1 else wording.listing(sorted(labels))
    message = (
        f"{volume.name} holds labels that this task does not have: "
        f"{wording.listing((f'{value:.15g}' for value in values), 8)}. Use {expected}, and 0 for background. "
        "If you set up the scoring yourself, list all of the task's labels in the setting labels."
    )
    return IntakeError("undeclared-label", message, volume.name)
