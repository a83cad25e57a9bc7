import json

import numpy as np
import pytest
from pydicom import Dataset
from scipy import ndimage

from evaluation.intake import open_bundle
from evaluation.viewer.generator.tasks import t16
from evaluation.viewer.ground_truth.seeds import RandomStreams
from evaluation.viewer.imaging.calibration import length_mm
from evaluation.viewer.imaging.shapes import Shape
from evaluation.viewer.imaging.study import read_images
from evaluation.viewer.submission.task_output import TaskOutput
from evaluation.viewer.tasks.t16 import TASK, Diameter, HeadGroundTruth
from tests.evaluation.viewer.support import dicom_errors, generate_task, mark, packed, percent
from tests.support.data import real_data


def mm():
    """One millimetre, in pixels."""
    return 0.1 / generate_task("T16").study.images[0].header.SequenceOfUltrasoundRegions[0].PhysicalDeltaY


def line(near=0, far=50, x=300):
    return [[x, 100 + near * mm()], [x, 100 + far * mm()]]


def flat_gold(first=20, last=23):
    """Level walls 50 mm apart on frames 1 to 40, and somewhere else after that."""
    walls = tuple(((200, y), (400, y)) for _, y in line())
    moved = tuple(((200, y), (400, y)) for _, y in line(20, 70))
    by_frame = {frame: walls if frame <= 40 else moved for frame in range(1, 61)}
    return HeadGroundTruth(first_frame=first, last_frame=last, bpd_mm=50, calipers=line(), walls=by_frame)


def answer(**changes):
    return {"frame": 21, "bpd_mm": 50, "calipers": line()} | changes


@pytest.mark.parametrize("seed", range(10))
def test_the_solution_earns_everything_and_an_empty_submission_nothing(seed):
    assert percent("T16", generate_task("T16", seed).answer, seed=seed) == 100
    assert percent("T16", seed=seed) == 0


@pytest.mark.parametrize(("frame", "expected"), [(16, 60), (17, 100), (26, 100), (27, 60)])
def test_the_frame_may_be_three_from_either_end_of_the_plane(frame, expected):
    assert percent("T16", answer(frame=frame), ground_truth=flat_gold()) == expected


@pytest.mark.parametrize(("frame", "first", "last"), [(0, 1, 3), (61, 58, 60)])
def test_a_frame_that_the_clip_lacks_is_wrong_however_near(frame, first, last):
    parts, output = mark("T16", answer(frame=frame), ground_truth=flat_gold(first, last))
    assert [part.credit for part in parts.values()] == [0, 1, 0]
    assert [problem.code for problem in output.problems] == ["no-such-frame"]


@pytest.mark.parametrize(("bpd", "expected"), [(48.99, 50), (49, 100), (51, 100), (51.01, 50)])
def test_the_diameter_may_be_a_millimetre_off(bpd, expected):
    assert percent("T16", answer(bpd_mm=bpd, calipers=line(0, bpd)), ground_truth=flat_gold()) == expected


@pytest.mark.parametrize(
    ("ends", "expected"),
    [
        ((0, 50.5), 100),
        ((0, 50.51), 90),
        ((0, 49.49), 90),
        ((50, 0), 100),
        ((3, 53), 100),
        ((3.01, 53.01), 90),
        ((0, 50, 500), 90),
        ((0, 50, 1e6), 90),
    ],
)
def test_calipers_must_agree_with_the_report_and_lie_on_the_skull(ends, expected):
    assert percent("T16", answer(calipers=line(*ends)), ground_truth=flat_gold()) == expected


def test_calipers_on_one_wall_earn_nothing():
    along = [[210, 100], [210 + 50 * mm(), 100]]
    assert percent("T16", answer(calipers=along), ground_truth=flat_gold()) == 90


def test_calipers_are_checked_on_the_reported_frame():
    assert percent("T16", answer(frame=41), ground_truth=flat_gold()) == 50
    assert percent("T16", answer(frame=41, calipers=line(20, 70)), ground_truth=flat_gold()) == 60


@pytest.mark.parametrize(
    ("saved", "credit"),
    [([(300, 21)], 1), ([(300, 21)] * 2, 1), ([(300, 22)], 0), ([(300, 21), (310, 21)], 0)],
)
def test_one_saved_line_on_the_frame_stands_in_for_calipers(saved, credit):
    output = TaskOutput(None, [], Diameter(frame=21, bpd_mm=50), generate_task("T16").study)
    output.__dict__["shapes"] = [
        Shape("line", tuple(map(tuple, line(x=x))), frame=frame) for x, frame in saved
    ]
    assert TASK.verify(output, flat_gold())[2].credit == credit


def test_what_a_team_sees_does_not_depend_on_the_ground_truth():
    def seen(ground_truth):
        parts, output = mark("T16", answer(), ground_truth=ground_truth)
        views = [(view.caption, view.frame, view.submitted) for view in output.views if not view.secret]
        return [(part.summary, part.limit) for part in parts.values()], views, output.problems

    assert seen(flat_gold()) == seen(generate_task("T16").ground_truth)


def test_the_real_clip_is_calibrated_by_its_picture_region_alone():
    with open_bundle(real_data("viewer/us")) as files:
        [clip] = read_images(files, [entry.name for entry in files.entries], "")
        assert (clip.frames, clip.size, clip.to_display(2).shape) == (2, (600, 800), (600, 800, 3))
        assert [clip.values(frame).sum() for frame in (1, 2)] == [15_277_394, 107_122_606]
    assert length_mm(clip.header, (200, 100), (500, 500)) == pytest.approx(500 * 0.262288, abs=1e-3)
    assert length_mm(clip.header, (200, 530), (500, 550)) is None  # In the ECG trace.
    assert length_mm(clip.header, (119, 100), (500, 500)) is None


@pytest.mark.parametrize(
    ("change", "expected"),
    [({}, 50), ({"PhysicalUnitsXDirection": 4}, None), ({"PhysicalDeltaY": None}, None)],
)
def test_a_region_needs_centimetres_and_a_scale_for_each_axis(change, expected):
    region, header = Dataset(), Dataset()
    tags = {"RegionSpatialFormat": 1, "PhysicalUnitsXDirection": 3, "PhysicalUnitsYDirection": 3}
    tags |= {"RegionLocationMinX0": 0, "RegionLocationMinY0": 0, "PhysicalDeltaX": 0.03}
    tags |= {"RegionLocationMaxX1": 99, "RegionLocationMaxY1": 99, "PhysicalDeltaY": 0.04}
    region.update(tags | change)
    assert length_mm(header, (0, 0), (100, 100)) is None
    header.SequenceOfUltrasoundRegions = [region]
    assert length_mm(header, (0, 0), (100, 100)) == pytest.approx(expected)


@pytest.mark.long
def test_guesses_earn_little():
    answers = [json.loads(generate_task("T16", seed).answer) for seed in range(51)]
    median = {key: np.median([each[key] for each in answers], axis=0).tolist() for key in answers[0]}
    assert np.mean([percent("T16", answers[seed + 1], seed=seed) for seed in range(50)]) < 20
    assert np.mean([percent("T16", median, seed=seed) for seed in range(50)]) < 20


@pytest.mark.long
@pytest.mark.parametrize("seed", range(6))
def test_the_pixels_and_tags_confirm_the_ground_truth(seed):
    ground_truth, file = (
        generate_task("T16", seed).ground_truth,
        packed(generate_task("T16", seed).study.images[0]),
    )
    assert "PixelSpacing" not in file
    pixel_mm = 10 * file.SequenceOfUltrasoundRegions[0].PhysicalDeltaY
    near, far = np.array(ground_truth.calipers)
    span, down = np.hypot(*(far - near)), (far - near) / np.hypot(*(far - near))

    def strip(frame, downs, sides):
        places = (
            near + np.multiply.outer(downs, down)[:, None] + np.multiply.outer(sides, (down[1], -down[0]))
        )
        return ndimage.map_coordinates(file.pixel_array[frame - 1] * 1.0, places.T[::-1] - 0.5, order=1).T

    def leading_edge(about):
        downs = about + np.arange(-12, 12, 0.1)
        profile = strip(middle, downs, np.arange(-9, 10)).mean(axis=1)
        return downs[np.argmax(profile > 0.7 * profile.max() + 0.3 * profile[:100].min())]

    middle = (ground_truth.first_frame + ground_truth.last_frame) // 2
    assert (leading_edge(span) - leading_edge(0)) * pixel_mm == pytest.approx(ground_truth.bpd_mm, abs=0.5)
    assert abs(leading_edge(0)) * pixel_mm < 0.6

    def darkest_on_midline(frame):
        """The cavum is the only fluid there, within the middle half of the head."""
        centre = span / 2 + 1 / pixel_mm
        band = strip(frame, centre + np.arange(-2, 3), np.arange(-0.3 * span, 0.3 * span)).mean(axis=0)
        return ndimage.uniform_filter1d(band, 7).min()

    assert darkest_on_midline(middle) < 25
    for frame in {ground_truth.first_frame - 4, ground_truth.last_frame + 4} & set(range(1, 61)):
        assert darkest_on_midline(frame) > 25


@pytest.mark.long
def test_the_clip_is_valid_dicom_and_the_same_each_time():
    [clip], again = generate_task("T16").study.images, t16.make(RandomStreams(0, "OB-22"))
    assert dicom_errors(clip) == []
    assert packed(clip) == packed(again.study.images[0])
    assert clip.load() is clip.load()
    assert list(again.exports()) == ["bpd.jpg"]
    assert len(t16.pictures(again)) == 3
