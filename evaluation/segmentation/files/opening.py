"""Open a label map or a scan with the reader for its format."""

from contextlib import AbstractContextManager, nullcontext
from typing import assert_never

from evaluation.intake import Bundle
from evaluation.intake.imaging.flat_images import FlatImage
from evaluation.intake.imaging.metaimage import open_metaimage
from evaluation.intake.imaging.nifti import open_volume
from evaluation.intake.imaging.nrrd import open_nrrd
from evaluation.intake.imaging.volumes import Volume
from evaluation.segmentation.files.formats import Format, format_of


def open_file(bundle: Bundle, name: str) -> AbstractContextManager[Volume | FlatImage]:
    """Open a file by its extension, and read its header. Raise IntakeError if it cannot be read."""
    match format_of(name):
        case Format.NIFTI | None:
            return open_volume(bundle, name)
        case Format.METAIMAGE:
            return open_metaimage(bundle, name)
        case Format.NRRD:
            return open_nrrd(bundle, name)
        case Format.PNG | Format.JPEG:
            return nullcontext(FlatImage(bundle, name))
        case other:
            assert_never(other)
