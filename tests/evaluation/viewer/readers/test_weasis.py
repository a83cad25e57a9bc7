"""Weasis's files: its own fixtures, files built here from its documented layout, and our writer's."""

import codecs
import gzip
import io
import math
import subprocess
from xml.etree import ElementTree

import numpy as np
import pydicom
import pytest
from pydicom.fileset import FileSet
from pydicom.uid import CTImageStorage, ExplicitVRLittleEndian, ImplicitVRLittleEndian

from evaluation.intake import open_bundle
from evaluation.viewer.generator.exams import Exam
from evaluation.viewer.generator.exports.weasis_files import export
from evaluation.viewer.ground_truth.seeds import RandomStreams
from evaluation.viewer.imaging import geometry
from evaluation.viewer.imaging.shapes import Shape
from evaluation.viewer.imaging.study import Study
from evaluation.viewer.readers import gsps, key_objects, weasis, weasis_xml
from evaluation.viewer.submission.task_output import TaskOutput
from tests.evaluation.viewer.readers.test_readers import (
    CT_SMALL,
    GSPS,
    drawn,
    graphic,
    images,
    item,
    read,
    real,
    refusal,
    saved,
)
from tests.support.files import gz, write, write_folder, zipped
from tests.support.servers import program

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:pydicom")

KO = "1.2.840.10008.5.1.4.1.1.88.59"


def fixture(tool):
    return read(real(f"weasis/{tool}.xml"))


def test_real_lines_have_their_recorded_lengths():
    (line,), (path,), (base, across) = map(fixture, ("line", "polyline", "perpendicularLine"))
    assert [each.kind for each in (line, path, base, across)] == ["line", "polyline", "line", "line"]
    assert (line.points, line.text) == (((1028.5, 1110), (1231.5, 1285)), "")
    assert [math.dist(*line.points), math.dist(*across.points)] == pytest.approx([268.02, 80.72], abs=0.005)
    assert len(path.points) == 13
    assert sum(map(math.dist, path.points, path.points[1:])) == pytest.approx(1711.3, abs=0.05)


def test_real_angles_have_their_recorded_degrees():
    first, second = fixture("cobbAngle")
    assert geometry.angle_between(first, second) == pytest.approx(65.0, abs=0.05)
    (angle,) = fixture("angle")
    a, vertex, b = (complex(*point) for point in angle.points)
    assert angle.kind == "polyline"
    assert abs(np.angle((a - vertex) / (b - vertex), deg=True)) == pytest.approx(61.8, abs=0.05)


def test_real_outlines_have_their_recorded_sizes():
    (oval,), (box,), (circle,), (polygon,) = map(
        fixture, ("ellipse", "rectangle", "threePointsCircle", "polygon")
    )
    assert [each.kind for each in (oval, box, circle, polygon)] == ["ellipse", "polygon"] * 2
    axes = [math.dist(*oval.points[:2]), math.dist(*oval.points[2:])]
    sides = list(map(math.dist, box.points, box.points[1:] + box.points[:1]))
    assert axes + sides == pytest.approx([62.74, 38.42] * 3, abs=0.005)
    assert np.allclose([geometry.centre(oval), geometry.centre(box)], (288.0467, 99.5026))  # Between C and D.
    assert math.dist(*circle.points[:2]) / 2 == pytest.approx(108.22, abs=0.005)
    assert geometry.area(circle) == pytest.approx(36795.9, abs=0.05)
    x, y = np.transpose(polygon.points)
    assert (len(x), abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2) == (6, pytest.approx(27372, abs=0.5))
    assert geometry.area(polygon) == pytest.approx(55149.7, abs=0.05)  # It crosses itself. Its label's area.


def test_real_annotation_points_and_document_are_read():
    text = "Lorem ipsum Test 2 weasis blablabla"
    assert fixture("annotation") == [Shape("arrow", ((1281.5, 856), (1347.5, 1068)), text)]
    assert fixture("point") == [Shape("point", ((1665.5, 987),))]
    uid = "test.presentation-abcd-123-efg45.1"
    assert fixture("presentation") == [Shape("point", ((1665.5, 987),), sop_instance_uid=uid)]


def tool(name, *values, more="", layer="m"):
    points = "".join(f'<pt x="{x}" y="{y}"/>' for x, y in zip(values[::2], values[1::2], strict=True))
    return f'<{name} uuid="g"><layer>{layer}</layer><paint rgb="ffff00"/>{more}<pts>{points}</pts></{name}>'


def document(*graphics, frames=""):
    return (
        '<?xml version="1.0" encoding="UTF-8"?>\n<presentation uuid="p">\n'
        f'<references><series uuid="1.0"><image frames="{frames}" uuid="1.1"/></series></references>\n'
        '<layers><layer type="MEASURE" uuid="m"/><layer type="CROSSLINES" uuid="x"/></layers>\n'
        f"<graphics>{''.join(graphics)}</graphics></presentation>"
    ).encode()


def text_object(words, first, last, **more):
    corners = {"BoundingBoxTopLeftHandCorner": first, "BoundingBoxBottomRightHandCorner": last}
    return item(UnformattedTextValue=words, BoundingBoxAnnotationUnits="PIXEL", **corners, **more)


LENGTH = "<graphicLabel><labels><label>Length : 1'711.3 mm</label></labels></graphicLabel>"
NOTE = '<labels><label>note</label></labels><labelBounds x="60" y="70" width="20" height="10"/>'
LINE = tool("line", 1, 2, 4, 6, more=LENGTH)
XML = document(
    LINE,
    tool("polygon", 0, 0, 9, 0, 9, 9),
    tool("rectangle", 10, 10, 18, 16, 14, 13, 11, 17),
    tool("ellipse", 10, 10, 18, 16, 14, 13, 2, 29),
    tool("threePointsCircle", 53, 54, 45, 50, 50, 45),
    tool("point", 7, 8),
    tool("annotation", 5, 6, 30, 40, more="<labels><label>Lésion</label><label>左</label></labels>"),
    tool("annotation", 70, 75, more=NOTE),
)
EXPECTED = [
    ("line", ((1, 2), (4, 6)), ""),
    ("polygon", ((0, 0), (9, 0), (9, 9)), ""),
    ("polygon", ((10, 10), (18, 16), (15, 20), (7, 14)), ""),
    ("ellipse", ((14, 13), (2, 29), (4, 18), (12, 24)), ""),
    ("ellipse", ((45, 50), (55, 50), (50, 45), (50, 55)), ""),
    ("point", ((7, 8),), ""),
    ("arrow", ((5, 6), (30, 40)), "Lésion 左"),
    ("other", ((60, 70), (80, 80)), "note"),
]
WITH_LABEL = [*EXPECTED, ("other", ((5, 5), (50, 15)), "Length : 1'711.3 mm")]


def state(private, sop_class=GSPS, syntax=ImplicitVRLittleEndian, references=None):
    """The same graphics as `XML`, and an anchor without units as Weasis 4.0 to 4.5 write it."""
    objects = [
        graphic("POLYLINE", 1, 2, 4, 6),
        graphic("POLYLINE", 0, 0, 9, 0, 9, 9, 0, 0),
        graphic("POLYLINE", 10, 10, 18, 16, 15, 20, 7, 14, 10, 10),
        graphic("ELLIPSE", 14, 13, 2, 29, 4, 18, 12, 24),
        graphic("CIRCLE", 50, 50, 53, 54),
        graphic("POINT", 7, 8),
    ]
    texts = [
        text_object("Lésion\r\n左", [20, 35], [40, 45], AnchorPoint=[5, 6], AnchorPointVisibility="Y"),
        text_object("note", [60, 70], [80, 80]),
        text_object("Length : 1'711.3 mm", [5, 5], [50, 15]),
    ]
    layers = [item(GraphicObjectSequence=objects, TextObjectSequence=[]), item(TextObjectSequence=texts)]
    data = saved(
        sop_class,
        syntax,
        SpecificCharacterSet="ISO_IR 192",
        StationName="SECRET-HOST",
        ContentCreatorName="SECRET-USER",
        ReferencedSeriesSequence=[
            item(ReferencedImageSequence=images("1.1") if references is None else references)
        ],
        GraphicAnnotationSequence=layers,
    )
    dataset = pydicom.dcmread(io.BytesIO(data))
    if private is not None:
        dataset.add_new(0x71070070, "LO", "weasis/model/xml/2.5")
        dataset.add_new(0x71077001, "OB", private)
    dataset.save_as(out := io.BytesIO())
    return out.getvalue()


def described(data):
    return [(shape.kind, shape.points, shape.text) for shape in read(data)]


def places(data):
    return {(shape.sop_instance_uid, shape.frame) for shape in read(data)}


@pytest.mark.parametrize("sop_class", [GSPS, GSPS[:-1] + "2", GSPS[:-1] + "3"])
def test_private_xml_and_standard_objects_give_the_same_shapes_once(sop_class):
    assert described(state(gz(XML), sop_class)) == described(XML) == EXPECTED
    assert described(state(None, sop_class)) == WITH_LABEL


@pytest.mark.parametrize("syntax", [ImplicitVRLittleEndian, ExplicitVRLittleEndian])
@pytest.mark.parametrize("padding", [b"", b"\0"])
def test_private_xml_is_preferred(syntax, padding):
    data = state(gz(document(tool("point", 3, 3))) + padding, syntax=syntax)
    assert drawn(data) == [("point", ((3, 3),))]


@pytest.mark.parametrize(
    "private",
    [
        b"",
        b"not gzip",
        gz(XML)[:-20],
        gz(XML[:-20]),
        gz(document()),
        gz(document(LINE, tool("point", "NaN", 1))),
        gz(document(LINE) + b" " * weasis_xml.MAX_BYTES),
    ],
    ids=["empty", "plain", "cut", "unclosed", "no graphics", "not a number", "bomb"],
)
def test_unreadable_private_xml_leaves_the_standard_objects(private):
    assert described(state(private)) == WITH_LABEL


def test_host_and_user_are_in_no_shape():
    assert "SECRET" not in str([read(state(gz(XML))), read(state(None))])


def test_frames_count_from_zero_in_the_xml_only():
    xml = document(LINE, frames="0 4")
    assert places(xml) == places(state(gz(xml), references=[])) == {("1.1", 1), ("1.1", 5)}
    assert places(state(gz(xml), references=images("1.7", ReferencedFrameNumber=3))) == {("1.7", 3)}


@pytest.mark.parametrize(
    ("graphic", "expected"),
    [
        (tool("lineWithGap", 1, 2, 3, 4), [("line", ((1, 2), (3, 4)))]),
        (tool("openAngle", 0, 0, 5, 0, 0, 2, 5, 4), [("line", ((0, 0), (5, 0))), ("line", ((0, 2), (5, 4)))]),
        (tool("polyline", 1, 2, 3, 4, 3, 4), [("line", ((1, 2), (3, 4)))]),
        (tool("rectangle", 9, 6, 1, 2, *[5] * 12), [("polygon", ((1, 2), (9, 2), (9, 6), (1, 6)))]),
        (tool("ellipse", 1, 2, 9, 6, *[5] * 12), [("ellipse", ((1, 4), (9, 4), (5, 2), (5, 6)))]),
        (tool("ellipse", 1, 2, 9, 2), [("other", ((1, 2), (9, 2)))]),
        (tool("threePointsCircle", 0, 0, 1, 1, 2, 2), [("other", ((0, 0), (1, 1), (2, 2)))]),
        (tool("pixelInfo", 1, 2, 3, 4), [("other", ((1, 2), (3, 4)))]),
        (tool("annotation", 1, 2).replace("<pts>", "<pts><pt/>"), [("other", ((1, 2),))]),
        (tool("line", 1, 2, 3, 4, layer="x"), []),
        (tool("line"), []),
    ],
    ids=lambda value: value[1 : value.index(" ")] if isinstance(value, str) else "",
)
def test_other_tools_old_layouts_and_unfinished_drawings_are_read(graphic, expected):
    assert drawn(document(graphic)) == expected


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
def test_xml_reads_the_same_as_an_editor_saves_it(encoding):
    text = XML.decode().replace("\n", "\n<!-- <plist> -->\n", 1).replace("\n", "\r\n")
    assert described(text.encode(encoding)) == EXPECTED


@pytest.mark.parametrize(
    "data",
    [
        b'<?xml version="1.0"?><!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "a.dtd"><plist/>',
        codecs.BOM_UTF16_LE + "<Events><Event><line><pts/></line></Event></Events>".encode("utf-16-le"),
        b"<annotation><object><name>cat</name></object>",
        b'<svg><line x1="1"/></svg>',
        b"see <presentation>",
    ],
)
def test_other_xml_is_not_taken_for_weasis(data):
    assert not weasis.fits(data)
    assert read(data) == []


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: b'<!DOCTYPE p [<!ENTITY a "aa">]><presentation>&a;</presentation>', "entities"),
        (lambda: XML[:-5], "unclosed token"),
        (lambda: XML + b" " * weasis_xml.MAX_BYTES, "4 MB"),
        (lambda: document("<a>" * 15 + "</a>" * 15), "16 levels"),
        pytest.param(lambda: document("<a/>" * 50_000), "50,000 elements", marks=pytest.mark.long),
        (lambda: document(tool("point", "1,5", 2)), "not a number"),
        (lambda: document(tool("point", "Infinity", 2)), "not a number"),
        (lambda: document(tool("point", 1e7, 2)), "far outside"),
        (lambda: document(LINE, frames="-1"), "not a whole number"),
        (lambda: document(tool("polyline", *range(200)), frames="1 " * 3000), "250,000 points"),
    ],
)
def test_unusable_xml_is_refused_with_its_cause(build, cause):
    assert cause in refusal(build()).message


def selection(evidence, content=()):
    series = [item(ReferencedSeriesSequence=[item(ReferencedSOPSequence=evidence)])]
    listed = [item(ValueType="IMAGE", ReferencedSOPSequence=[each]) for each in content]
    return saved(
        KO,
        ImplicitVRLittleEndian,
        CurrentRequestedProcedureEvidenceSequence=series,
        ContentSequence=[item(ValueType="TEXT", TextValue="Key images"), *listed],
    )


def test_real_selection_names_its_image_once():
    data = real("constructed/highdicom_ko.dcm")
    assert read(data, key_objects.read) == [(CT_SMALL, None)]
    assert key_objects.fits(data)
    assert not key_objects.fits(real("sr/offis_test_SR.dcm"))


def test_key_images_are_the_union_of_content_and_evidence():
    evidence = images("1.1", "1.2") + images("1.8", ReferencedSOPClassUID=GSPS)
    assert read(selection(evidence), key_objects.read) == [("1.1", None), ("1.2", None)]
    content = images("1.2", ReferencedFrameNumber=4) + images("1.3")
    assert read(selection(evidence, content), key_objects.read) == [("1.2", 4), ("1.3", None), ("1.1", None)]


def test_window_is_that_of_its_own_images_or_else_of_all():
    assert read(real("constructed/highdicom_gsps.dcm"), gsps.read_windows) == [
        ((CT_SMALL, None), (-600, 1500))
    ]
    assert read(real("gsps/prLUTs.dcm"), gsps.read_windows) == read(state(None), gsps.read_windows) == []
    windows = [
        item(WindowCenter=[40, 50], WindowWidth=[400, 500]),
        item(WindowCenter=1, WindowWidth=2, ReferencedImageSequence=images("1.2")),
    ]
    series = [item(ReferencedImageSequence=images("1.1"))]
    data = saved(GSPS, SoftcopyVOILUTSequence=windows, ReferencedSeriesSequence=series)
    assert read(data, gsps.read_windows) == [(("1.1", None), (40, 400)), (("1.2", None), (1, 2))]


def slice_of(name, number, **tags):
    exam = Exam(RandomStreams(0, "tests"), name, "CT", PatientID="one")
    return exam.image(
        CTImageStorage, 2, number, (4, 6), "i2", lambda: np.zeros((4, 6)), Modality="CT", **tags
    )


FIRST, SECOND, PRIOR = slice_of("NOW", 1), slice_of("NOW", 2), slice_of("PRIOR", 1)
SHAPES = {
    FIRST: [
        Shape("line", ((1.25, 2), (4, 6))),
        Shape("polygon", ((0, 0), (9, 0), (9, 9))),
        Shape("ellipse", ((2, 29), (14, 13), (4, 18), (12, 24))),
        Shape("point", ((7, 8),)),
    ],
    PRIOR: [Shape("arrow", ((5, 6), (30, 40)), "<Lésion> & 左")],
}


def without_private_xml(data):
    dataset = pydicom.dcmread(io.BytesIO(data))
    dataset.remove_private_tags()
    dataset.save_as(out := io.BytesIO())
    return out.getvalue()


def in_zip(files):
    return {"export.zip": zipped({n.replace("export/", "DICOM/"): data for n, data in files.items()})}


@pytest.mark.parametrize(
    "arranged",
    [
        lambda files: files,
        in_zip,
        lambda files: {name: without_private_xml(data) for name, data in files.items()},
        lambda files: files | export(SHAPES, [SECOND, PRIOR], take=2),
    ],
    ids=["folder", "zip", "standard objects", "twice"],
)
def test_export_reads_back(arranged, tmp_path):
    files = arranged(export(SHAPES, [SECOND, PRIOR], images=[FIRST]))
    folder = write_folder(tmp_path, files)
    with open_bundle(folder / "export.zip" if "export.zip" in files else folder) as bundle:
        run = TaskOutput(
            bundle, [entry.name for entry in bundle.entries], None, Study([FIRST, SECOND, PRIOR])
        )
        found = [(each.image, each.shape) for each in run.drawn if each.shape.kind != "other"]
        keys = {tuple(found) for _, found in run.read_each(key_objects.fits, key_objects.read)}
    for image, shapes in SHAPES.items():
        own = [(shape.kind, set(shape.points), shape.text) for on, shape in found if on is image]
        assert own == [(shape.kind, set(shape.points), shape.text) for shape in shapes]
    assert (len(found), keys, run.problems) == (5, {((SECOND.uid, None), (PRIOR.uid, None))}, [])


def states(files):
    datasets = (pydicom.dcmread(io.BytesIO(data)) for data in files.values())
    return [each for each in datasets if each.get("Modality") == "PR"]


@pytest.mark.parametrize("axis", [((14, 13), (2, 29)), ((2, 29), (14, 13))])
def test_written_ellipse_and_frame_are_as_weasis_keeps_them(axis):
    (written,) = states(export({FIRST: [Shape("ellipse", ((4, 18), (12, 24), *axis), frame=3)]}))
    root = ElementTree.fromstring(gzip.decompress(written[0x71077001].value))
    handles = [
        (float(each.get("x")), float(each.get("y"))) for each in root.iterfind("graphics/ellipse/pts/pt")
    ]
    assert handles == [(10, 10), (18, 16), (14, 13), (2, 29)]
    assert root.find("references/series/image").get("frames") == "2"
    assert written.ReferencedSeriesSequence[0].ReferencedImageSequence[0].ReferencedFrameNumber == 3
    assert written.GraphicAnnotationSequence[0].GraphicObjectSequence[0].GraphicData[:2] == list(axis[0])
    assert written.file_meta.TransferSyntaxUID == ImplicitVRLittleEndian


def test_export_is_repeatable_and_each_take_has_new_uids():
    once = export(SHAPES, [FIRST])
    assert once == export(SHAPES, [FIRST])
    assert set(once) & set(export(SHAPES, [FIRST], take=2)) == {"export/DICOMDIR"}


@pytest.mark.filterwarnings("ignore:Implicitly cleaning up:ResourceWarning")
def test_directory_lists_every_file(tmp_path):
    files = export(SHAPES, [SECOND], images=[FIRST, SECOND])
    listed = FileSet(write_folder(tmp_path, files) / "export/DICOMDIR")
    assert {each.path for each in listed} == {str(tmp_path / name) for name in files if name.count("/") == 4}
    assert sorted(each.Modality for each in listed) == ["CT", "CT", "KO", "PR", "PR"]
    for each in listed:
        held = each.load()
        assert (each.StudyInstanceUID, each.SOPInstanceUID) == (held.StudyInstanceUID, held.SOPInstanceUID)
        assert each.TransferSyntaxUID == held.file_meta.TransferSyntaxUID


def test_export_is_valid_dicom(tmp_path):
    for data in export(SHAPES, [FIRST, SECOND]).values():
        command = [program("dciodvfy"), write(tmp_path / "file", data)]
        said = subprocess.run(command, capture_output=True, text=True).stderr
        assert [line for line in said.splitlines() if line.startswith(("Error", "Abort"))] == []
