"""The ROIs of Horos and OsiriX, from real files and from files built here."""

import io
import json
import math
import plistlib
import re
import struct
import subprocess

import numpy as np
import pydicom
import pytest
import typedstream
from pydicom.uid import BasicTextSRStorage, CTImageStorage, ImplicitVRLittleEndian

from evaluation.viewer.generator.exams import Exam
from evaluation.viewer.generator.exports.horos_files import roi_reports
from evaluation.viewer.generator.exports.typedstreams import Archived, archive
from evaluation.viewer.ground_truth.seeds import RandomStreams
from evaluation.viewer.imaging import geometry
from evaluation.viewer.imaging.shapes import Shape, circle
from evaluation.viewer.imaging.study import Study
from evaluation.viewer.submission.placement import ShapePlacer
from tests.evaluation.viewer.readers.horos_archives import (
    brush,
    keyed,
    keyed_xml,
    named_roi,
    report,
    roi,
    rois_series,
)
from tests.evaluation.viewer.readers.horos_plugin import (
    HEADER,
    plugin_csv,
    plugin_document,
    plugin_xml,
    printed,
    rim,
)
from tests.evaluation.viewer.readers.test_readers import drawn, element, read, real, refusal, saved
from tests.support.files import write
from tests.support.servers import program

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:pydicom")

EXAM = Exam(RandomStreams(0, "tests"), "Tiny", "Sagittal", ImageOrientationPatient=[0, 1, 0, 0, 0, -1])
STACK = [
    EXAM.image(
        CTImageStorage, 2, n, (64, 64), "i2", None, ImagePositionPatient=[n, -20, 30], PixelSpacing=[2, 1]
    )
    for n in (1, 2, 3)
]
LINE = Shape("line", ((1.25, 2), (30, 40.5)), 'Long, "true" axis')
DRAWN = {
    STACK[0]: [LINE, Shape("arrow", ((9, 8), (1, 2)), "Lésion"), Shape("point", ((5.5, 6),))],
    STACK[2]: [Shape("polygon", ((1, 1), (9, 1), (4, 7.125)), "cyst"), circle((20, 30), 8, 6)],
}
EXPECTED = [(image, shape.kind, shape.points, shape.text) for image in DRAWN for shape in DRAWN[image]]


def placed(*files):
    placer = ShapePlacer(Study(STACK), {})
    found = [placer.place(shape, "saved") for data in files for shape in read(data)]
    return [(image, shape.kind, shape.points, shape.text) for image, shape in found]


def exported(code, points, **more):
    listed = {"Type": code, "Point_px": [f"({printed(point)})" for point in points]} | more
    return json.dumps({"Images": [{"ImageIndex": 0, "ROIs": [listed]}]}).encode()


def test_real_export_of_a_series_is_read():
    shapes = read(real("osirix/exportrois_head.json"))
    assert {(s.kind, s.text, s.among) for s in shapes} == {("polygon", "Head", 93)}
    assert [s.index for s in shapes] == list(range(10, 86))
    first = shapes[0]
    assert (len(first.points), len(first.patient), first.points[0]) == (16, 16, (24.028125, 18.686459))
    assert (first.patient[0], shapes[-1].patient[0][2]) == ((75.290001, 58.196667, 15), 127.5)
    assert first.sop_instance_uid.endswith(".66087413738563362453358692952523634")
    assert geometry.area(first) == pytest.approx(1098.01, abs=0.005)
    assert geometry.area(geometry.smooth_polygon(first), (0.32, 0.32)) == pytest.approx(116.88, rel=0.002)


def test_real_list_of_rois_is_read():
    shapes = read(real("osirix/roi_info_list.json"))
    assert [(s.kind, s.sop_instance_uid) for s in shapes] == [("polygon", None)] * 106
    assert (len(shapes[0].points), shapes[0].patient[0][2], shapes[-1].patient[0][2]) == (6, -284.75, -183.5)
    assert geometry.area(shapes[0]) == pytest.approx(67.21, abs=0.005)


@pytest.mark.long
def test_splines_have_the_areas_that_the_viewer_stored():
    head, other = real("osirix/exportrois_head.json"), real("osirix/roi_info_list.json")
    stored = [roi["AreaPix2"] for image in json.loads(head)["Images"] for roi in image["ROIs"]]
    stored += [roi["DataSummary"]["AreaPIX2"] for roi in json.loads(other)]
    areas = [geometry.area(geometry.smooth_polygon(shape)) for shape in read(head) + read(other)]
    errors = np.abs(np.divide(areas, stored) - 1)
    assert (np.percentile(errors, [50, 95, 100]) < [0.001, 0.015, 0.06]).all()


def test_constructed_series_is_read():
    line, oval = read(real("constructed/horos_layout.rois_series"))
    assert (line.kind, line.points, line.text) == ("line", ((100.5, 100.5), (130.5, 140.5)), "line")
    assert (oval.kind, oval.points) == ("ellipse", ((192, 210), (208, 210), (200, 204), (200, 216)))
    assert [(s.index, s.among, s.origin) for s in (line, oval)] == [(at, 3, (-190, -190)) for at in (1, 2)]


@pytest.mark.parametrize(
    "files",
    [
        lambda: roi_reports(DRAWN).values(),
        lambda: [rois_series(STACK, DRAWN)],
        lambda: [plugin_xml(STACK, DRAWN)],
        lambda: [plugin_csv(STACK, DRAWN)],
        lambda: [json.dumps(plugin_document(STACK, DRAWN)).encode()],
    ],
)
def test_every_carrier_gives_the_same_shapes_on_the_same_images(files):
    assert placed(*files()) == EXPECTED


def test_millimetres_follow_an_ovals_axis_ends():
    oval = read(plugin_csv(STACK, DRAWN))[-1]
    assert np.allclose(oval.patient, [(3, -8.5, -29), (3, 7.5, -29), (3, -0.5, -17), (3, -0.5, -41)])


@pytest.mark.parametrize(
    "export", [plugin_xml, plugin_csv, lambda *a: json.dumps(plugin_document(*a)).encode()]
)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
def test_export_reads_the_same_when_an_editor_has_saved_it(export, encoding):
    data = export(STACK, {STACK[0]: DRAWN[STACK[0]]})
    assert placed(data.decode().replace("\n", "\r\n").encode(encoding)) == EXPECTED[:3]


@pytest.mark.parametrize(("mark", "decimal"), [(",", "."), (";", ","), ("\t", ".")])
def test_csv_reads_the_same_when_a_spreadsheet_has_saved_it(mark, decimal):
    text = f"{HEADER},,,,\n4,0,0,0,0,0,0,spot,0,0,0,0,0,19,1,1.5,2,3,4.5,5,,,,,\n,,,,\n"
    (shape,) = read(text.replace(",", mark).replace(".", decimal).encode())
    assert (shape.points, shape.patient, shape.text, shape.index) == (((4.5, 5),), ((1.5, 2, 3),), "spot", 4)


def point_row(index, name):
    return f"{index},0,0,0,0,0,0,{name},0,0,0,0,0,19,1,1,2,3,4,5"


@pytest.mark.parametrize("mark", ",;\t|")
@pytest.mark.parametrize(
    "rewrite",
    [
        lambda text: f"sep=,\n{text}",
        lambda text: f"Table 1,,\r,,\r\n\n{text}",
        lambda text: f"```csv\n{text}\n```\n",
        lambda text: text.replace(",", ", "),
        lambda text: re.sub(r"\d+", r"\g<0>.0", text),
        lambda text: text.replace("\n", "\n  "),
    ],
    ids=["sep", "title", "fence", "spaces", "floats", "indented"],
)
def test_csv_keeps_every_row_when_another_program_has_written_it(rewrite, mark):
    text = "\n".join([HEADER, point_row(4, '"a"'), point_row(7, '"the ""b"" one"')])
    shapes = read(rewrite(text).replace(",", mark).encode())
    assert [(shape.index, shape.text, shape.points) for shape in shapes] == [
        (4, "a", ((4, 5),)),
        (7, 'the "b" one', ((4, 5),)),
    ]


@pytest.mark.parametrize("index", ["", "x", "-1", '"7"'])
def test_name_in_quotes_never_swallows_the_next_row(index):
    text = "\n".join(["Table 1", "", HEADER, point_row(4, '"a"'), point_row(index, '"b"')])
    assert "line 4: the row after it does not begin" in refusal(text.encode()).message


def test_notes_that_quote_the_csv_far_down_hold_no_shapes():
    assert read("\n".join(["A step."] * 5 + [HEADER, point_row(4, "a")]).encode()) == []


def test_csv_of_osirix_names_its_image_and_takes_any_name():
    header = HEADER.replace("Length,Area", "LengthCm,LengthPix,AreaPix2, AreaCm2")
    header = header.replace("NumOfPoints", "SOPInstanceUID,SeriesInstanceUID,StudyInstanceUID,NumOfPoints")
    label = '0,1,0,0,0,0,0,"label",0,0,0,0,0,0,0,13,1.1,1.2,1.3,0,'
    point = '0,0,0,0,0,0,0,"5",\n6" wide",0,0,0,0,0,0,0,19,1.1,1.2,1.3,1,1,2,3,4,5'
    (shape,) = read(f"{header}\n{label}\n{header}\n{point}\n".encode())
    assert (shape.points, shape.text, shape.sop_instance_uid) == (((4, 5),), '5", 6" wide', "1.1")


A, B, C = (1, 2), (7, 2), (4, 9)
TEXTS = "{1, 2}", "{7, 2}", "{4, 9}"
TOOLS = [  # A code, its word, its points and rectangle, what the plugin lists, and the shape.
    (5, "Length", TEXTS[:2], {}, (A, B), ("line", (A, B))),
    (14, "Arrow", TEXTS[1:], {}, (B, C), ("arrow", (B, C))),
    (10, "Opened Polygon", TEXTS, {}, (A, B, C), ("polyline", (A, B, C))),
    (11, "Closed Polygon", TEXTS, {}, (A, B, C), ("polygon", (A, B, C))),
    (15, "Pencil", TEXTS + TEXTS[2:], {}, (A, B, C, C), ("polygon", (A, B, C))),
    (12, "Angle", TEXTS, {}, (A, B, C), ("polyline", (A, B, C))),
    (26, "Axis", TEXTS[:2], {}, (A, B), ("other", (A, B))),
    (19, "Point", (), {"rect": "{{1, 2}, {0, 0}}"}, (A,), ("point", (A,))),
    (
        *(6, "Rectangle", (), {"rect": "{{7, 2}, {-6, 3}}"}, (B, (7, 5), (1, 5), A)),
        ("polygon", (A, B, (7, 5), (1, 5))),
    ),
    (
        *(9, "Oval", TEXTS, {"rect": "{{10, 20}, {-3, 5}}"}, rim(10, 20, -3, 5)),
        ("ellipse", ((7, 20), (13, 20), (10, 15), (10, 25))),
    ),
]


@pytest.mark.parametrize(("code", "word", "points", "rect", "listed", "shape"), TOOLS)
def test_each_tool_gives_one_shape_however_it_is_saved(code, word, points, rect, listed, shape):
    placed_fields, named_fields = [roi(code, *points, **rect)], [named_roi(code, *points, **rect)]
    in_words = [{"DataSummary": {"Type": word}, "ROIPoints": [f"[{printed(p, ',')}]" for p in listed]}]
    archives = archive(placed_fields), keyed(placed_fields), keyed(named_fields), keyed_xml(named_fields)
    for data in (*archives, exported(code, listed), json.dumps(in_words).encode()):
        assert drawn(data) == [shape]


def test_turned_oval_keeps_its_axes():
    cos, sin, rect = 0.8, 0.6, "{{20, 30}, {10, 5}}"
    degrees = math.degrees(math.atan2(sin, cos))
    for data in (
        keyed([named_roi(9, rect=rect, roiRotation=degrees)]),
        archive([roi(9, rect=rect, version=15, more=["1.2", degrees, 0.0])]),
        exported(9, [(20 + x * cos - y * sin, 30 + x * sin + y * cos) for x, y in rim(0, 0, 10, 5)]),
    ):
        assert np.allclose(read(data)[0].points, [(12, 24), (28, 36), (23, 26), (17, 34)], atol=1e-4)


def test_oval_whose_rim_is_no_ellipse_stays_an_outline():
    assert drawn(exported(9, [A, B, (9, 9), C]))[0][0] == "polygon"


def test_brush_is_a_mask_of_what_is_painted():
    pixels = bytes([0, 0, 0, 0, 0, 255, 255, 255, 0, 0, 0, 1])
    sizes = {"textureWidth": 4, "textureHeight": 3, "textureUpLeftCornerX": 10, "textureUpLeftCornerY": 20}
    named = named_roi(20, **sizes, textureBuffer=pixels)
    for data in archive([brush(4, 3, 10, 20, pixels), brush(1, 1, 0, 0, b"\0")]), keyed([named]):
        (shape,) = read(data)
        assert (shape.kind, shape.points, shape.text) == ("mask", ((11, 21), (14, 23)), "spot")
        inside = np.argwhere(geometry.rasterize(shape, (30, 30))).tolist()
        assert inside == [[21, 11], [21, 12], [21, 13], [22, 13]]


def test_contour_of_a_brush_is_never_a_length():
    assert [drawn(exported(20, points))[0][0] for points in ([A, B], [A, B, C])] == ["other", "polygon"]


def test_fields_of_any_class_are_read_past():
    def new(text):
        return bytes([0x84, len(text)]) + text

    def thing(name, *fields):
        return new(b"@") + b"\x84\x84" + new(name) + b"\0\x85" + b"".join(fields) + b"\x86"

    colour = thing(b"NSColor", new(b"c") + b"\x86", new(b"ffff") + b"\x83\0\0\0\x3f\x01\0\x01")
    place = thing(b"NSValue", new(b"*") + b"\x84" + new(b"{CGPoint=dd}"), new(b"{CGPoint=dd}") + b"\x01\x02")
    data = archive([roi(24, "{1, 2}", version=15)])[:-2] + colour + place + b"\x86\x86"
    assert drawn(data) == [("other", (A,))]


def test_archive_of_a_powerpc_is_read():
    data = archive(Archived("ROI", 1, [[], "{{1, 2}, {0, 0}}", 19.0, 0.5]))
    swapped = data.replace(b"streamtyped\x81\xe8\x03", b"typedstream\x81\x03\xe8")
    assert drawn(swapped.replace(b"\x13\x86", b"\x83" + struct.pack(">f", 19) + b"\x86")) == [("point", (A,))]


@pytest.mark.parametrize("save", [archive, keyed])
@pytest.mark.parametrize("pad", [b"", b"\0"])
def test_report_names_its_image_and_keeps_the_archive_in_either_place(save, pad):
    data = save([roi(5, *TEXTS[:2])]) + pad
    (shape,) = read(report(data, ReferencedFrameNumber=0))
    assert (shape.sop_instance_uid, shape.frame, shape.index, shape.origin) == ("1.1", 1, None, (-3, 4))
    explicit = report(None) + b"\x71\0\x11\0OB\0\0" + struct.pack("<L", len(data)) + data
    implicit = saved(BasicTextSRStorage, ImplicitVRLittleEndian) + element(0x00710011, data)
    assert drawn(explicit) == drawn(implicit) == [("line", (A, B))]


@pytest.mark.parametrize(
    "data",
    [
        *(report(archive([roi(5, *TEXTS[:2])]), series) for series in (5003, 5004, 5006)),
        report(b"%PDF-1.4", 1),
        report(archive([])),
        archive([Archived("os.system", 0, ["true"])]),
        keyed([Archived("NSColor", 0, [1])]),
        plistlib.dumps({"CameraPosition": [0.0, 1.0, 2.0]})[:-9],
        plistlib.dumps({"Images": ["a.png"]}),
        b'{"Images": [{"file": "a.png"}]}',
        b'{"sum_mm": 3',
        b'[{"slice": 3, "x": 1}]',
        b"slice,x,y\n1,2,3\n",
        b'<?xml version="1.0"?><presentation/>',
        b'{"event_type": 10}\n{"event_type": 10}\n',
    ],
    ids=len,
)
def test_other_files_give_no_shapes_and_no_error(data):
    assert read(data) == []


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (archive([roi(5, "{1, nan}", "{3, 4}")]), "'nan' is not a number"),
        (archive([roi(9, rect="{1, 2}")]), "not 4 numbers"),
        (archive([Archived("ROI", 11, [])]), "type is missing"),
        (archive([brush(2, 2, 0, 0, b"\1")]), "2 × 2 pixels"),
        (keyed([named_roi(20)]), "brush"),
        (keyed([named_roi(9, roiRotation=math.inf)]), "rotation"),
        (report(b"PK"), "no known kind"),
        (exported(5, [A, B], Point_mm=["(1, 2, 3)"]), "one length"),
        (exported("line", [A, B]), "Type"),
        (plugin_csv(STACK, {STACK[0]: [LINE]})[:-20], "line 2: 2 points need 10 numbers, not 8"),
        (b'"ImageNo","RoiNo","RoiName","RoiType","NumOfPoints"\n"1","0","a","5","0"', "in quotes"),
        (b"ImageNo,RoiNo,RoiMean\n1,0,3\n", "header lacks"),
    ],
    ids=len,
)
def test_unusable_roi_is_refused_with_its_cause(data, cause):
    assert cause in refusal(data).message


def test_another_library_reads_what_is_written():
    many = {STACK[1]: [Shape("polygon", tuple(rim(30, 30, 9, 9)), "x" * 140), circle((20, 30), 8, 6)]}
    (series,) = typedstream.unarchive_from_data(rois_series(STACK, many)).elements
    assert [len(image.elements) for image in series.elements] == [0, 2, 0]
    rois = series.elements[1].elements
    assert {(each.clazz.name, each.clazz.version, len(each.contents)) for each in rois} == {(b"ROI", 11, 36)}
    polygon, oval = ([field.values[0] for field in each.contents] for each in rois)
    points = [point.contents[0].values[0].value for point in polygon[0].elements]
    assert (len(points), points[0], polygon[2].value, polygon[10].value) == (200, "{39, 30}", 11, "x" * 140)
    values = [oval[at].value for at in (1, 2, 8, 12, 13, 14)]
    assert values == ["{{20, 30}, {8, 6}}", 9, 65535, 1, "{-20, -30}", 2]
    assert oval[8] is polygon[8]
    (painted,) = typedstream.unarchive_from_data(archive([brush(2, 1, 0, 0, b"\1\2")])).elements
    assert painted.contents[23].values[0].data == b"\1\2"


def test_each_take_has_its_own_files_and_uids_and_is_repeatable():
    first, second = roi_reports(DRAWN), roi_reports(DRAWN, take=2)
    assert first == roi_reports(DRAWN)
    reports = [pydicom.dcmread(io.BytesIO(data)) for data in (first | second).values()]
    assert len({each.SOPInstanceUID for each in reports}) == 4
    assert len({each.SeriesInstanceUID for each in reports}) == 2


def test_written_report_is_valid_dicom(tmp_path):
    path = write(tmp_path / "a.dcm", roi_reports(DRAWN)["rois/IM-0001-0001.dcm"])
    said = subprocess.run([program("dciodvfy"), path], capture_output=True, text=True).stderr
    assert "BasicTextSR" in said
    assert [line for line in said.splitlines() if line.startswith(("Error", "Abort"))] == []
