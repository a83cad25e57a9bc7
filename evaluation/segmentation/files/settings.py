"""The settings that say how the files of a segmentation task are named and read."""

from typing import Annotated, Literal

from pydantic import Field

from evaluation.contract import Settings

USUAL_SUFFIXES = (
    "-seg",
    "_seg",
    ".seg",
    "-segmentation",
    "_segmentation",
    "_msk",
    "-mask",
    "_mask",
    "-label",
    "_label",
    "_gt",
    "_detection_map",
)


class FileSettings(Settings):
    """The part of a segmentation task's settings that concerns its files."""

    strip_suffixes: list[Annotated[str, Field(min_length=1, max_length=100)]] = Field(
        list(USUAL_SUFFIXES),
        max_length=100,
        json_schema_extra={"advanced": True},
        description=(
            "The endings that mark a ground truth file as a label map, and are not part of its case id. "
            "With _seg, the file a_seg.nii.gz is the case a, and a_ct.nii.gz beside it is a scan. With an "
            "empty list, every file outside the images folders is a case."
        ),
    )
    png_threshold: Annotated[int, Field(ge=0, le=254, strict=True)] | None = Field(
        None,
        json_schema_extra={"advanced": True},
        description=(
            "For masks in PNG or JPEG: pixels above this grey value are foreground. JPEG masks need it. "
            "By default, a pixel's value is its label, and a mask of 0 and 255 counts as one of 0 and 1."
        ),
    )
    other_grid: Literal["invalid", "resample"] = Field(
        "invalid",
        json_schema_extra={"advanced": True},
        description=(
            "Whether a prediction of another shape than its case makes the submission invalid, or is "
            "resampled onto the case's grid by its position in the scanner, with nearest neighbours."
        ),
    )
