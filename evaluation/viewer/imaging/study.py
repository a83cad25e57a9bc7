"""The DICOM images of a task's study, with conversions between pixels and patient coordinates."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydicom import Dataset
from pydicom.multival import MultiValue
from pydicom.pixels.processing import apply_color_lut

from evaluation.intake import Bundle
from evaluation.intake.imaging.dicom import decode_pixels, read_dicom
from evaluation.viewer.imaging.geometry import Spacing
from evaluation.viewer.imaging.header_cache import HeaderCache
from evaluation.viewer.imaging.shapes import Point

Window = tuple[float, float]  # The window level and the window width.
Series = int | str  # A SeriesNumber, or a SeriesInstanceUID if two series have the same number.

_headers = HeaderCache()


@dataclass(frozen=True, eq=False)
class Image:
    """One DICOM image: its header, and a function that loads its pixels on demand."""

    name: str  # The file's path under `dicom/`.
    header: Dataset
    load: Callable[[], NDArray[np.number]]  # Returns the stored pixels. The result is not cached.

    @cached_property
    def uid(self) -> str:
        return str(self.header.SOPInstanceUID)

    @cached_property
    def number(self) -> int:
        return int(self.header.InstanceNumber)

    @cached_property
    def series(self) -> int:
        return int(self.header.SeriesNumber)

    @property
    def frames(self) -> int:
        return int(self.header.get("NumberOfFrames") or 1)

    @property
    def size(self) -> tuple[int, int]:
        """Return the image's size as (rows, columns)."""
        return self.header.Rows, self.header.Columns

    @property
    def spacing(self) -> Spacing:
        """Return the pixel spacing along x and y in millimetres, or (1, 1) if the header gives none."""
        return self.stated_spacing or (1.0, 1.0)

    @property
    def stated_spacing(self) -> Spacing | None:
        """Return the pixel spacing along x and y in millimetres, or None if the header gives none."""
        if stated := self.header.get("PixelSpacing") or self.header.get("ImagerPixelSpacing"):
            between_rows, between_columns = stated
            return float(between_columns), float(between_rows)
        return None

    @property
    def thickness(self) -> float:
        return abs(float(self.header.get("SliceThickness") or 1))

    @property
    def has_position(self) -> bool:
        """Return whether the header gives the image's position and orientation in the patient."""
        return bool(self.header.get("ImagePositionPatient") and self.header.get("ImageOrientationPatient"))

    def is_in_series(self, series: Series) -> bool:
        return series == (self.series if isinstance(series, int) else self.header.SeriesInstanceUID)

    def values(self, frame: int = 1) -> NDArray[np.float64]:
        """Return a frame's pixel values after the rescale slope and intercept, so in HU for a CT."""
        stored = self.load()[frame - 1] if self.frames > 1 else self.load()
        slope, intercept = self.header.get("RescaleSlope") or 1, self.header.get("RescaleIntercept") or 0
        return np.asarray(stored * float(slope) + float(intercept), np.float64)

    def to_display(self, frame: int = 1, window: Window | None = None) -> NDArray[np.uint8]:
        """Return a frame as 8-bit pixels, as a viewer would display it.

        Without `window`, use the window in the header, or else the full range of the pixel values.
        """
        values = self.values(frame)
        if self.header.PhotometricInterpretation == "PALETTE COLOR":
            values = apply_color_lut(values.astype(np.uint16), self.header).astype(np.float64)
        elif (
            window is None and self.header.get("WindowWidth") and self.header.get("WindowCenter") is not None
        ):
            window = _first_value(self.header.WindowCenter), _first_value(self.header.WindowWidth)
        level, width = window or ((values.max() + values.min()) / 2, np.ptp(values))
        levels = np.clip((values - level) / (width or 1) + 0.5, 0, 1)
        inverted = self.header.PhotometricInterpretation == "MONOCHROME1"
        return np.asarray(np.rint(255 * (1 - levels if inverted else levels)), np.uint8)

    def contains(self, point: Point) -> bool:
        return 0 <= point[0] < self.size[1] and 0 <= point[1] < self.size[0]

    def to_patient(self, x: ArrayLike, y: ArrayLike) -> NDArray[np.float64]:
        """Convert pixel coordinates to patient (LPS) millimetres. The result's last axis holds x, y and z."""
        origin, right, down = self.axes
        return np.asarray(
            origin + (np.asarray(x)[..., None] - 0.5) * right + (np.asarray(y)[..., None] - 0.5) * down
        )

    def from_patient(self, position: ArrayLike) -> tuple[Point, float]:
        """Project a patient position onto the image. Return the pixel point and the distance in mm."""
        origin, right, down = self.axes
        offset = np.asarray(position) - origin
        point = float(offset @ right / (right @ right) + 0.5), float(offset @ down / (down @ down) + 0.5)
        return point, float(abs(offset @ self.normal))

    @cached_property
    def normal(self) -> NDArray[np.float64]:
        normal = np.cross(*self.axes[1:])
        return np.asarray(normal / np.linalg.norm(normal))

    @cached_property
    def axes(self) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.float64]]:
        """Return the first pixel's centre and the steps to the next column and row, in LPS millimetres."""
        right, down = np.array(self.header.ImageOrientationPatient, np.float64).reshape(2, 3)
        return (
            np.array(self.header.ImagePositionPatient, np.float64),
            right * self.spacing[0],
            down * self.spacing[1],
        )


class Study:
    """All DICOM images of one task, sorted by series number and instance number."""

    def __init__(self, images: Sequence[Image]) -> None:
        self.images = sorted(images, key=lambda image: (image.series, image.number, image.name))
        self.by_uid = {image.uid: image for image in images}

    @cached_property
    def stacks(self) -> list[list[Image]]:
        """Return one sorted list of images for each series of the study."""
        by_series = defaultdict(list)
        for image in self.images:
            by_series[image.header.get("SeriesInstanceUID"), image.series].append(image)
        return list(by_series.values())

    def series(self, series: Series) -> list[Image]:
        return [image for stack in self.stacks if stack[0].is_in_series(series) for image in stack]

    def slice(self, series: Series, number: int | None) -> Image | None:
        """Return the image with this InstanceNumber in a series, or None if there is none."""
        return next((image for image in self.series(series) if image.number == number), None)


def read_images(
    files: Bundle, names: Sequence[str], folder: str, digests: Mapping[str, str] | None = None
) -> list[Image]:
    """Read the headers of a study's DICOM files, skipping any DICOMDIR. `folder` must end with a slash.

    With `digests`, which are the same as `files.digests`, the headers are kept for later submissions.
    """
    headers = {
        name: _headers.read(files, name, digests[name.removeprefix(files.root)] if digests else None)
        for name in names
    }
    return [
        Image(name.removeprefix(folder), header, partial(_read_pixels, files, name))
        for name, header in headers.items()
        if "DirectoryRecordSequence" not in header
    ]


def _read_pixels(files: Bundle, name: str) -> NDArray[np.number]:
    return decode_pixels(read_dicom(files, name, pixels=True, lazily=True), name)


def _first_value(value: float | MultiValue[float]) -> float:
    return float(value[0] if isinstance(value, MultiValue) else value)
