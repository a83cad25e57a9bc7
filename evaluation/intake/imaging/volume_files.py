"""Open a volume of intensities or scores in the format that its file's extension names."""

from collections.abc import Iterator
from contextlib import contextmanager

from evaluation.intake.bundle import Bundle
from evaluation.intake.errors import IntakeError
from evaluation.intake.imaging.metaimage import open_metaimage
from evaluation.intake.imaging.nifti import open_volume
from evaluation.intake.imaging.nrrd import open_nrrd
from evaluation.intake.imaging.volumes import Volume

# The readers' own messages for these faults give advice that suits only label maps.
_FAULTS = {
    "not-3d": "is not a 2D or 3D image with one value per voxel. Remove its axis for channels or time",
    "data-type": "does not hold real numbers. Save it as float32, and of a complex image save the magnitude",
}


@contextmanager
def open_volume_file(bundle: Bundle, name: str) -> Iterator[Volume]:
    """Open a NIfTI, MetaImage or NRRD file by its extension and read its header, or raise IntakeError."""
    opener = open_volume
    if name.casefold().endswith((".mha", ".mhd")):
        opener = open_metaimage
    elif name.casefold().endswith((".nrrd", ".nhdr")):
        opener = open_nrrd
    try:
        with opener(bundle, name) as volume:
            yield volume
    except IntakeError as error:
        if error.code not in _FAULTS:
            raise
        raise IntakeError(error.code, f"{name} {_FAULTS[error.code]}.", name) from error
