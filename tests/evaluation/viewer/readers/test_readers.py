"""Saved shapes, from real files and from files built here."""

import io
import math
import random
import struct
import tempfile
from pathlib import Path

import numpy as np
import pydicom
import pytest
from pydicom import Dataset
from pydicom.dataset import FileMetaDataset
from pydicom.uid import (
    DeflatedExplicitVRLittleEndian,
    ExplicitVRBigEndian,
    ExplicitVRLittleEndian,
    ImplicitVRLittleEndian,
)

from evaluation.intake import IntakeError, open_bundle
from evaluation.intake.imaging import dicom
from evaluation.viewer import readers
from evaluation.viewer.imaging import geometry
from tests.support.data import real_data
from tests.support.files import write

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:pydicom")

GSPS, SR = "1.2.840.10008.5.1.4.1.1.11.1", "1.2.840.10008.5.1.4.1.1.88.34"
CT_SMALL = "1.3.6.1.4.1.5962.1.1.1.1.1.20040119072730.12322"
WITH_SHAPES = (
    "constructed/highdicom_gsps.dcm",
    "sr/dcmjs_sample_sr.dcm",
    "sr/dcmjs_structured_report.dcm",
    "sr/highdicom_sr_document.dcm",
    "sr/highdicom_sr_document_with_multiple_groups.dcm",
    "sr/offis_test_SR.dcm",
)
POINTS = {"point": (1, 1), "line": (2, 2), "arrow": (2, 2), "ellipse": (4, 4), "other": (1, math.inf)}


def read(data, reader=readers.read_shapes):
    with tempfile.TemporaryDirectory() as folder, open_bundle(write(Path(folder, "saved"), data)) as files:
        return reader(files, "saved")


def with_pixels(files, name):
    return dicom.decode_pixels(dicom.read_dicom(files, name, pixels=True), name)


def real(name):
    return real_data(f"viewer/{name}").read_bytes()


def refusal(data, reader=readers.read_shapes):
    with pytest.raises(IntakeError, match=r"^saved ") as caught:
        read(data, reader)
    return caught.value


def drawn(data):
    return [(shape.kind, shape.points) for shape in read(data)]


def item(**values):
    generated = Dataset()
    generated.update(values)
    return generated


def saved(sop_class, syntax=ExplicitVRLittleEndian, **values):
    generated = item(SOPClassUID=sop_class, SOPInstanceUID="1.9", **values)
    generated.file_meta = FileMetaDataset(item(TransferSyntaxUID=syntax))
    generated.save_as(out := io.BytesIO(), enforce_file_format=True)
    return out.getvalue()


def images(*uids, **more):
    return [item(ReferencedSOPInstanceUID=uid, **more) for uid in uids]


def graphic(kind, *data, units="PIXEL", **more):
    return item(GraphicType=kind, GraphicData=list(data), GraphicAnnotationUnits=units, **more)


def state(*objects, uids=("1.1",), annotation=None, **more):
    return saved(
        GSPS,
        ReferencedSeriesSequence=[item(ReferencedImageSequence=images(*uids))],
        GraphicAnnotationSequence=[item(GraphicObjectSequence=list(objects), **annotation or {})],
        **more,
    )


def area(first, last, **more):
    return item(DisplayedAreaTopLeftHandCorner=first, DisplayedAreaBottomRightHandCorner=last, **more)


def compound(kind, *data, **more):
    generated = item(CompoundGraphicType=kind, GraphicData=list(data), CompoundGraphicUnits="PIXEL", **more)
    generated.CompoundGraphicInstanceID = 7
    return {"CompoundGraphicSequence": [generated]}


def content(value_type, code="1", children=(), **more):
    name = [item(CodeValue=code)]
    return item(ValueType=value_type, ConceptNameCodeSequence=name, ContentSequence=list(children), **more)


def scoord(kind, *data, code="111030", source=None, value_type="SCOORD"):
    source = source or {"ReferencedSOPSequence": images("1.1")}
    selected = item(RelationshipType="SELECTED FROM", **source)
    return content(value_type, code, [selected], GraphicType=kind, GraphicData=list(data))


def report(*children):
    return saved(SR, ContentSequence=[content("CONTAINER", "125007", children)])


def test_highdicom_presentation_state_is_read():
    shapes = read(real("constructed/highdicom_gsps.dcm"))
    assert [(shape.kind, shape.points, shape.text) for shape in shapes] == [
        ("line", ((10.5, 10.5), (40.5, 50.5)), ""),
        ("ellipse", ((54, 64), (74, 64), (64, 54), (64, 74)), ""),
        ("ellipse", ((20, 90), (60, 90), (40, 80), (40, 100)), ""),
        ("line", ((64, 32), (96, 32)), ""),
        ("arrow", ((80, 80), (105, 95)), "finding"),
    ]
    assert {(s.sop_instance_uid, s.frame) for s in shapes} == {(CT_SMALL, None)}


def test_highdicom_reports_are_read():
    assert drawn(real("sr/highdicom_sr_document.dcm")) == [
        ("ellipse", ((47, 52), (69, 52), (58, 41), (58, 63)))
    ]
    nodule, aorta, vertebra = read(real("sr/highdicom_sr_document_with_multiple_groups.dcm"))
    assert (nodule.text, nodule.sop_instance_uid) == ("Nodule", CT_SMALL)
    assert nodule.points == ((35, 55), (55, 55), (45, 45), (45, 65))
    assert (aorta.kind, aorta.points) == ("polyline", ((25, 45), (45, 45), (45, 65), (25, 65)))
    assert (vertebra.kind, vertebra.points, vertebra.sop_instance_uid) == ("point", (), None)
    assert vertebra.patient == (pytest.approx((123.5, 234.1, -23.7)),)


def test_cornerstone_reports_are_read():
    long, short = read(real("sr/dcmjs_sample_sr.dcm"))
    assert np.allclose(long.points, [(580.72, 1090.84), (543.35, 988.39)], atol=0.005)
    assert (long.kind, short.kind, long.text) == ("line", "line", "")
    shapes = read(real("sr/dcmjs_structured_report.dcm"))
    assert [s.kind for s in shapes] == ["arrow", "ellipse", "line", "line", "line", "line", "ellipse"]
    assert [s.sop_instance_uid[-3:] for s in shapes] == [".11"] * 5 + [".12"] * 2
    assert (shapes[0].points[0], shapes[0].text) == ((169.5, 360), "ExampleText")
    assert shapes[4].points == ((237.5, 392), (272.5, 372))
    spacing = (39.366 / math.hypot(35, 20),) * 2  # From the length that the viewer gave that line.
    lengths = [geometry.length(*shapes[at].points, spacing) for at in (2, 3, 5)]
    assert lengths == pytest.approx([93.9, 47.0, 133.992], abs=0.05)
    assert [geometry.area(shapes[at], spacing) for at in (1, 6)] == pytest.approx([4806.42, 3905.36], 1e-3)


def test_report_of_another_template_is_read():
    (shape,) = read(real("sr/offis_test_SR.dcm"))
    assert (shape.kind, geometry.centre(shape), shape.sop_instance_uid) == ("ellipse", (0, 0), None)
    assert shape.points[1] == pytest.approx((255 * 2**0.5, 0))


@pytest.mark.parametrize(
    "name",
    [
        "gsps/prLUTs.dcm",
        "gsps/prOverlay.dcm",
        "constructed/highdicom_ko.dcm",
        "constructed/CT_small.dcm",
        "us/OBXXXX1A_rle_2frame.dcm",
        "audit/procmon_excerpt.csv",
    ],
)
def test_files_without_shapes_give_none(name):
    assert read(real(name)) == []


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        ((1, 2, 3, 4, 5, 0), ("polyline", ((1, 2), (3, 4), (5, 0)))),
        ((1, 2, 3, 4, 5, 0, 1, 2), ("polygon", ((1, 2), (3, 4), (5, 0)))),
        ((1, 2, 3, 4, 3, 4), ("line", ((1, 2), (3, 4)))),
        ((1, 2, 3, 4, 1, 2), ("line", ((1, 2), (3, 4)))),
        ((1, 2, 1, 2), ("point", ((1, 2),))),
    ],
)
def test_path_takes_the_kind_that_suits_its_points(data, expected):
    assert drawn(state(graphic("POLYLINE", *data))) == [expected]
    assert drawn(state(graphic("INTERPOLATED", *data))) == [expected]
    assert drawn(report(scoord("POLYLINE", *data))) == [expected]


@pytest.mark.parametrize("syntax", [ImplicitVRLittleEndian, ExplicitVRLittleEndian, ExplicitVRBigEndian])
def test_repeated_shape_is_read_once_in_any_encoding(syntax):
    label = item(UnformattedTextValue="Lésion\r\n左", AnchorPoint=[3, 4], AnchorPointAnnotationUnits="PIXEL")
    twice = [graphic("POINT", 1, 2)] * 2
    texts = {"TextObjectSequence": [label]}
    point, arrow = read(state(*twice, annotation=texts, syntax=syntax, SpecificCharacterSet="ISO_IR 192"))
    assert (point.points, arrow.points, arrow.text) == (((1, 2),), ((3, 4), (3, 4)), "Lésion 左")


def test_outline_too_long_for_its_vr_is_read():
    (shape,) = read(state(graphic("POLYLINE", *range(16400))))
    assert (len(shape.points), shape.points[-1]) == (8200, (16398, 16399))


def test_annotation_lies_on_its_own_frames_or_else_on_every_image():
    def places(**options):
        shapes = read(state(graphic("POINT", 1, 2), uids=("1.1", "1.2"), **options))
        return [(shape.sop_instance_uid, shape.frame) for shape in shapes]

    assert places() == [("1.1", None), ("1.2", None)]
    own = {"ReferencedImageSequence": images("1.2", ReferencedFrameNumber=[3, 5])}
    assert places(annotation=own) == [("1.2", 3), ("1.2", 5)]


def test_display_units_follow_each_images_displayed_area():
    areas = [area([1, 1], [100, 100]), area([11, 21], [50, 100], ReferencedImageSequence=images("1.2"))]
    point = graphic("POINT", 0.5, 0.25, units="DISPLAY")
    data = state(point, uids=("1.1", "1.2"), DisplayedAreaSelectionSequence=areas)
    assert drawn(data) == [("point", ((50, 25),)), ("point", ((30, 40),))]


@pytest.mark.parametrize("turn", [{"ImageRotation": 90}, {"ImageHorizontalFlip": "Y"}])
def test_turned_display_matters_only_to_display_units(turn):
    assert drawn(state(graphic("POINT", 1, 2), **turn)) == [("point", ((1, 2),))]
    assert "rotated or flipped" in refusal(state(graphic("POINT", 1, 1, units="DISPLAY"), **turn)).message


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        ("ARROW", ("arrow", ((30, 20), (10, 10)))),
        ("RULER", ("line", ((30, 20), (10, 10)))),
        ("RECTANGLE", ("polygon", ((10, 10), (30, 10), (30, 20), (10, 20)))),
        ("ELLIPSE", ("ellipse", ((10, 15), (30, 15), (20, 10), (20, 20)))),
        ("MULTILINE", ("line", ((1, 2), (3, 4)))),
    ],
)
def test_compound_graphic_and_its_twin_count_once(kind, expected):
    twin = graphic("POLYLINE", 1, 2, 3, 4, CompoundGraphicInstanceID=7)
    assert drawn(state(twin, annotation=compound(kind, 30, 20, 10, 10))) == [expected]


def test_compound_graphic_turns_counter_clockwise_and_takes_its_twins_text():
    arrow = compound("ARROW", 30, 10, 10, 10, RotationAngle=90, RotationPoint=[10, 10])
    label = item(UnformattedTextValue="cyst", CompoundGraphicInstanceID=7)
    (shape,) = read(state(annotation=arrow | {"TextObjectSequence": [label]}))
    assert np.allclose(shape.points, [(10, -10), (10, 10)])
    assert shape.text == "cyst"


def test_report_gives_arrows_and_points_but_no_label_positions():
    shapes = scoord("POINT", 1, 2, 3, 4), scoord("MULTIPOINT", 5, 6, 7, 8)
    assert drawn(report(*shapes, scoord("MULTIPOINT", 9, 9, code="122438"))) == [
        ("arrow", ((1, 2), (3, 4))),
        ("point", ((5, 6),)),
        ("point", ((7, 8),)),
    ]


def test_report_may_name_its_image_by_reference():
    image = content("IMAGE", ReferencedSOPSequence=images("1.7", ReferencedFrameNumber=4))
    point = scoord("POINT", 1, 2, source={"ReferencedContentItemIdentifier": [1, 1, 2]})
    (shape,) = read(report(point, image))
    assert (shape.sop_instance_uid, shape.frame) == ("1.7", 4)
    assert "lacks" in refusal(report(point)).message


def test_polygon_in_millimetres_has_no_pixels():
    (shape,) = read(report(scoord("POLYGON", 0, 0, 5, 4, 0, 5, 0, 3, 5, 0, 0, 5, value_type="SCOORD3D")))
    assert (shape.kind, shape.points, shape.patient) == ("polygon", (), ((0, 0, 5), (4, 0, 5), (0, 3, 5)))


@pytest.mark.parametrize(
    ("shape", "cause"),
    [
        (graphic("POINT", math.nan, 1), "not a number"),
        (graphic("POINT", math.inf, 1), "not a number"),
        (graphic("CIRCLE", 0, 0, 1e7, 0), "far outside"),
        (graphic("POLYLINE", 1, 2, 3), "3 numbers"),
        (graphic("POLYLINE"), "0 numbers"),
        (graphic("ELLIPSE", 1, 2, 3, 4), "2 points, not 4"),
        (graphic("POINT", 1, 2, units="MATRIX"), "MATRIX"),
        (graphic("POINT", 1, 1, units="DISPLAY"), "no displayed area"),
    ],
)
def test_unusable_shape_is_refused_with_its_cause(shape, cause):
    assert cause in refusal(state(shape)).message


@pytest.mark.parametrize(
    ("points", "limit"), [(200, "250,000 points"), pytest.param(1, "10,000 shapes", marks=pytest.mark.long)]
)
def test_one_annotation_on_thousands_of_frames_is_refused(points, limit):
    everywhere = {"ReferencedImageSequence": images("1.1", ReferencedFrameNumber=list(range(1, 10_002)))}
    assert limit in refusal(state(graphic("POLYLINE", *range(2 * points)), annotation=everywhere)).message


def element(tag, value=b"", length=None):
    return struct.pack("<HHL", tag >> 16, tag & 0xFFFF, len(value) if length is None else length) + value


def implicit(*elements):
    return saved(SR, ImplicitVRLittleEndian) + b"".join(elements)


CONTENT, ITEM, UNDEFINED = 0x0040A730, 0xFFFEE000, 0xFFFFFFFF


@pytest.mark.parametrize("length", [None, UNDEFINED])
def test_numerous_items_are_refused_before_they_are_built(length, monkeypatch):
    monkeypatch.setattr(dicom, "MAX_ELEMENTS", 200)
    assert "200 elements" in refusal(implicit(element(CONTENT, element(ITEM) * 10**6, length))).message


@pytest.mark.parametrize("length", [None, UNDEFINED])
def test_deep_sequences_are_refused(length):
    nested = b""
    for _ in range(1000):
        nested = element(CONTENT, element(ITEM, nested, length), length)
    assert "32 levels" in refusal(implicit(nested)).message


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: implicit(element(0x00281050, b"1\\" * 1_100_000)), "text and numbers"),
        (lambda: implicit(element(0x00080005, b"\\" * 10**6)), "character set"),
        (lambda: implicit(element(0x00100010, length=2**32 - 2)), "cut off"),
        (lambda: implicit(element(CONTENT, element(ITEM, element(0x00100010, b"ab", 2**31)))), "cut off"),
        (lambda: implicit(element(CONTENT, element(ITEM), UNDEFINED)), "cut off"),
        (lambda: saved(SR, DeflatedExplicitVRLittleEndian), "deflated"),
    ],
)
def test_oversized_or_unfinished_value_is_refused(build, cause):
    assert cause in refusal(build()).message


def test_file_cut_anywhere_in_its_annotations_is_called_cut_off():
    data = state(graphic("POINT", 1, 2))
    for end in range(data.index(b"\x70\0\x01\0SQ") + 1, len(data)):
        assert refusal(data[:end]).code == "cut-off"


@pytest.mark.parametrize("name", ["constructed/CT_small.dcm", "us/OBXXXX1A_rle_2frame.dcm"])
def test_image_is_read_whole_or_called_cut_off(name):
    data = real(name)
    assert np.array_equal(read(data, with_pixels), pydicom.dcmread(io.BytesIO(data)).pixel_array)
    assert refusal(data[:-1000], with_pixels).code == "cut-off"


def mutated(data, streams):
    data = bytearray(data)
    for _ in range(streams.choice((1, 1, 2, 6))):
        at = streams.randrange(132, min(len(data), 12_000))
        match streams.randrange(5):
            case 0:
                data[at] = streams.randrange(256)
            case 1:
                data[at : at + 4] = streams.choice(
                    (b"\xff" * 4, b"\0" * 4, b"\xfe\xff\0\xe0", b"\0\0\x80\x7f")
                )
            case 2:
                del data[at + 1 : at + streams.choice((2, 9, 10**6))]
            case _ if (at := data.find(streams.choice((b"FL", b"CS", b"UI", b"SQ", b"US", b"SL")), at)) > 0:
                data[at : at + 2] = streams.choice(b"FL FD CS UI US IS DS PN AT SQ OB UN UT".split())
    return bytes(data)


@pytest.mark.parametrize("rounds", [8, pytest.param(500, marks=pytest.mark.long)])
@pytest.mark.parametrize("name", [*WITH_SHAPES, "constructed/CT_small.dcm", "us/OBXXXX1A_rle_2frame.dcm"])
def test_damaged_files_give_sound_shapes_or_a_clear_refusal(name, rounds):
    data, streams = real(name), random.Random(name)
    for _ in range(rounds):
        try:
            found = read(mutated(data, streams), readers.read_shapes if name in WITH_SHAPES else with_pixels)
        except IntakeError as error:
            found, said = [], error.message
            assert said.startswith("saved ")
            assert said.isprintable()
        for shape in found if name in WITH_SHAPES else ():
            least, most = POINTS.get(shape.kind, (3, math.inf))
            assert least <= len(shape.points or shape.patient) <= most
            assert np.isfinite(shape.points or shape.patient).all()
