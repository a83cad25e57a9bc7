"""Horos and OsiriX files that are too large, or damaged."""

import json
import math
import plistlib
import random
import struct
import time
import tracemalloc
from plistlib import UID

import numpy as np
import pytest

from evaluation.intake import IntakeError
from evaluation.intake.imaging import dicom
from evaluation.viewer.generator.exports.horos_files import roi_reports
from evaluation.viewer.generator.exports.typedstreams import Archived, archive
from evaluation.viewer.imaging.shapes import circle
from evaluation.viewer.readers.horos import archives, plists, plugin
from tests.evaluation.viewer.readers.horos_archives import (
    binary,
    brush,
    keyed,
    keyed_plist,
    named_roi,
    report,
    roi,
)
from tests.evaluation.viewer.readers.horos_plugin import HEADER, plugin_csv, plugin_document, plugin_xml
from tests.evaluation.viewer.readers.test_horos import DRAWN, STACK, TEXTS, exported
from tests.evaluation.viewer.readers.test_readers import POINTS, read, refusal

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:pydicom")

START = b"\x04\x0bstreamtyped\x81\xe8\x03"
FEW = {STACK[0]: DRAWN[STACK[0]], STACK[2]: DRAWN[STACK[2]][:1]}
ROIS = [
    roi(11, *TEXTS),
    roi(9, rect="{{1, 2}, {3, 4}}", version=15, more=["", 9.5]),
    brush(2, 1, 3, 4, b"ab"),
]
NAMED = [named_roi(14, *TEXTS[:2]), named_roi(6, rect="{{1, 2}, {3, 4}}")]
LISTED = [{"DataSummary": {"Type": "Oval"}, "ROIPoints": ["[0,1]", "[1,2]", "[2,1]", "[1,0]"], "Name": "a"}]


def plist_refusal(data):
    return refusal(data, plists.read_plist).message


def doubled(times):
    value = []
    for _ in range(times):
        value = [value, value]
    return value


def test_plist_that_shares_or_holds_itself_is_refused(monkeypatch):
    monkeypatch.setattr(plists, "MAX_VALUES", 1000)
    assert read(binary(doubled(8)), plists.read_plist) == doubled(8)
    assert "1,000 values" in plist_refusal(binary(doubled(30)))
    assert "1,000 values" in plist_refusal(plistlib.dumps([1] * 1000))
    (circular := []).append(circular)
    assert "32 levels" in plist_refusal(binary(circular))
    assert "32 levels" in plist_refusal(b"<plist>" + b"<array>" * 999 + b"</array>" * 999 + b"</plist>")


def test_plist_whose_objects_overlap_is_refused():
    objects = b"\xa9" + bytes(range(1, 10)) + b"\x4f\x10\x64" + bytes(100)  # Nine values at one place.
    trailer = struct.pack(">6xBBQQQ", 1, 1, 10, 0, 8 + len(objects))
    assert "damaged" in plist_refusal(b"bplist00" + objects + bytes([8] + [18] * 9) + trailer)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b'<!DOCTYPE plist [<!ENTITY a "b">]><plist><string>&a;</string></plist>', "entities"),
        ('<!DOCTYPE plist [<!ENTITY a "b">]><plist/>'.encode("utf-16"), "entities"),
        (b'<plist><true a="b"/></plist>', "no property list has"),
        (b"<plist><real>one</real></plist>", "damaged"),
        (b"<plist><array>", "cut off"),
        (binary([1, 2])[:-1], "cut off"),
    ],
)
def test_unusable_plist_is_refused_with_its_cause(data, cause):
    assert cause in plist_refusal(data)


def test_archive_cut_anywhere_is_called_cut_off():
    data = archive([roi(5, *TEXTS[:2])])
    assert {refusal(data[:end]).code for end in range(13, len(data), 7)} == {"cut-off"}


def test_shared_objects_count_each_time_they_are_used(monkeypatch):
    monkeypatch.setattr(archives, "MAX_VALUES", 1000)
    assert read(archive(["a" * 10_000] * 9)) == []
    assert "1,000 values" in refusal(archive(["a" * 10_000] * 10)).message
    assert "1,000 values" in refusal(START + b"\x84\x10[999999999[0c]i]" + bytes(999)).message
    plist = keyed_plist(None) | {"$top": {"root": UID(30)}}
    plist["$objects"] += [{"NS.objects": [UID(at), UID(at)]} for at in range(30)]
    assert "1,000 values" in refusal(binary(plist)).message


@pytest.mark.parametrize("save", [archive, keyed])
def test_deep_archive_is_refused(save):
    nested = []
    for _ in range(70):
        nested = [nested]
    assert "64 levels" in refusal(save(nested)).message


def test_roi_that_refers_to_itself_is_read():
    plist = keyed_plist(NAMED[0])
    plist["$objects"][-1]["parentROI"] = plist["$top"]["root"]
    assert [shape.kind for shape in read(binary(plist))] == ["arrow"]


def test_long_exports_are_refused(monkeypatch):
    monkeypatch.setattr(plugin, "MAX_LISTED_POINTS", 100)
    assert "500 cells" in refusal(plugin_csv(STACK, {STACK[0]: [circle((9, 9), 3)]})).message
    assert "100 points" in refusal(exported(11, [(1, 2)] * 101)).message
    assert "100,000 lines" in refusal((HEADER + "\n0" * 100_001).encode()).message


def bytes_changed(data, streams):
    data = bytearray(data)
    for _ in range(streams.choice((1, 1, 2, 6))):
        at, other = streams.randrange(len(data)), streams.randrange(len(data))
        match streams.randrange(5):
            case 0:
                data[at] = streams.randrange(256)
            case 1:
                data[at] = streams.choice(b'\x81\x82\x83\x84\x85\x86\x92\x93\x99\xaf\xdf\0\n",-e9')
            case 2:
                data[at : at + 1] = streams.choice((b"\x82\xff\xff\xff\x7f", b"e99", b"nan", b"\x84\x02[9"))
            case 3:
                del data[at + 1 : at + streams.choice((2, 9, 10**6))]
            case 4:
                data[at:at] = data[other : other + streams.choice((1, 9, 99))]
    return bytes(data)


def value_changed(value, streams, odd):
    if isinstance(value, Archived):
        fields = value_changed(value.fields, streams, odd)
        return value._replace(fields=fields) if isinstance(fields, list | dict) else fields
    if not value or not isinstance(value, list | dict) or streams.random() < 0.08:
        return streams.choice([0, -1, 9, 20, 2**31 - 1, 0.5, True, "", "{1e99, 2}", "(1, 2)", [], [[]], *odd])
    value = value.copy()
    key = streams.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if streams.random() < 0.1:
        del value[key]
    else:
        value[key] = value_changed(value[key], streams, odd)
    return value


def as_json(value):
    return json.dumps(value).encode()


IN_JSON, IN_PLIST = [None, {}, 10**400, 1e300], [{}, b"a", math.nan, math.inf]
SAMPLES = {  # How it is saved, its value, and what else may stand for a part of that.
    "typedstream": (archive, [[[], ROIS]], [None, b"a", ROIS[0]]),
    "keyed": (binary, keyed_plist(NAMED), [*IN_PLIST, *map(UID, (0, 1, 5, 9, 12, 999))]),
    "keyed ROIs": (lambda value: report(keyed(value)), NAMED + ROIS, [None, b"a", math.nan, ROIS[0]]),
    "xml": (plistlib.dumps, plistlib.loads(plugin_xml(STACK, FEW)), IN_PLIST),
    "json": (as_json, plugin_document(STACK, FEW), IN_JSON),
    "json list": (as_json, LISTED, IN_JSON),
    "csv": (bytes, plugin_csv(STACK, FEW), None),
    "report": (bytes, roi_reports(FEW)["rois/IM-0001-0001.dcm"], None),
}


def fuzz(name, rounds):
    (save, value, odd), streams = SAMPLES[name], random.Random(name)
    whole = save(value)
    for turn in range(rounds):
        data = save(value_changed(value, streams, odd)) if odd and turn % 2 else bytes_changed(whole, streams)
        try:
            found = read(data)
        except IntakeError as error:
            found, said = [], error.message
            assert said.startswith("saved ")
            assert said.isprintable()
        for shape in found:
            least, most = (POINTS | {"mask": (2, 2)}).get(shape.kind, (3, math.inf))
            assert least <= len(shape.points) <= most
            assert len(shape.patient) in (0, len(shape.points))
            assert np.isfinite(shape.points).all()


@pytest.mark.parametrize("name", SAMPLES)
def test_damaged_files_give_sound_shapes_or_a_clear_refusal(name):
    fuzz(name, 16)


@pytest.mark.long
@pytest.mark.parametrize("name", SAMPLES)
def test_many_damaged_files_take_little_time_and_memory(name):
    start = time.process_time()
    tracemalloc.start()
    try:
        fuzz(name, 200)
        # Reading reserves room for the largest DICOM file, and never touches it.
        assert tracemalloc.get_traced_memory()[1] < dicom.MAX_BYTES + 50 * 10**6
    finally:
        tracemalloc.stop()
    assert time.process_time() - start < 30
