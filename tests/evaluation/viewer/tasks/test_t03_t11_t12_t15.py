"""T03, T11, T12 and T15 on both sides of each limit, on small studies made by hand."""

import math
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image as Pillow
from PIL import ImageDraw

from evaluation.contract import Votes
from evaluation.intake import open_bundle
from evaluation.viewer.generator import generate
from evaluation.viewer.generator.exams import item
from evaluation.viewer.generator.generated_task import as_json
from evaluation.viewer.imaging import geometry
from evaluation.viewer.imaging.masks import Mask
from evaluation.viewer.imaging.shapes import Shape, box, circle
from evaluation.viewer.imaging.study import Image, Study
from evaluation.viewer.submission.task_output import TaskOutput
from evaluation.viewer.tasks import t03, t11, t12, t15
from evaluation.viewer.tasks.catalog import CATALOG
from tests.evaluation.viewer.support import mark
from tests.support.files import write, write_folder
from tests.support.images import saved

# Two slices at 1 mm. The liver is columns 0 to 49 at 60 HU, with a vessel at (20, 20); the spleen is 50 HU.
VALUES = np.where(np.arange(100) < 50, 60, 50) * np.ones((100, 1))
IMAGES = [
    Image(
        f"{n}.dcm",
        item(
            **{
                "SOPInstanceUID": f"1.{n}",
                "SeriesNumber": 2,
                "InstanceNumber": n,
                "Rows": 100,
                "Columns": 100,
            },
            **{"PixelSpacing": [1, 1], "SliceThickness": 5, "PhotometricInterpretation": "MONOCHROME2"},
            ImagePositionPatient=[-50, -30, -5 * n],
            ImageOrientationPatient=[1, 0, 0, 0, 1, 0],
        ),
        lambda: VALUES,
    )
    for n in (1, 2)
]


def mask(*place):
    voxels = np.zeros((2, 100, 100), bool)
    voxels[place] = True
    return Mask.from_images(IMAGES, voxels)


ALL = slice(None)
ORGANS = t03.OrganGroundTruth(series=2, liver_hu=63.5, spleen_hu=50).with_masks(
    liver=mask(ALL, ALL, slice(50)), spleen=mask(ALL, ALL, slice(50, None)), vessels=mask(ALL, 20, 20)
)
LESION = t12.LesionGroundTruth(series=2, suv_max=10).with_masks(
    lesion=mask(1, slice(10, 20), slice(30, 40)), physiologic=mask(0, slice(80, 90), ALL)
)


@pytest.fixture
def percent(tmp_path):
    def percent(task, ground_truth, answer, shapes=(), votes=None, **files):
        module = CATALOG[task].load()
        write_folder(tmp_path, {"answer": answer if isinstance(answer, bytes) else as_json(answer)} | files)
        with open_bundle(tmp_path) as bundle:
            output = TaskOutput(bundle, list(files), module.read(bundle, "answer"), Study(IMAGES))
            output.shapes, output.ratings = list(shapes), SimpleNamespace(get=lambda key: votes)
            parts = module.verify(output, ground_truth)
        assert sum(part.weight for part in parts) == 100
        return sum(part.weight * part.credit for part in parts)

    return percent


def rois(liver=None, spleen=None, difference=None):
    answer = {
        "liver": {"slice": 1, "centre": [25, 60], "radius": 5.6, "mean_hu": 60} | (liver or {}),
        "spleen": {"slice": 1, "centre": [75, 60], "radius": 5.6, "mean_hu": 50} | (spleen or {}),
    }
    return answer | {"difference_hu": difference or answer["liver"]["mean_hu"] - answer["spleen"]["mean_hu"]}


@pytest.mark.parametrize("task", ["T03", "T19"])
@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        (rois(), 100),
        *((rois({"radius": math.sqrt(area / math.pi)}), 100) for area in (80, 120)),
        *((rois({"radius": math.sqrt(area / math.pi)}), 85) for area in (79.9, 120.1)),
        # The spleen's first pixel centre is at x = 50.5, and the vessel's at (20.5, 20.5).
        (rois({"centre": [44.8, 60.5]}), 100),
        (rois({"centre": [44.9, 60.5]}), 85),
        (rois({"centre": [20.5, 26.2]}), 100),
        (rois({"centre": [20.5, 26.1]}), 85),
        (rois({"centre": [2, 60]}), 85),
        (rois(spleen={"slice": 2}), 70),
        (rois({"radius": 500}), 85),  # It holds 55 HU.
        (rois({"mean_hu": 65}), 100),
        (rois({"mean_hu": 65.1}), 50),  # Too far from its circle, and the difference goes with it.
        (rois({"mean_hu": 55.5}), 100),
        (rois({"mean_hu": 55.4}), 50),  # Too far from the organ.
        (rois(spleen={"mean_hu": 45}), 100),
        (rois(spleen={"mean_hu": 44.9}), 50),
        (rois(difference=11), 100),
        (rois(difference=11.1), 70),
        (rois(difference=-10), 70),
        (rois({"slice": 3}), 35),
        ({}, 0),
    ],
)
def test_attenuation(percent, task, answer, expected):
    assert percent(task, ORGANS, answer) == expected


def test_two_saved_ellipses_stand_in_for_declared_circles_but_more_do_not(percent):
    values = {"liver": {"mean_hu": 60}, "spleen": {"mean_hu": 50}, "difference_hu": 10}
    saved = [Shape("ellipse", circle((x, 60), 5.6).points, sop_instance_uid="1.2") for x in (75, 25, 30)]
    assert [percent("T03", ORGANS, values, saved[:count]) for count in (2, 3)] == [100, 0]


def picture(*, blob, ct=True):
    image = Pillow.new("RGB", (1_600, 900))
    pen = ImageDraw.Draw(image)
    pen.ellipse((500, 200, 1_100, 700), (120, 120, 120) if ct else (150, 20, 0))
    pen.text((10, 10), "SUV 9.1", "yellow", font_size=20)
    pen.ellipse((600, 400, 650, 450), "orange" if blob else None, "red", 2)
    return saved(image, "JPEG")


FOUND = {"suv_max": 10, "slice": 2, "pixel": [35, 15]}


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({}, 100),
        *(({"suv_max": value}, 100) for value in (9, 11)),
        *(({"suv_max": value}, 65) for value in (8.99, 11.01)),
        *(({"pixel": point}, 100) for point in ([30, 10], [39.99, 19.99])),
        *(({"pixel": point}, 15) for point in ([29.99, 10], [35, 20])),
        ({"lps_mm": []}, 100),
        ({"slice": 1}, 15),
        ({"slice": 1, "pixel": [35, 85]}, 0),
        ({"slice": None, "lps_mm": [-15, -15, -11]}, 100),
        ({"slice": None, "lps_mm": [15, -15, -11]}, 15),
        ({"slice": None, "lps_mm": [-15, -15, -99]}, 15),
    ],
)
def test_hottest_lesion(percent, change, expected):
    assert percent("T12", LESION, FOUND | change, votes=Votes(1, 0), fused=picture(blob=True)) == expected


@pytest.mark.parametrize(
    ("votes", "expected"), [(None, 85), (Votes(2, 1), 100), (Votes(1, 1), 92.5), (Votes(0, 1), 85)]
)
def test_a_coloured_picture_that_is_not_the_slice_earns_only_by_its_rating(percent, votes, expected):
    assert percent("T12", LESION, FOUND, votes=votes, fused=picture(blob=True)) == expected


@pytest.mark.long
def test_a_fused_view_is_confirmed_only_against_its_own_slice():
    for seed in range(3):
        solution, other = generate.make("T12", seed), generate.make("T12", seed + 1)
        own, foreign = (
            mark("T12", solution.answer, each.exports(), seed=seed)[0] for each in (solution, other)
        )
        assert (own["fusion"].credit, own["fusion"].awaits_rating) == (1, False)
        assert (foreign["fusion"].credit, foreign["fusion"].awaits_rating) == (0, True)


def test_fusion_needs_colour_over_grey_and_not_just_coloured_marks(percent):
    for files in ({}, {"ct": picture(blob=False)}, {"pet": picture(blob=True, ct=False)}):
        assert percent("T12", LESION, FOUND, votes=Votes(1, 0), **files) == 85


def test_saved_circles_on_one_spot_name_the_lesion_and_scattered_ones_do_not(percent):
    label = Shape("arrow", ((90, 90), (95, 95)), "SUV", "1.2")
    circles = [Shape("ellipse", circle((x, 15), 3).points, sop_instance_uid="1.2") for x in (28, 35, 41, 99)]
    assert [percent("T12", LESION, {"suv_max": 10}, [label, *circles[:count]]) for count in (3, 4)] == [85, 0]


@pytest.mark.parametrize("key", t15.Slices.model_fields)
def test_each_landmark_is_a_fifth_within_two_slices(percent, key):
    ground_truth = t15.LandmarkGroundTruth(series=2, **dict.fromkeys(t15.Slices.model_fields, 50))
    assert [percent("T15", ground_truth, {key: number}) for number in (47, 48, 52, 53)] == [0, 20, 20, 0]


SERIES = t11.SeriesGroundTruth(
    series=[
        {
            "series_number": n,
            "description": "Abd PV",
            "slice_thickness": 1.25,
            "kvp": 120,
            "kernel": "B30f",
            "contrast_phase": "venous",
        }
        for n in (2, 4, 5, 7, 9)
    ]
)
HEADER = "series_number,description,slice_thickness,kvp,kernel,contrast_phase\n"
RIGHT = "2,Abd PV,1.25,120,B30f,venous\n"


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        (HEADER + "".join(f"{n}{RIGHT[1:]}" for n in (9, 7, 5, 4, 2)), 100),
        (HEADER + RIGHT * 2, 20),
        (HEADER + RIGHT.replace("1.25", "0.125 cm"), 20),
        (HEADER + RIGHT.replace("120", "120 mm"), 16),
        (RIGHT, 20),
        (
            "SeriesNumber;Contrast;Recon kernel;kV;Thickness "
            "(mm);Description\n2;Portal;b30f;120;1,250;Abd PV",
            16,
        ),
        ("Series;Phase;Kernel;kVp;Thickness;Description\r\n2;Portal venous;b30f;120 kV;1,25;abd  pv", 20),
        *(
            (HEADER + RIGHT.replace(right, wrong), 16)
            for right, wrong in (
                ("PV", "P"),
                ("1.25", "1.26"),
                ("120", "n/a"),
                ("B30f", "B30"),
                ("venous", "arterial or venous"),
            )
        ),
        (HEADER + RIGHT + RIGHT.replace("120", "100"), 0),
        (HEADER + "3" + RIGHT[1:], 0),
    ],
)
def test_each_cell_is_four_percent(percent, table, expected):
    assert percent("T11", SERIES, table.encode()) == expected


def test_a_mask_keeps_its_place_through_nifti_as_simpleitk_reads_it(tmp_path):
    import SimpleITK

    path = write(tmp_path / "m.nii.gz", mask(1, 10, 30).as_file())
    volume = SimpleITK.ReadImage(path)
    assert volume[volume.TransformPhysicalPointToIndex((-20.0, -20.0, -10.0))] == 1
    SimpleITK.WriteImage(SimpleITK.DICOMOrient(volume, "ASR"), path)
    with open_bundle(path) as files:
        assert np.argwhere(Mask.read(files, path.name).on(IMAGES[1])).tolist() == [[10, 30]]


def test_geometry_by_hand():
    assert geometry.overlap(box(0, 0, 4, 2), box(6, 2, 2, 0)) == 1 / 3
    assert geometry.rasterize(box(1, 1, 3, 2), (4, 4)).sum() == 2
    assert geometry.rasterize(circle((2.5, 2.5), 1), (5, 5)).sum() == 5
    assert geometry.area(circle((0, 0), 2, 3), (0.5, 2)) == pytest.approx(6 * math.pi)
    lines = Shape("line", ((0, 0), (1, 0))), Shape("line", ((2, 1), (0, 0)))
    assert geometry.angle_between(*lines, (1, 2)) == pytest.approx(45)
