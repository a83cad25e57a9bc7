"""Read and validate a whole DICOM file within limits, so that using its values cannot fail later."""

import copy
import io
import math
import re
import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import pydicom
from numpy.typing import NDArray
from pydicom import Dataset, uid
from pydicom.charset import default_encoding
from pydicom.dataelem import DataElement, RawDataElement
from pydicom.encaps import encapsulate, generate_frames
from pydicom.filereader import read_dataset, read_preamble, read_sequence
from pydicom.hooks import raw_element_vr
from pydicom.pixels.utils import pixel_array

from evaluation import wording
from evaluation.intake.bundle import Bundle
from evaluation.intake.errors import IntakeError, cut_off, damaged, raise_if_out_of_memory
from evaluation.intake.imaging import jpeg, jpeg2000, scanner_jpeg
from evaluation.intake.text import read_whole

MAX_BYTES = 256 * 10**6
MAX_SAMPLES = 2**28
MAX_ELEMENTS = 50_000
MAX_VALUE_BYTES = 2 * 10**6
MAX_DEPTH = 32
_UNDEFINED_LENGTH = 0xFFFFFFFF
_KEPT_AS_BYTES = ("OB", "OD", "OF", "OL", "OV", "OW", "OB or OW", "UN")
_CHARACTER_SET = (b"\x08\0\x05\0", b"\0\x08\0\x05")  # Its tag, in either byte order.
_JPEG = (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit, uid.JPEGLossless, uid.JPEGLosslessSV1)
_JPEG_2000 = (uid.JPEG2000Lossless, uid.JPEG2000)
# Each compression has one fixed decoder, so that pixels do not depend on what else is installed.
_DECODERS = {
    uid.RLELossless: "pydicom",
    **dict.fromkeys((uid.JPEGBaseline8Bit, *_JPEG_2000), "pillow"),
}
# pydicom keeps only the text of a decoder's error. These are the texts of running out of memory: none for
# Python's MemoryError, then NumPy's, then Pillow's.
_DECODER_OUT_OF_MEMORY = re.compile(r"plugins:\s+\w+: ($|Unable to allocate|out of memory)")

# Real files break the rules for their values all the time, and pydicom warns of each.
warnings.filterwarnings("ignore", module=r"pydicom\.")


def is_dicom(head: bytes) -> bool:
    """Return whether a file's first 132 bytes are those of DICOM. Many DICOM files have no suffix."""
    return head[128:132] == b"DICM"


def is_directory(head: bytes) -> bool:
    """Return whether a file's first 256 bytes are those of a DICOMDIR, which only lists other files."""
    return is_dicom(head) and b"1.2.840.10008.1.3.10" in head[:256]


class _ParseBudget:
    """Counts the elements and bytes that pydicom builds from one DICOM file, and refuses too many.

    A few bytes of a file can become an object a hundred times their size.
    """

    def __init__(self, name: str) -> None:
        self.name = name
        self._elements = self._value_bytes = 0

    def spend(self, *, elements: int = 0, value_bytes: int = 0) -> None:
        self._elements += elements
        self._value_bytes += value_bytes
        if self._elements > MAX_ELEMENTS:
            raise _too_large(self.name, f"{MAX_ELEMENTS:,} elements")
        if self._value_bytes > MAX_VALUE_BYTES:
            raise _too_large(self.name, f"{wording.size(MAX_VALUE_BYTES)} of text and numbers")


class _CountingStream(io.BytesIO):
    """A DICOM file in memory that counts the elements pydicom reads, and notices an early end of the data.

    pydicom builds every element before it returns, and takes a short read for the end of the file.
    """

    def __init__(self, data: bytes, budget: _ParseBudget) -> None:
        super().__init__(data)
        self._data, self._budget = data, budget
        self.fell_short = False

    def read(self, size: int | None = -1, /) -> bytes:
        size = -1 if size is None else size
        position = self.tell()
        # The character set is the one value that is converted as soon as it is read.
        if size > 1024 and any(self._data.startswith(_CHARACTER_SET, position - back) for back in (8, 12)):
            raise ValueError("its character set is absurdly long")
        if size == 8:  # Each element and item begins with a read of this size.
            self._budget.spend(elements=1)
        data = super().read(size)
        self.fell_short = self.fell_short or 0 < len(data) < size
        return data


def read_dicom(bundle: Bundle, name: str, *, pixels: bool = False, lazily: bool = False) -> Dataset:
    """Parse a DICOM file of an upload, or raise IntakeError. The pixel data is read only with `pixels`.

    With `lazily`, which is only for ground truth, a value is not parsed until it is used.
    """
    data = read_whole(bundle, name, MAX_BYTES, "a DICOM file")
    if not is_dicom(data):
        raise IntakeError("not-dicom", f"{name} is not a DICOM file.", name)
    budget = _ParseBudget(name)
    with _explain_dicom_errors(name):
        source = _CountingStream(data, budget)
        read_preamble(source, force=False)
        meta = read_dataset(source, False, True, stop_when=lambda tag, *_: tag.group != 2)
        _parse_all(meta, budget)
        # pydicom would inflate such a file without any limit.
        if meta.get("TransferSyntaxUID") == uid.DeflatedExplicitVRLittleEndian:
            raise IntakeError(
                "compression",
                f"{name} is a deflated (compressed) DICOM file, which is not supported. Save it "
                "uncompressed, as Explicit VR Little Endian.",
                name,
            )
        source = _CountingStream(data, budget)
        dataset = pydicom.dcmread(source, stop_before_pixels=not pixels)
        # pydicom drops every element when the last one has no end.
        if not dataset or (source.fell_short and not _is_encapsulated(dataset)):
            raise cut_off(name)
        if not lazily:
            _parse_all(dataset, budget)
    return dataset


def decode_pixels(dataset: Dataset, name: str) -> NDArray[np.number]:
    """Decode a DICOM image's stored pixel values, without rescaling. Several frames form the first axis."""
    if "PixelData" not in dataset:
        raise IntakeError(
            "no-pixels", f"{name} is a DICOM file without pixel data, so it has no image to read.", name
        )
    with _explain_dicom_errors(name):
        sides = (dataset.get(key) or 1 for key in ("Rows", "Columns", "NumberOfFrames", "SamplesPerPixel"))
        if math.prod(map(int, sides)) > MAX_SAMPLES:
            raise _too_large(name, f"{MAX_SAMPLES:,} pixel values")
        syntax = dataset.file_meta.TransferSyntaxUID
        if syntax.is_compressed and syntax not in (*_DECODERS, *scanner_jpeg.SYNTAXES):
            message = f"{name} is compressed as {syntax.name}, which is not read here. Save it uncompressed."
            raise IntakeError("compression", message, name)
        if syntax in _JPEG_2000:
            dataset = _with_checked_tiles(dataset, name)
        if syntax in scanner_jpeg.SYNTAXES:
            pixels = scanner_jpeg.decode(dataset)
        else:
            pixels = pixel_array(dataset, decoding_plugin=_DECODERS.get(syntax, ""))
        # Decoding comes first, because it refuses a frame that is larger than the header declares.
        if syntax in _JPEG and not all(map(jpeg.is_complete, _frames(dataset))):
            raise cut_off(name)
        return pixels


def _frames(dataset: Dataset) -> Iterator[bytes]:
    return generate_frames(dataset.PixelData, number_of_frames=int(dataset.get("NumberOfFrames") or 1))


def _with_checked_tiles(dataset: Dataset, name: str) -> Dataset:
    """Refuse JPEG 2000 frames that lack tiles, and return a dataset whose frames Pillow can decode."""
    frames = list(_frames(dataset))
    if not all(map(jpeg2000.has_every_tile, frames)):
        raise cut_off(name)
    corrected = [jpeg2000.with_correct_part_counts(frame) for frame in frames]
    if corrected == frames:
        return dataset
    dataset = copy.deepcopy(dataset)
    dataset.PixelData = encapsulate(corrected)
    for offsets in ("ExtendedOffsetTable", "ExtendedOffsetTableLengths"):
        dataset.pop(offsets, None)
    return dataset


def _is_encapsulated(dataset: Dataset) -> bool:
    """Return whether a DICOM image's pixels are compressed. pydicom may then read past the file's end."""
    pixels = dataset.get_item("PixelData", keep_deferred=True)
    return isinstance(pixels, RawDataElement) and pixels.length == _UNDEFINED_LENGTH


def _parse_all(dataset: Dataset, budget: _ParseBudget, depth: int = 1) -> None:
    if depth > MAX_DEPTH:
        raise RecursionError
    # All values are counted before any is converted, since converting one may convert another.
    stored: list[object] = [dataset.get_item(tag, keep_deferred=True) for tag in sorted(dataset.keys())]
    sequences = [
        raw
        for raw in stored
        if isinstance(raw, RawDataElement) and _count_value(raw, dataset, budget) == "SQ"
    ]
    for raw in sequences:  # Left to itself, pydicom would parse these without counting.
        value = raw.value or b""
        source = _CountingStream(value, budget)
        encoding = dataset.original_character_set or default_encoding
        items = read_sequence(source, raw.is_implicit_VR, raw.is_little_endian, len(value), encoding)
        dataset[raw.tag] = DataElement(raw.tag, "SQ", items)
    for element in dataset:
        for item in element.value if element.VR == "SQ" else ():
            _parse_all(item, budget, depth + 1)


def _count_value(raw: RawDataElement, dataset: Dataset, budget: _ParseBudget) -> str:
    """Count a DICOM element's size toward the limit on parsed bytes, and return its value representation
    (VR).
    """
    size = len(raw.value or b"")
    if raw.length not in (size, _UNDEFINED_LENGTH):
        raise cut_off(budget.name)
    lookup: dict[str, object] = {}
    raw_element_vr(raw, lookup, ds=dataset)
    if lookup["VR"] == "SQ" and raw.tag.is_private_creator:  # Looking up the next VR would parse it.
        raise ValueError(f"{raw.tag} cannot be a sequence")
    budget.spend(value_bytes=0 if lookup["VR"] in ("SQ", *_KEPT_AS_BYTES) else size)
    return str(lookup["VR"])


@contextmanager
def _explain_dicom_errors(name: str) -> Iterator[None]:
    try:
        yield
    except IntakeError:
        raise
    except RecursionError:
        raise _too_large(name, f"{MAX_DEPTH} levels of sequences") from None
    except Exception as error:  # pydicom raises nearly any class, and here it reads only memory.
        raise_if_out_of_memory(error)
        if isinstance(error, RuntimeError) and _DECODER_OUT_OF_MEMORY.search(str(error)):
            raise MemoryError(str(error)) from error
        # pydicom turns every error inside a sequence into an OSError.
        if isinstance(error.__context__, IntakeError):
            raise error.__context__ from None
        if isinstance(error.__context__, RecursionError):
            raise _too_large(name, f"{MAX_DEPTH} levels of sequences") from None
        if isinstance(error, struct.error) or isinstance(error.__context__, struct.error):
            raise cut_off(name) from error
        # pydicom quotes the value that it could not read, which may be a person's or a machine's name.
        raise damaged(name, ValueError(re.sub(r"(?s)(Received )?b['\"].*", "", str(error)))) from error


def _too_large(name: str, limit: str) -> IntakeError:
    return IntakeError("too-large", f"{name} has more than {limit}, the limit for a DICOM file.", name)
