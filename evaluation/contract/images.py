"""The interface by which scoring code supplies the site's image browser with scans and label maps."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Generic

import numpy as np
from numpy.typing import NDArray

from evaluation.contract.definitions import SettingsT
from evaluation.contract.ground_truth import Case, Manifest
from evaluation.contract.records import Record
from evaluation.intake import Bundle


@dataclass(frozen=True)
class ImageGrid:
    """The voxel grid on which a case's scan and label maps all lie."""

    shape: tuple[int, int, int]  # A 2D image has the shape (columns, rows, 1).
    spacing_mm: tuple[float, float, float]
    affine: NDArray[np.floating] | None = None  # From voxel indexes to RAS millimetres, if that is known.
    is_2d: bool = False


@dataclass(frozen=True)
class Scan:
    """A scan's voxels, indexed by x, y and z. A voxel's value is `stored * slope + intercept`."""

    stored: NDArray[np.generic]
    slope: float = 1.0
    intercept: float = 0.0


class ImageLegend(Record):
    """What the labels in a task's label maps mean."""

    labels: dict[int, str]
    parts: dict[str, list[int]] = {}  # The labels that make up each of a case's scored `parts`.
    ignored: int | None = None  # The ground truth's label for voxels that count for nothing.


class NoImage(Exception):
    """Raised when a case has no such image. Whoever may see that image is shown the message."""


class CaseImages(ABC, Generic[SettingsT]):
    """Reads the images of one case for the image browser.

    The web process calls `legend` and `grid`, which must be quick and import nothing heavy. A worker calls
    the other three. They return arrays of the grid's shape, or raise NoImage.
    """

    @abstractmethod
    def legend(self, manifest: Manifest, settings: SettingsT) -> ImageLegend:
        """Return the names of the labels, and the labels of each scored part."""

    @abstractmethod
    def grid(self, case: Case) -> ImageGrid:
        """Return a case's voxel grid, from its public description."""

    @abstractmethod
    def prediction(
        self, submission: Bundle, case: Case, manifest: Manifest, settings: SettingsT
    ) -> NDArray[np.number]:
        """Read a submission's label map as it was scored. It gets no ground truth, so it reveals none."""

    @abstractmethod
    def truth(self, truth: Bundle, case: Case, manifest: Manifest, settings: SettingsT) -> NDArray[np.number]:
        """Read the ground truth's label map."""

    @abstractmethod
    def scan(self, truth: Bundle, case: Case, manifest: Manifest, settings: SettingsT) -> Scan:
        """Read the scan that the organizers packed with the ground truth."""
