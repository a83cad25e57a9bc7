"""The CT attenuation and PET uptake of each tissue, and the anatomical structures made of tissues."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from evaluation.viewer.generator.anatomy.solids import Solid

PHASES = ("none", "arterial", "venous", "delayed")


class Appearance(NamedTuple):
    """How a tissue appears in a scan: its mean value (HU or SUV), and the strength of its texture."""

    value: float
    mottle: float = 0  # The standard deviation of the texture.


@dataclass(frozen=True)
class Structure:
    """An anatomical solid with layers of tissue.

    It is painted over the structures that are listed before it.
    """

    name: str
    solid: Solid
    # The tissue from each depth inward, in mm. A negative depth is outside the solid.
    layers: Mapping[float, str]


# HU in each phase, the texture's deviation in HU, and the SUV of FDG.
_TISSUES: dict[str, tuple[tuple[float, float, float, float], float, float]] = {
    "air": ((-1000, -1000, -1000, -1000), 0, 0),
    "couch": ((-20, -20, -20, -20), 0, 0),
    "foam": ((-940, -940, -940, -940), 0, 0),
    "lung": ((-840, -830, -830, -835), 22, 0.4),
    "fat": ((-102, -100, -97, -98), 7, 0.3),
    "skin": ((15, 20, 30, 28), 5, 0.6),
    "muscle": ((48, 52, 60, 58), 6, 0.7),
    "cortex": ((720, 720, 720, 720), 70, 0.8),
    "marrow": ((175, 180, 190, 185), 30, 1.4),
    "disc": ((80, 80, 82, 84), 5, 0.6),
    "fluid": ((8, 8, 8, 8), 1, 0.4),
    "chyme": ((14, 14, 14, 14), 14, 0.9),
    "stool": ((-90, -90, -90, -90), 130, 1.0),
    "bowel": ((34, 75, 95, 65), 5, 1.5),
    "artery": ((40, 320, 165, 105), 2, 1.6),
    "pulmonary": ((40, 210, 160, 105), 2, 1.6),
    "vein": ((40, 75, 145, 102), 2, 1.6),
    "portal": ((40, 115, 180, 105), 0, 1.9),
    "myocardium": ((44, 90, 105, 78), 3, 3),
    "liver": ((58, 72, 112, 84), 1.2, 2.2),
    "spleen": ((48, 115, 118, 82), 1.2, 1.8),
    "gland": ((40, 110, 98, 70), 10, 1.4),
    "renal cortex": ((33, 195, 185, 120), 3, 2.8),
    "medulla": ((30, 75, 140, 135), 4, 3.2),
    "urine": ((8, 8, 10, 260), 1, 20),
    "grey matter": ((38, 42, 44, 42), 2, 9),
    "white matter": ((28, 30, 31, 30), 1, 4.5),
    "cord": ((34, 36, 38, 36), 1, 1.2),
    "node": ((42, 60, 78, 68), 3, 0.9),
}


def attenuation(phase: str) -> dict[str, Appearance]:
    """Return the CT appearance of every tissue, in HU, for one contrast phase."""
    return {name: Appearance(hu[PHASES.index(phase)], mottle) for name, (hu, mottle, _) in _TISSUES.items()}


def uptake() -> dict[str, Appearance]:
    """Return the FDG PET appearance of every tissue, in SUV."""
    return {name: Appearance(suv, 0.04 * suv) for name, (_, _, suv) in _TISSUES.items()}
