"""The cameras that Horos saves: a 3D view's state, or the steps of a fly-through."""

import math
import re
from dataclasses import dataclass
from typing import Any

from evaluation.intake import Bundle, IntakeError
from evaluation.intake.errors import naming_damage
from evaluation.viewer.readers.graphics import Malformed
from evaluation.viewer.readers.horos import plists

MOST_CAMERAS = 1_000
_LARGEST = 1e9
_NAME = re.compile(r"VRMIP-([0-9]{1,3})-([0-9]+(?:\.[0-9]+)+)(?: .*)?")

Vector = tuple[float, float, float]
fits = plists.fits


@dataclass(frozen=True)
class State:
    """Horos scales its LPS axes, so only directions are kept."""

    toward: Vector  # From the focal point to the camera, of length 1.
    up: Vector  # Of length 1, but not always at right angles to that.
    clear_up_to: float | None  # No value up to this one, in HU for a CT, is drawn. None if it is not saved.
    sop_instance_uid: str | None = None  # An image of its series, if the file has kept its name.
    projects: bool = False  # Whether that name tells of a MIP, and not of a volume rendering.


def read(files: Bundle, name: str) -> list[State]:
    """Nothing for a property list of another kind."""
    saved = plists.read_plist(files, name)
    if not isinstance(saved, dict):
        return []
    with naming_damage(name, Malformed):
        if "CameraPosition" in saved:
            return [_view(saved, name)]
        steps = _list(saved.get("Step Cameras", [saved] if "focalPoint" in saved else []), "Step Cameras")
        if len(steps) > MOST_CAMERAS:
            raise IntakeError("too-large", f"{name} has more than {MOST_CAMERAS:,} cameras. Save one.", name)
        return [_step(_keyed(step, "a camera")) for step in steps]


def _view(saved: dict[str, Any], name: str) -> State:
    toward, up = _directions(saved, "CameraPosition", "CameraFocalPoint", "CameraViewUp")
    # A 16-bit CLUT has opacities of its own, and WL and WW then tell only of the curve that was selected.
    clear = _curves_edge(saved) if saved.get("isAdvancedCLUT") else _window_edge(saved, "WL", "WW")
    if named := _NAME.fullmatch(name.rpartition("/")[2]):
        return State(toward, up, clear, named[2], projects=int(named[1]) != 0)
    return State(toward, up, clear)


def _step(saved: dict[str, Any]) -> State:
    return State(*_directions(saved, "position", "focalPoint", "viewUp"), _window_edge(saved, "wl", "ww"))


def _directions(saved: dict[str, Any], *keys: str) -> tuple[Vector, Vector]:
    position, focus, up = (_vector(saved.get(key), key) for key in keys)
    toward = _unit([a - b for a, b in zip(position, focus, strict=True)], "the camera is at its focal point")
    upward = _unit(up, f"{keys[2]} has no direction")
    if abs(sum(a * b for a, b in zip(toward, upward, strict=True))) > 1 - 1e-9:
        raise Malformed(f"{keys[2]} runs along the line of sight")
    return toward, upward


def _window_edge(saved: dict[str, Any], level: str, width: str) -> float | None:
    if level not in saved or width not in saved:
        return None
    return _number(saved[level], level) - abs(_number(saved[width], width)) / 2


def _curves_edge(saved: dict[str, Any], key: str = "16bitClutCurves") -> float | None:
    """Where the first of the curves, of opacity over value, leaves zero."""
    edges = []
    for curve in _list(saved.get(key, []), key):
        points = [_keyed(point, f"a point of {key}") for point in _list(curve, f"a curve of {key}")]
        pairs = sorted((_number(point.get("x"), key), _number(point.get("y"), key)) for point in points)
        edges += [pairs[max(at - 1, 0)][0] for at, (_, opacity) in enumerate(pairs) if opacity > 0]
    return min(edges, default=None)


def _vector(value: Any, key: str) -> list[float]:
    values = [value.get(axis) for axis in "xyz"] if isinstance(value, dict) else value
    if not isinstance(values, list) or len(values) != 3:
        raise Malformed(f"{key} is missing, or is not three numbers")
    return [_number(each, key) for each in values]


def _unit(vector: list[float], fault: str) -> Vector:
    if (length := math.hypot(*vector)) < 1 / _LARGEST:
        raise Malformed(fault)
    return vector[0] / length, vector[1] / length, vector[2] / length


def _number(value: Any, key: str) -> float:
    """A fly-through has its numbers as strings."""
    try:
        number = float(value) if type(value) in (int, float, str) else math.nan
    except (ValueError, OverflowError):
        number = math.nan
    if not abs(number) <= _LARGEST:
        raise Malformed(f"{key} holds a value that is no number, or is absurdly large")
    return number


def _list(value: Any, what: str) -> list[Any]:
    if not isinstance(value, list):
        raise Malformed(f"{what} is not an array")
    return value


def _keyed(value: Any, what: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise Malformed(f"{what} is not a dictionary")
    return value
