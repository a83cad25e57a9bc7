"""Decode the JPEG forms that scanners write into DICOM and Pillow cannot read: lossless, 12-bit, and JPEG-LS.

pydicom's own decoders for these are under the GPL, or end the process at a damaged file.
"""

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset, uid
from pydicom.encaps import generate_frames

_JPEG_LS = (uid.JPEGLSLossless, uid.JPEGLSNearLossless)
SYNTAXES = (uid.JPEGLossless, uid.JPEGLosslessSV1, uid.JPEGExtended12Bit, *_JPEG_LS)


def decode(dataset: Dataset) -> NDArray[np.number]:
    """Decode a DICOM image's JPEG frames. If there are several, they form the first axis.

    A frame of another size than the header declares raises an error.
    """
    import imagecodecs

    count, bits = int(dataset.get("NumberOfFrames") or 1), dataset.BitsStored
    colours = (3,) if dataset.SamplesPerPixel == 3 else ()
    pixels = np.zeros((count, dataset.Rows, dataset.Columns, *colours), np.uint16 if bits > 8 else np.uint8)
    is_ls = dataset.file_meta.TransferSyntaxUID in _JPEG_LS
    for frame, out in zip(generate_frames(dataset.PixelData, number_of_frames=count), pixels, strict=True):
        (imagecodecs.jpegls_decode if is_ls else imagecodecs.jpeg8_decode)(frame, out=out)
    unused = 8 * pixels.itemsize - bits
    signed = pixels.view(f"i{pixels.itemsize}") if dataset.PixelRepresentation else pixels
    stored = signed << unused >> unused  # The two shifts extend the sign over the bits that were not stored.
    return np.asarray(stored if count > 1 else stored[0])
