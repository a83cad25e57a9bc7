"""Read the cameras that Horos saves for a 3D view, or for the steps of a fly-through."""

import math
import re
from dataclasses import dataclass

from evaluation.intake import Bundle, IntakeError
from evaluation.intake.errors import report_damage
from evaluation.viewer.readers.graphics import MalformedError
from evaluation.viewer.readers.horos import plists

MAX_CAMERAS = 1_000
_MAX_MAGNITUDE = 1e9
_NAME = re.compile(r"VRMIP-([0-9]{1,3})-([0-9]+(?:\.[0-9]+)+)(?: .*)?")

Vector = tuple[float, float, float]
fits = plists.fits


@dataclass(frozen=True)
class CameraState:
    """A saved 3D camera and its opacity threshold. Only directions are kept, since Horos scales positions."""

    toward: Vector  # A unit vector from the focal point to the camera.
    up: Vector  # A unit vector, not always at a right angle to `toward`.
    # Values up to this (HU for a CT) are transparent. None if the file does not say.
    clear_up_to: float | None
    sop_instance_uid: str | None = None  # An image of the rendered series, taken from the file's name.
    projects: bool = False  # True if the file's name indicates a MIP instead of a volume rendering.


def read(files: Bundle, name: str) -> list[CameraState]:
    """Return the cameras saved in a Horos property list, or an empty list if it holds something else."""
    saved = plists.read_plist(files, name)
    if not isinstance(saved, dict):
        return []
    with report_damage(name, MalformedError):
        if "CameraPosition" in saved:
            return [_read_view(saved, name)]
        steps = _require_list(
            saved.get("Step Cameras", [saved] if "focalPoint" in saved else []), "Step Cameras"
        )
        if len(steps) > MAX_CAMERAS:
            raise IntakeError("too-large", f"{name} has more than {MAX_CAMERAS:,} cameras. Save one.", name)
        return [_read_step(_require_dict(step, "a camera")) for step in steps]


def _read_view(saved: dict[str, object], name: str) -> CameraState:
    toward, up = _read_directions(saved, "CameraPosition", "CameraFocalPoint", "CameraViewUp")
    # A 16-bit CLUT has opacities of its own, and WL and WW then tell only of the curve that was selected.
    clear = _curves_edge(saved) if saved.get("isAdvancedCLUT") else _window_edge(saved, "WL", "WW")
    if named := _NAME.fullmatch(name.rpartition("/")[2]):
        return CameraState(toward, up, clear, named[2], projects=int(named[1]) != 0)
    return CameraState(toward, up, clear)


def _read_step(saved: dict[str, object]) -> CameraState:
    return CameraState(
        *_read_directions(saved, "position", "focalPoint", "viewUp"), _window_edge(saved, "wl", "ww")
    )


def _read_directions(saved: dict[str, object], *keys: str) -> tuple[Vector, Vector]:
    position, focus, up = (_parse_vector(saved.get(key), key) for key in keys)
    toward = _normalize(
        [a - b for a, b in zip(position, focus, strict=True)], "the camera is at its focal point"
    )
    upward = _normalize(up, f"{keys[2]} has no direction")
    if abs(sum(a * b for a, b in zip(toward, upward, strict=True))) > 1 - 1e-9:
        raise MalformedError(f"{keys[2]} runs along the line of sight")
    return toward, upward


def _window_edge(saved: dict[str, object], level: str, width: str) -> float | None:
    if level not in saved or width not in saved:
        return None
    return _parse_number(saved[level], level) - abs(_parse_number(saved[width], width)) / 2


def _curves_edge(saved: dict[str, object], key: str = "16bitClutCurves") -> float | None:
    """Return the lowest voxel value that the opacity curves of a Horos volume rendering make visible, or None
    if they show nothing.
    """
    edges = []
    for curve in _require_list(saved.get(key, []), key):
        points = [
            _require_dict(point, f"a point of {key}") for point in _require_list(curve, f"a curve of {key}")
        ]
        pairs = sorted(
            (_parse_number(point.get("x"), key), _parse_number(point.get("y"), key)) for point in points
        )
        edges += [pairs[max(at - 1, 0)][0] for at, (_, opacity) in enumerate(pairs) if opacity > 0]
    return min(edges, default=None)


def _parse_vector(value: object, key: str) -> list[float]:
    values = [value.get(axis) for axis in "xyz"] if isinstance(value, dict) else value
    if not isinstance(values, list) or len(values) != 3:
        raise MalformedError(f"{key} is missing, or is not three numbers")
    return [_parse_number(each, key) for each in values]


def _normalize(vector: list[float], reason: str) -> Vector:
    if (length := math.hypot(*vector)) < 1 / _MAX_MAGNITUDE:
        raise MalformedError(reason)
    return vector[0] / length, vector[1] / length, vector[2] / length


def _parse_number(value: object, key: str) -> float:
    """Convert a property-list value to a float. Strings are accepted, since a fly-through saves them."""
    try:
        number = (
            float(value) if isinstance(value, int | float | str) and not isinstance(value, bool) else math.nan
        )
    except (ValueError, OverflowError):
        number = math.nan
    if not abs(number) <= _MAX_MAGNITUDE:
        raise MalformedError(f"{key} holds a value that is not a number, or is far too large")
    return number


def _require_list(value: object, what: str) -> list[object]:
    if not isinstance(value, list):
        raise MalformedError(f"{what} is not an array")
    return value


def _require_dict(value: object, what: str) -> dict[str, object]:
    if not isinstance(value, dict):
        raise MalformedError(f"{what} is not a dictionary")
    return value
