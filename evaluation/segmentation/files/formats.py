"""Tell a label map's file format from its name, and a case's format from its public description."""

import re
from enum import StrEnum

from evaluation.contract import Case


class Format(StrEnum):
    """A file format of label maps. If a case has files in several formats, the first one here is used."""

    NIFTI = "nifti"
    METAIMAGE = "metaimage"
    NRRD = "nrrd"
    PNG = "png"
    JPEG = "jpeg"

    @property
    def is_picture(self) -> bool:
        return self in (Format.PNG, Format.JPEG)


_EXTENSIONS = {
    # NRRD's detached data file `CASE.raw.gz` is not a NIfTI file that has lost its `.nii`.
    Format.NIFTI: re.compile(r"(\.nii)+(\.gz)*$|(?<!\.raw)\.gz$", re.IGNORECASE),
    Format.METAIMAGE: re.compile(r"\.(mha|mhd)$", re.IGNORECASE),
    Format.NRRD: re.compile(r"(\.seg)?\.(nrrd|nhdr)$", re.IGNORECASE),
    Format.PNG: re.compile(r"\.png$", re.IGNORECASE),
    Format.JPEG: re.compile(r"\.jpe?g$", re.IGNORECASE),
}
# Predictions for JPEG ground truth are PNG, since JPEG blurs a mask's edges.
_PREDICTION_EXTENSIONS = {
    Format.NIFTI: ".nii.gz",
    Format.METAIMAGE: ".mha",
    Format.NRRD: ".nrrd",
    Format.PNG: ".png",
    Format.JPEG: ".png",
}


def format_of(name: str) -> Format | None:
    """Return the format that a file's extension stands for, or None if no label map has that extension."""
    return next((each for each, extension in _EXTENSIONS.items() if extension.search(name)), None)


def is_picture(name: str) -> bool:
    """Return whether a file is named as a PNG or JPEG image."""
    return format_of(name) in (Format.PNG, Format.JPEG)


def stem(name: str) -> str:
    """Remove the folders from a path, and the extension if it is that of a label map."""
    basename = name.strip().replace("\\", "/").rpartition("/")[2]
    file_format = format_of(basename)
    return basename if file_format is None else _EXTENSIONS[file_format].sub("", basename)


def format_of_case(case: Case) -> Format:
    """Return the format of a case's ground truth. A case's description names any format but NIfTI."""
    return Format(str(case.details.get("format", Format.NIFTI)))


def prediction_name(case: Case) -> str:
    """Return the file name to suggest for a case's prediction, such as `case_00000.nii.gz`."""
    return case.id + _PREDICTION_EXTENSIONS[format_of_case(case)]
