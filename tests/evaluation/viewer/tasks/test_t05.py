import io
import random
from contextlib import suppress
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from PIL import Image as Pillow
from PIL import ImageDraw
from scipy import ndimage

from evaluation.contract import Votes
from evaluation.intake import IntakeError, open_bundle
from evaluation.viewer.generator.exams import item
from evaluation.viewer.generator.tasks import t05 as study
from evaluation.viewer.imaging.shapes import box
from evaluation.viewer.imaging.study import Image, Study
from evaluation.viewer.submission.task_output import TaskOutput
from evaluation.viewer.tasks.t05 import TASK, BoxGroundTruth
from tests.evaluation.viewer import support
from tests.support.files import write_folder

BOXES = {1: (20, 30, 80, 130), 2: (100, 20, 160, 60), 3: (10, 100, 50, 180)}
GROUND_TRUTH = BoxGroundTruth(boxes={f"CXR-0{n}": BOXES.get(n) for n in range(1, 7)})
RIGHT = {n: "\t".join(map(str, BOXES.get(n, ["none"]))) for n in range(1, 7)}


@cache
def texture(number):
    noise = ndimage.gaussian_filter(np.random.default_rng(number).normal(size=(200, 240)), 2)
    return np.clip(128 + 200 * noise, 0, 255).astype(np.uint8)


def small_image(number):
    header = item(SOPInstanceUID=f"1.{number}", PatientID=f"CXR-0{number}", SeriesNumber=1, InstanceNumber=1)
    header.update(item(Rows=200, Columns=240, PhotometricInterpretation="MONOCHROME2"))
    return Image(f"{number}.dcm", header, lambda: texture(number))


STUDY = Study([small_image(number) for number in range(1, 7)])


def table(rows):
    return "".join(f"CXR-0{number}\t{cells}\n" for number, cells in rows.items())


def encoded(picture, form="BMP"):
    picture.save(buffer := io.BytesIO(), form, quality=85)
    return buffer.getvalue()


def export(number, corners=None, *, colour="yellow", zoom=1, form="BMP", grey=None, fill=None):
    picture = Pillow.fromarray(texture(number) if grey is None else grey).convert("RGB")
    if corners:
        ImageDraw.Draw(picture).rectangle(corners, fill, colour)
    return encoded(picture.resize((picture.width * zoom, picture.height * zoom)), form)


@pytest.fixture
def mark(tmp_path_factory):
    """On small images. It gives the percent that each part earns, then the parts and the task output."""

    def marked(text, pictures=(), saved=(), ground_truth=GROUND_TRUTH, ratings=None):
        files = {f"{at}.bmp": data for at, data in enumerate(pictures)}
        folder = tmp_path_factory.mktemp("run")
        write_folder(folder, files | {"boxes.tsv": text if isinstance(text, bytes) else text.encode()})
        with open_bundle(folder) as bundle:
            output = TaskOutput(
                bundle, list(files), TASK.read(bundle, "boxes.tsv"), STUDY, ratings=ratings or {}
            )
            output.shapes = [
                replace(box(*corners), sop_instance_uid=f"1.{number}") for number, corners in saved
            ]
            parts = TASK.verify(output, ground_truth)
        return [round(part.weight * part.credit, 2) for part in parts], parts, output

    return marked


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        (RIGHT, [40, 45, 0]),
        (RIGHT | {1: "80\t130\t20\t30"}, [40, 45, 0]),
        (RIGHT | {1: "20\t30\t80\t80"}, [40, 45, 0]),
        (RIGHT | {1: "20\t30\t80\t79.9"}, [40, 30, 0]),
        (RIGHT | {1: "none"}, [33.33, 30, 0]),
        (RIGHT | {4: RIGHT[1]}, [33.33, 45, 0]),
        (RIGHT | {4: ""}, [33.33, 45, 0]),
        (RIGHT | {1: "5\t5\t5\t5"}, [33.33, 30, 0]),
        ({1: RIGHT[1]}, [6.67, 15, 0]),
        (dict.fromkeys(RIGHT, "0\t0\t240\t200"), [20, 0, 0]),
    ],
)
def test_presence_counts_for_each_image_and_iou_for_each_pneumothorax(mark, rows, expected):
    assert mark(table(rows))[0] == expected


def test_rows_that_differ_lose_their_image_and_a_repeat_counts_once(mark):
    assert mark(table(RIGHT) + "cxr1\tnone\n")[0] == [33.33, 30, 0]
    assert mark(table(RIGHT) + "1\t0\t0\t9\t9\n")[0] == [33.33, 30, 0]
    assert mark(table({1: RIGHT[1]}) * 6)[0] == [6.67, 15, 0]


@pytest.mark.parametrize(
    "text",
    [
        "image\tx1\ty1\tx2\ty2\r\nCXR-01\t20\t30\t80\t130\r\nCXR-04\tNone\t\t\t\r\n".encode("utf-16"),
        "cxr01 20 30 80 130\nCXR 4   none\n",
        "image x1 y1 x2 y2\n1 20 30 80 130\n04 none\n",
        "Radiograph xmin xmax ymin ymax\n1 20 80 30 130\n4 none\n",
        "Radiograph\tx1\tx2\ty1\ty2\n1\t20\t80\t30\t130\n4\tnone\n",
        "File name,Top,Left,Bottom,Right\nCXR-01_S1_001.dcm,30,20,130,80\ndicom/CXR-04.dcm,none,none\n",
        "CXR-01\t20,5\t30\t80\t130\nCXR-04\tnone\t-\t-\t-\nCXR-09\tnone\n",
        "CXR-01\t20 px\t30 px\t80px\t130 pixels\nCXR-04\tnone\n",
        "CXR-01\t20, 30, 80, 130\nCXR-04\tnone\n",
    ],
)
def test_tables_are_read_as_people_type_them(mark, text):
    assert mark(text)[0] == [13.33, 15, 0]


@pytest.mark.parametrize(
    "text",
    [
        "image\tx\ty\tw\th\nCXR-01\t20\t30\t60\t100\n",
        "image x y w h\nCXR-01 20 30 60 100\n",
    ],
)
def test_a_table_with_other_columns_is_refused(mark, text):
    with pytest.raises(IntakeError, match="x1, y1, x2 and y2"):
        mark(text)


@pytest.mark.parametrize(
    "row",
    [
        "CXR-01\t20\t30\t80",
        "CXR-01\tnone\t30\t80\t130",
        "CXR-01\t20\t30\t80\t1e999",
        "CXR-01\t20mm\t30mm\t80mm\t130mm",
        "CXR-01\tnot found",
        "CRX-01\t20\t30\t80\t130",
    ],
)
def test_an_unreadable_row_costs_only_its_image_and_is_quoted(mark, row):
    credits, parts, _ = mark(f"{row}\n{table({n: RIGHT[n] for n in range(2, 7)})}")
    assert credits == [33.33, 30, 0]
    assert parts[1].summary == f"given, but unreadable: the row “{' '.join(row.split())}”; on CXR-02, CXR-03"


@pytest.mark.parametrize(
    ("saved", "expected"),
    [
        (BOXES.items(), 15),
        ((BOXES | {1: (22, 28, 82, 132)}).items(), 15),
        ((BOXES | {1: (22.1, 30, 80, 130)}).items(), 10),
        ([*BOXES.items(), (1, (0, 0, 9, 9))], 10),
        ([*BOXES.items(), (4, (0, 0, 9, 9))], 11.25),
    ],
)
def test_a_box_is_within_two_pixels_of_the_one_saved_rectangle(mark, saved, expected):
    assert mark(table(RIGHT), saved=saved)[0][2] == expected


@pytest.mark.parametrize("options", [{}, {"form": "JPEG"}, {"colour": "white"}, {"colour": "red"}])
def test_native_pictures_confirm_their_boxes(mark, options):
    credits, parts, _ = mark(table(RIGHT), [export(n, corners, **options) for n, corners in BOXES.items()])
    assert (credits[2], parts[2].reviews) == (15, [])


@pytest.mark.parametrize(
    ("picture", "expected"),
    [
        (lambda: export(1, (22, 30, 80, 130)), 5),
        (lambda: export(1, (23, 30, 80, 130)), 0),
        (lambda: export(1, BOXES[1], grey=255 - texture(1) // 2), 5),
        (lambda: export(1), 0),
        (lambda: export(4, BOXES[1]), 0),
        (lambda: export(9, BOXES[1]), 0),
        (lambda: export(1, (10, 20, 90, 140), fill="yellow"), 0),
    ],
)
def test_a_native_picture_must_show_that_image_and_that_box(mark, picture, expected):
    assert mark(table(RIGHT), [picture()])[0][2] == expected


def test_a_picture_of_another_size_earns_nothing_until_its_box_is_rated(mark):
    pictures = [export(n, corners, zoom=2) for n, corners in BOXES.items()]
    credits, parts, _ = mark(table(RIGHT), pictures)
    assert (credits[2], parts[2].awaits_rating) == (0, True)
    keys = [review.key for review in parts[2].reviews]
    ratings = dict(zip(keys, [Votes(2, 1), Votes(1, 1), Votes(0, 1)], strict=True))
    credits, parts, _ = mark(table(RIGHT), pictures[::-1], ratings=ratings)
    assert (credits[2], parts[2].awaits_rating) == (5 + 2.5, False)
    # A rating holds neither for another box nor for other pictures.
    assert mark(table(RIGHT | {1: "21\t30\t80\t130"}), pictures, ratings=ratings)[0][2] == 2.5
    assert mark(table(RIGHT), pictures[:2], ratings=ratings)[0][2] == 0


def test_an_approved_picture_vouches_for_one_box_that_nothing_contradicts(mark):
    def approved(text, pictures, **options):
        reviews = mark(text, pictures, **options)[1][2].reviews
        return mark(text, pictures, ratings={each.key: Votes(1, 0) for each in reviews}, **options)[0][2]

    pictures = [export(n, corners, zoom=2) for n, corners in BOXES.items()]
    assert approved(table(RIGHT), pictures) == 15
    assert approved(table(RIGHT), [pictures[0], pictures[0], export(1, BOXES[1], zoom=2, form="JPEG")]) == 5
    assert approved(table({1: RIGHT[1]}), pictures) == 5
    assert approved(table(dict.fromkeys(RIGHT, "none")), pictures) == 0
    assert approved(table(RIGHT), [*pictures, export(1, (90, 90, 150, 150))]) == 10
    assert approved(table(RIGHT), pictures, saved=[(1, (90, 90, 150, 150))]) == 10


def test_what_teams_see_does_not_depend_on_the_ground_truth(mark):
    other = BoxGroundTruth(boxes={f"CXR-0{n}": BOXES.get(n - 3) for n in range(1, 7)})
    seen = [
        (
            [(part.summary, part.limit) for part in parts],
            [(view.image, view.submitted) for view in output.views],
        )
        for _, parts, output in (
            mark(table(RIGHT), ground_truth=ground_truth) for ground_truth in (GROUND_TRUTH, other)
        )
    ]
    assert seen[0] == seen[1]


@pytest.mark.long
@pytest.mark.parametrize("seed", range(10))
def test_the_solutions_table_is_right_and_an_empty_submission_earns_nothing(seed):
    assert support.percent("T05", support.generate_task("T05", seed).answer, seed=seed) == 85
    assert support.percent("T05", seed=seed) == 0


@pytest.mark.long
def test_damaged_tables_are_scored_or_refused(mark):
    rng = random.Random(0)
    for _ in range(300):
        text = list(table(RIGHT))
        for _ in range(3):
            text[rng.randrange(len(text))] = rng.choice([*'\t\n ,;"-.e09x', "", "9" * 30])
        with suppress(IntakeError):
            assert 0 <= sum(mark("".join(text))[0]) <= 85


@pytest.mark.long
@pytest.mark.parametrize("seed", range(3))
def test_the_solution_scores_one_under_any_window(seed):
    generated = support.generate_task("T05", seed)
    assert support.percent("T05", generated.answer, generated.exports(), seed=seed) == 100
    files = {
        f"{name}.jpg": export(0, corners, grey=image.to_display(window=(1_800, 3_000)), form="JPEG")
        for image, (name, corners) in zip(
            generated.study.images, generated.ground_truth.boxes.items(), strict=True
        )
        if corners
    }
    part = support.mark("T05", generated.answer, files, seed=seed)[0]["annotations"]
    assert (part.credit, part.reviews) == (1, [])


def fine_line(pixels):
    """The rows and columns of the long ridges that are too thin for a vessel, a rib or a skin fold."""
    values = ndimage.gaussian_filter(pixels.astype(np.float32), 0.6)
    ridges = (values - ndimage.grey_opening(values, (4, 4)) > 95) & (
        ndimage.uniform_filter(values, 15) < 2_500
    )
    pieces, _ = ndimage.label(ndimage.binary_dilation(ridges, iterations=3))
    long = [
        n
        for n, (y, x) in enumerate(ndimage.find_objects(pieces), 1)
        if y.stop - y.start + x.stop - x.start > 110
    ]
    return np.nonzero(np.isin(pieces, long))


@pytest.mark.long
@pytest.mark.parametrize("seed", range(3))
def test_the_pixels_show_a_pleural_line_across_each_ground_truth_box_and_nowhere_else(seed):
    generated = support.generate_task("T05", seed)
    for dataset in map(support.packed, generated.study.images):
        y, x = fine_line(dataset.pixel_array)
        corners = generated.ground_truth.boxes[dataset.PatientID]
        assert bool(x.size) == bool(corners)
        if corners:
            x1, y1, x2, y2 = corners  # A vessel that touches the line may add some pixels to it.
            assert x1 - 15 <= x.min() < x.max() <= x2 + 15
            assert y1 - 15 <= y.min() < y.max() <= y2 + 15
            assert np.ptp(x) * np.ptp(y) >= 0.5 * (x2 - x1) * (y2 - y1)


@pytest.mark.long
def test_the_study_is_valid_dicom_and_the_same_each_time():
    generated = support.generate_task("T05")
    assert [support.dicom_errors(image) for image in generated.study.images] == [[]] * 6
    assert np.array_equal(generated.study.images[0].load(), generated.study.images[0].load())
    assert len(study.pictures(generated)) == 2


@pytest.mark.long
def test_neither_another_seeds_solution_nor_the_median_pays():
    generated = [support.generate_task("T05", seed) for seed in range(50)]
    pictures = {f"{n}.bmp": export(n) for n in range(1, 7)}
    middle = np.median(
        [ends for each in generated for ends in each.ground_truth.boxes.values() if ends], axis=0
    )
    median = table(dict.fromkeys(RIGHT, "\t".join(map(str, middle)))).encode()
    crossed = np.mean(
        [support.percent("T05", generated[seed - 1].answer, pictures, seed=seed) for seed in range(50)]
    )
    constant = np.mean([support.percent("T05", median, pictures, seed=seed) for seed in range(50)])
    assert max(crossed, constant) < 50
