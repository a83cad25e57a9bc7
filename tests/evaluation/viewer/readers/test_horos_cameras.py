"""The reader of Horos's cameras. No file that Horos wrote is at hand, so these follow its source."""

import math
import plistlib
import random
import time

import numpy as np
import pytest

from evaluation.intake import IntakeError, open_bundle
from evaluation.viewer.imaging import renders
from evaluation.viewer.readers.horos import cameras
from tests.support.files import write

COS, SIN = math.sqrt(3) / 2, 0.5


def camera(azimuth=30, elevation=0, up=(0, 0, 1)):
    a, e = math.radians(azimuth), math.radians(elevation)
    focus = np.array([10.0, -20, -600])
    position = focus + 900 * np.array([math.sin(a) * math.cos(e), -math.cos(a) * math.cos(e), math.sin(e)])
    return [np.array(each, np.float32).tolist() for each in (position, focus, up)]


def state(*angles, kind=plistlib.FMT_XML, **keys):
    vectors = dict(zip(("CameraPosition", "CameraFocalPoint", "CameraViewUp"), camera(*angles), strict=True))
    return plistlib.dumps(vectors | {"WL": 163.0, "WW": 134.0, "isAdvancedCLUT": False} | keys, fmt=kind)


def fly_through(*azimuths):
    steps = [
        {
            key: {axis: f"{value:f}" for axis, value in zip("xyz", vector, strict=True)}
            for key, vector in zip(("position", "focalPoint", "viewUp"), camera(azimuth), strict=True)
        }
        | {"wl": "163.000000", "ww": "134.000000"}
        for azimuth in azimuths
    ]
    return plistlib.dumps({"Step Cameras": steps})


def curves(*each):
    points = [[{"x": float(x), "y": float(y)} for x, y in curve] for curve in each]
    return state(isAdvancedCLUT=True, **{"16bitClutCurves": points})


def read(folder, data):
    write(folder / "state", data)
    with open_bundle(folder) as bundle:
        return cameras.read(bundle, "state")


@pytest.mark.parametrize("data", [state(), state(kind=plistlib.FMT_BINARY), fly_through(30)], ids=range(3))
def test_both_layouts_give_the_same_camera(tmp_path, data):
    assert cameras.fits(data[:2048])
    [found] = read(tmp_path, data)
    assert found.toward == pytest.approx((SIN, -COS, 0), abs=1e-6)
    assert (found.up, found.clear_up_to) == ((0, 0, 1), 96)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"CameraViewUp": [0, 1]}, "CameraViewUp is missing, or is not three numbers"),
        ({"CameraViewUp": [0, 0, 0]}, "no direction"),
        ({"CameraViewUp": [SIN, -COS, 0]}, "line of sight"),
        ({"CameraPosition": [10, -20, -600]}, "at its focal point"),
        ({"CameraPosition": [math.nan, 0, 0]}, "not a number"),
        ({"WW": True}, "WW holds a value that is not a number"),
        ({"isAdvancedCLUT": True, "16bitClutCurves": [[3]]}, "not a dictionary"),
    ],
)
def test_a_state_that_has_no_meaning_is_refused(tmp_path, keys, words):
    with pytest.raises(IntakeError, match=words):
        read(tmp_path, state(**keys))


def spoiled(value, rng):
    odd = ["", "nan", "1e999", "x", 0, -1, 1e300, math.inf, 2**63, True, b"\0", [], {}, [[]], [0, 0, 0]]
    if rng.random() < 0.04:
        return rng.choice(odd)
    if isinstance(value, dict):
        return {key: spoiled(each, rng) for key, each in value.items() if rng.random() > 0.02}
    return [spoiled(each, rng) for each in value] if isinstance(value, list) else value


@pytest.mark.parametrize("count", [60, pytest.param(3000, marks=pytest.mark.long)])
def test_fuzzed_states_are_read_or_refused_by_name(tmp_path, count):
    rng, refusals = random.Random(count), []
    sound = [plistlib.loads(each) for each in (state(), fly_through(0, 30), curves([(60, 0), (130, 0.3)]))]
    for _ in range(count):
        kind = rng.choice([plistlib.FMT_XML, plistlib.FMT_BINARY])
        data = bytearray(plistlib.dumps(spoiled(rng.choice(sound), rng), fmt=kind))
        for _ in range(rng.choice([0, 0, 1, 4])):
            at = rng.randrange(len(data))
            data[at : at + rng.choice([1, 1, 9])] = rng.randbytes(1)
        started = time.process_time()
        try:
            found = read(tmp_path, bytes(data))
        except IntakeError as error:
            refusals.append(error.message)
        else:
            assert all(np.isfinite(renders.Angles.of(each.toward, each.up)).all() for each in found)
        assert time.process_time() - started < 1
    assert all(message.startswith("state ") for message in refusals)
    assert 0.2 * count < len(refusals) < 0.9 * count


@pytest.mark.long
def test_too_many_cameras_are_refused(tmp_path):
    with pytest.raises(IntakeError, match="more than 1,000 cameras"):
        read(tmp_path, fly_through(*[30] * 1001))
