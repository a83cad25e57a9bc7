"""T13: a volume rendering and its camera."""

import io
import math
import plistlib
from functools import cache

import numpy as np
import pytest
from PIL import Image as Pillow
from PIL import ImageDraw
from scipy import ndimage

from evaluation.intake import open_bundle
from evaluation.viewer.generator.exams import as_file, item
from evaluation.viewer.imaging import renders
from evaluation.viewer.imaging.masks import Mask
from evaluation.viewer.imaging.study import Image, Study
from evaluation.viewer.settings import ViewerSettings
from evaluation.viewer.submission.task_output import TaskOutput
from evaluation.viewer.tasks import t13
from tests.evaluation.viewer import support
from tests.evaluation.viewer.readers.test_horos_cameras import COS, SIN, curves, fly_through, state
from tests.support.files import write_folder

STUDY = Study(
    [
        Image(
            "1.dcm", item(SOPInstanceUID="1.1", SeriesInstanceUID="1", SeriesNumber=2, InstanceNumber=1), None
        )
    ]
)
STATE = "3DSTATE/VRMIP-0-1.1 1"
FRONT = renders.Angles(0, 0, 0)


def letter():
    """An L of 80 mm with strokes of 20, which faces the camera. It fills 2800 of its hull's 4600 mm²."""
    voxels = np.zeros((80, 1, 80), bool)
    voxels[:20], voxels[:, :, :20] = True, True
    return Mask(voxels, np.array([[COS, -SIN, 0, 9], [SIN, COS, 0, -70], [0, 0, 1, -300], [0, 0, 0, 1]]))


GROUND_TRUTH = t13.BoneGroundTruth(series=2).with_masks(bone=letter())


def drawing(size=(128, 128), *, at=(24, 24), ground="black", ink="ivory"):
    picture, (x, y) = Pillow.new("RGB", size, ground), at
    picture.paste(ink, (x, y, x + 20, y + 80))
    picture.paste(ink, (x, y + 60, x + 80, y + 80))
    return picture


def saved(picture, kind="PNG", **options):
    picture.save(buffer := io.BytesIO(), kind, **options)
    return buffer.getvalue()


@pytest.fixture
def mark(tmp_path):
    """Credits of size, bone, angle and likeness, where the challenge asks for 128 pixels."""

    def credits(files, ground_truth=GROUND_TRUTH):
        write_folder(folder := tmp_path / str(len(list(tmp_path.iterdir()))), files)
        with open_bundle(folder) as bundle:
            credits.output = TaskOutput(
                bundle, sorted(files), None, STUDY, settings=ViewerSettings(render_side=128)
            )
            return [part.credit for part in t13.verify(credits.output, ground_truth)]

    return credits


PICTURE = {"vr.png": saved(drawing())}


def test_parts_have_the_proposals_weights_and_an_empty_submission_earns_none():
    parts, output = support.mark("T13", study=STUDY, ground_truth=GROUND_TRUTH)
    assert [(part.weight, part.credit) for part in parts.values()] == [(20, 0), (30, 0), (25, 0), (25, 0)]
    assert not output.problems


@pytest.mark.parametrize(("size", "credit"), [((1024, 1024), 1), ((1024, 1023), 0), ((1025, 1024), 0)])
def test_the_usual_size_is_exactly_1024(size, credit):
    parts, _ = support.mark(
        "T13", files={"vr.png": saved(drawing(size))}, study=STUDY, ground_truth=GROUND_TRUTH
    )
    assert parts["export size"].credit == credit


def capture(picture):
    header = item(
        **{"SOPClassUID": "1.2.840.10008.5.1.4.1.1.7", "SOPInstanceUID": "1.9", "Modality": "SC"},
        **{"Rows": 128, "Columns": 128, "SamplesPerPixel": 3, "PhotometricInterpretation": "RGB"},
        **{"BitsAllocated": 8, "BitsStored": 8, "HighBit": 7, "PixelRepresentation": 0},
        PlanarConfiguration=0,
    )
    return as_file(header, np.asarray(picture))


@pytest.mark.parametrize(
    "data",
    [saved(drawing(), "JPEG"), saved(drawing(), "TIFF"), capture(drawing())],
    ids=["jpg", "tif", "dcm"],
)
def test_each_format_that_horos_exports_earns_full_credit(mark, data):
    assert mark({"IM-0001": data, STATE: state()}) == [1, 1, 1, 1]
    assert not mark.output.problems


LEAN = [(COS * math.sin(t), SIN * math.sin(t), math.cos(t)) for t in np.radians([5, -5, 5.01, 180])]


@pytest.mark.parametrize(
    ("angles", "credit"),
    [
        *(((azimuth,), 1) for azimuth in (25, 35)),
        *(((azimuth,), 0) for azimuth in (24.99, 35.01, -30, 210)),
        *(((30, 5), 1), ((30, -5), 1), ((30, 5.01), 0), ((30, -5.01), 0)),
        *(((30, 0, up), credit) for up, credit in zip(LEAN, (1, 1, 0, 0), strict=True)),
        ((30, 0, (SIN, -COS, 1)), 1),  # An up that leans toward the camera is no roll.
    ],
)
def test_each_angle_may_be_five_degrees_off(mark, angles, credit):
    assert mark({STATE: state(*angles)}) == [0, 0, credit, 0]


@pytest.mark.parametrize(
    ("data", "credit"),
    [
        (state(WL=160.0, WW=200.0), 1),
        (state(WL=159.9, WW=200.0), 0),
        (state(WL=40, WW=400, CLUTName="VR Bones"), 0),
        (curves([(60, 0), (130, 0.3), (240, 0.5)]), 1),
        (curves([(59, 0), (130, 0.3)]), 0),
        (curves([(-900, 0), (100, 0), (130, 0.3)]), 1),
        (curves([(70, 0), (160, 0.3)], [(-700, 0), (-650, 0.2), (-540, 0)]), 0),
        (curves(), 0),
        (fly_through(30), 1),
    ],
    ids=range(9),
)
def test_nothing_under_60_hu_may_be_drawn(mark, data, credit):
    assert mark(PICTURE | {STATE: data}) == [1, credit, 1, 1]


@pytest.mark.parametrize(("hole", "credit"), [((32, 20), 1), ((29, 22), 0)])
def test_bones_fill_at_most_nine_tenths_of_their_hull(mark, hole, credit):
    picture = Pillow.new("RGB", (128, 128))
    picture.paste("ivory", (24, 24, 104, 104))  # 6400 pixels, of which 640 are a tenth.
    picture.paste("black", (40, 40, 40 + hole[0], 40 + hole[1]))
    assert mark({"vr.png": saved(picture), STATE: state()}) == [1, credit, 1, 0]


def test_a_blank_picture_is_not_bone(mark):
    assert mark({"vr.png": saved(Pillow.new("RGB", (128, 128))), STATE: state()}) == [1, 0, 1, 0]


def test_a_submission_without_a_state_is_told_where_horos_keeps_it(mark):
    assert mark(PICTURE) == [1, 0, 0, 1]
    assert [problem.code for problem in mark.output.problems] == ["no-state"]


def test_likeness_ignores_place_zoom_and_colour_but_not_a_mirror(mark):
    moved = drawing((200, 170), at=(90, 30), ground="white", ink="navy").resize((300, 255), Pillow.NEAREST)
    assert mark({"vr.png": saved(moved)})[3] == 1
    assert mark({"vr.png": saved(drawing().transpose(Pillow.FLIP_LEFT_RIGHT))})[3] == 0


def test_overlap_of_a_square_and_an_oblong_is_as_worked_by_hand():
    # A 2:1 oblong with a unit square's spread is 2√0.4 by √0.4, and shares √0.4 with it.
    found = renders.overlap(np.ones((90, 90), bool), np.ones((60, 120), bool))
    assert found == pytest.approx(math.sqrt(0.4) / (1.8 - math.sqrt(0.4)), abs=0.015)


@pytest.mark.parametrize(("overlap", "credit"), [(0.8, 1), (0.799, 0)])
def test_the_overlap_limit_is_inclusive(mark, monkeypatch, overlap, credit):
    monkeypatch.setattr(renders, "overlap", lambda a, b: overlap)
    assert mark(PICTURE)[3] == credit


def test_thick_slices_project_without_stripes():
    [shape] = renders.project_mask(
        Mask(np.ones((8, 1, 80), bool), np.diag([1.0, 1, 10, 1])), [(FRONT, math.inf)]
    )
    assert renders.solidity(shape) == 1
    assert renders.overlap(shape, np.ones((80, 80), bool)) > 0.97


def test_ssim_of_two_flat_greys_is_their_luminance_term():
    flat = [Pillow.new("L", (16, 16), grey) for grey in (50, 100)]
    assert renders.ssim(*flat) == pytest.approx((10_000 + 6.5025) / (12_500 + 6.5025))


@pytest.mark.parametrize(("grey", "credit"), [(53, 1), (50, 0)])
def test_a_reference_needs_an_ssim_of_four_fifths(mark, grey, credit):
    # Levels scaled by k give 2k / (1 + k²), or 0.83 and 0.80, and its square in the few windows on an edge.
    reference, picture = (
        drawing(ground=(level,) * 3, ink=(2 * level,) * 3).resize((256, 256), Pillow.NEAREST)
        for level in (100, grey)
    )
    assert mark({"vr.png": saved(picture)}, GROUND_TRUTH.with_pictures(reference=reference))[3] == credit


def test_a_blank_picture_does_not_pass_for_a_reference_that_is_mostly_background(mark):
    reference, blank = drawing((256, 256), at=(80, 80)), Pillow.new("RGB", (256, 256))
    assert renders.ssim(blank, reference) > 0.8
    assert mark({"vr.png": saved(blank)}, GROUND_TRUTH.with_pictures(reference=reference))[3] == 0


def test_an_organizer_learns_of_a_reference_that_nothing_could_match():
    assert not list(GROUND_TRUTH.with_pictures(reference=drawing()).find_problems(STUDY))
    assert (
        len(list(GROUND_TRUTH.with_pictures(reference=Pillow.new("RGB", (20, 30))).find_problems(STUDY))) == 2
    )


def test_of_several_pictures_or_cameras_the_worst_counts(mark):
    wrong = saved(drawing((130, 128)).transpose(Pillow.FLIP_LEFT_RIGHT))
    states = {"a": state(), "b": state(-30, WL=40.0)}
    assert mark({"a.png": PICTURE["vr.png"], "b.png": wrong} | states) == [0, 0, 0, 0]
    assert {problem.code for problem in mark.output.problems} == {"several-pictures", "several-states"}
    assert mark({"steps.xml": fly_through(0, 30, 60)})[2] == 0


def test_second_exports_screenshots_and_the_rest_of_the_state_folder_change_nothing(mark):
    others = {"3DSTATE/VRMIP-1-1.1 1": state(0), "3DSTATE/VRMIP-0-1.77 1": state(0), "copy": state()}
    others |= {"a.png": saved(drawing((99, 99))), "VR.tif": saved(drawing(), "TIFF")}
    others |= {"other.plist": plistlib.dumps({"name": "Glossy"})}
    assert mark(PICTURE | {STATE: state()} | others) == [1, 1, 1, 1]
    assert not mark.output.problems


@pytest.mark.long
def test_ssim_agrees_with_torchmetrics():
    import torch
    from torchmetrics.functional.image import structural_similarity_index_measure

    rng = np.random.default_rng(0)
    first = np.asarray(drawing().convert("L")) * 0.7 + rng.uniform(0, 40, (128, 128))
    greys = [each.clip(0, 255).astype(np.uint8) for each in (first, first + rng.normal(0, 9, first.shape))]
    tensors = [torch.tensor(each, dtype=torch.float64)[None, None] for each in greys]
    _, local = structural_similarity_index_measure(*tensors, data_range=255, return_full_image=True)
    expected = float(local[0, 0, 5:-5, 5:-5].mean())
    assert renders.ssim(*map(Pillow.fromarray, greys)) == pytest.approx(expected, abs=1e-6)


@cache
def volume(seed):
    """HU by slice from the head down, and the first slice's header, as a participant gets them."""
    slices = [support.packed(image) for image in support.generate_task("T13", seed).study.images]
    return np.array([each.pixel_array + float(each.RescaleIntercept) for each in slices], np.float32), slices[
        0
    ]


def rendered(seed, azimuth=30, *, elevation=0, over=130, field=420, distance=1e9, shaded=True, shift=0):
    """From the packed pixels alone: every voxel over a threshold as a dot, the nearest on top."""
    hu, header = volume(seed)
    solid = hu > over
    shell = np.argwhere(solid & ~ndimage.binary_erosion(solid))
    steps = float(header.SliceThickness), *map(float, header.PixelSpacing)
    down, back, left = ((shell - np.divide(hu.shape, 2)) * steps).T
    a, e = math.radians(azimuth), math.radians(elevation)
    across, front = left * math.cos(a) + back * math.sin(a), left * math.sin(a) - back * math.cos(a)
    down, near = down * math.cos(e) + front * math.sin(e), front * math.cos(e) - down * math.sin(e)
    scale = 1024 / field * distance / (distance - near)
    rows, columns = (np.clip(512 + shift + each * scale, 0, 1023).astype(int) for each in (down, across))
    depth = np.zeros((1024, 1024), np.float32)
    np.maximum.at(depth, (rows, columns), near + 300)
    depth = ndimage.maximum_filter(depth, math.ceil(2 * scale.max()) + 1)
    slope = np.hypot(*np.gradient(ndimage.gaussian_filter(depth, 2)))
    light = (depth > 0) * (0.15 + 0.85 / np.hypot(1, 2.5 * slope) if shaded else depth / 500)
    return as_horos_shows(Pillow.fromarray((light[..., None] * (230, 170, 120)).astype(np.uint8)))


def as_horos_shows(picture):
    pen = ImageDraw.Draw(picture)
    pen.rectangle((935, 15, 1010, 90), "grey")
    words = {(2, 2): "WL: 163 WW: 134", (900, 950): "S-I: 0.0\nL-R: 30.0\nRoll: 0.0", (10, 505): "RA"}
    for place, text in (words | {(990, 505): "LP", (505, 10): "S", (505, 995): "I"}).items():
        pen.text(place, text, "white", font_size=20, stroke_width=1)
    return picture


FAITHFUL = [
    {},
    {"shaded": False, "over": 100},
    {"over": 300},
    {"field": 330},
    {"field": 800, "shift": 120},
    {"distance": 1100},
    {"distance": 600},
    {"azimuth": 26},
    {"azimuth": 34, "elevation": 3},
]
UNFAITHFUL = [{"azimuth": -30}, {"azimuth": 0}, {"azimuth": 60}, {"azimuth": 210}, {"elevation": 30}]


def marked(seed, picture):
    files = {"vr.jpg": saved(picture, "JPEG", quality=60), "state": state()}
    return support.mark("T13", files=files, seed=seed)[0]


@pytest.mark.long
@pytest.mark.parametrize(
    ("view", "credit"), [(v, 1) for v in FAITHFUL] + [(v, 0) for v in UNFAITHFUL], ids=str
)
def test_renderings_of_the_packed_pixels_are_like_the_ground_truth_only_from_its_direction(view, credit):
    parts = marked(0, rendered(0, **view))
    assert (parts["bone only"].credit, parts["likeness"].credit) == (1, credit)


def impostors(seed):
    square = Pillow.new("RGB", (1024, 1024))
    square.paste("ivory", (200, 200, 800, 800))
    noise = Pillow.fromarray(np.random.default_rng(0).integers(0, 256, (1024, 1024, 3), np.uint8))
    return {
        "skin": rendered(seed, over=-500),
        "muscle": rendered(seed, over=20),
        "square": square,
        "noise": noise,
    }


@pytest.mark.long
def test_soft_tissue_a_square_and_noise_are_neither_bone_nor_alike():
    for name, picture in impostors(0).items():
        parts = marked(0, picture)
        assert (parts["bone only"].credit, parts["likeness"].credit) == (0, 0), name


@pytest.mark.long
def test_the_bone_mask_is_where_the_packed_pixels_are_dense():
    hu, header = volume(0)
    steps = [float(header.PixelSpacing[1]), float(header.PixelSpacing[0]), -float(header.SliceThickness)]
    places = np.argwhere(np.ones(hu.shape, bool)[::2, ::2, ::2])[:, ::-1] * 2
    inside = (
        support.generate_task("T13")
        .ground_truth.mask("bone")
        .at(places * steps + np.array(header.ImagePositionPatient))
    )
    dense = hu[::2, ::2, ::2].ravel() > 100
    assert (inside & dense).sum() > 0.97 * inside.sum()
    assert (inside & dense).sum() > 0.75 * dense.sum()  # Blur thickens the cortex at so low a threshold.
    assert not support.dicom_errors(support.generate_task("T13").study.images[0])


@pytest.mark.long
@pytest.mark.parametrize("seed", [0, 1, 2])
def test_the_solution_earns_everything(seed):
    parts, output = support.mark("T13", files=support.generate_task("T13", seed).exports(), seed=seed)
    assert [part.credit for part in parts.values()] == [1] * 4
    assert (output.problems, output.notes) == ([], [])
