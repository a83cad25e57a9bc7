"""Every task's generated solution: in each format that could carry it, and on another seed's study."""

import json
import re
import subprocess
from dataclasses import replace
from statistics import fmean, median_low

import pytest

from evaluation.viewer.generator import exams, generate
from evaluation.viewer.ground_truth.validation import find_ground_truth_problems
from evaluation.viewer.imaging.shapes import Shape
from evaluation.viewer.imaging.study import Study
from evaluation.viewer.tasks.catalog import CATALOG
from tests.evaluation.viewer import standard
from tests.evaluation.viewer.readers import horos_plugin
from tests.evaluation.viewer.readers.horos_archives import rois_series
from tests.evaluation.viewer.support import dicom_errors, generate_task, mark, percent, planes_of
from tests.support.files import zipped
from tests.support.running_site import MEDALIST

DRAWING = [task for task, each in CATALOG.items() if each.viewer in ("Horos", "Weasis") and task != "T13"]


def exports(task, solution):
    return {} if task == "T19" else {**solution.exports(), **generate.saved_files(CATALOG[task], solution)}


@pytest.mark.parametrize("task", CATALOG)
@pytest.mark.parametrize(
    "seeds", [range(1), pytest.param(range(1, 10), marks=pytest.mark.long)], ids=["one", "nine"]
)
def test_solution_scores_one_and_nothing_zero(task, seeds):
    for seed in seeds:
        files = exports(task, generate_task(task, seed))
        parts, run = mark(task, generate_task(task, seed).answer, files, seed=seed, renders=seed == 1)
        assert ({part.credit for part in parts.values()}, run.problems) == ({1}, [])
        assert (
            percent(task, seed=seed),
            find_ground_truth_problems(run.study, generate_task(task, seed).ground_truth),
        ) == (0, [])
        generate_task.cache_clear() if seed else None


def carriers(task, solution):
    """The files of each way to hand in the same drawing, by a name for it."""
    listing, drawn, study = CATALOG[task], solution.drawn, solution.study
    own, others = generate.saved_files(listing, solution), standard.as_key_objects(solution.key_images)
    others |= planes_of(drawn, study)
    again = {f"again/{name}": data for name, data in generate.saved_files(listing, solution, take=2).items()}
    sources = {f"export/{i.name}": exams.as_file(i.header, i.load()) for i in drawn if i.uid in study.by_uid}
    ways = {
        "own": own,
        "twice": own | again,
        "zipped": {"export.zip": zipped(own)},
        "with source images": own | sources,
        "gsps": standard.as_gsps(drawn) | others,
        "sr": standard.as_sr(drawn) | others,
    }
    if task in ("T07", "T10"):
        tips = {i: [Shape("point", each.points[:1], each.text) for each in own] for i, own in drawn.items()}
        ways["sr without arrows"] = {"points": standard.as_sr(tips)["report.dcm"]} | others
    if all(image.has_position for image in drawn):
        names = {
            i: name
            for name, series in solution.ground_truth.series_names().items()
            for i in study.series(series)
        }
        ways["sr in millimetres"] = others | {
            f"{names.get(image)}-{image.name}": standard.as_sr({image: shapes}, in_millimetres=True)[
                "report.dcm"
            ]
            for image, shapes in drawn.items()
        }
    if listing.viewer == "Horos":
        stacks = [*study.stacks, *Study([image for image in drawn if image.uid not in study.by_uid]).stacks]
        for write in (rois_series, horos_plugin.plugin_xml, horos_plugin.plugin_csv):
            for step in (1, -1):
                ways[f"{write.__name__}, by {step}"] = others | {
                    f"{write.__name__}{step}{number}": write(stack[::step], held)
                    for number, stack in enumerate(stacks)
                    if (held := {image: drawn[image] for image in stack if image in drawn})
                }
    return ways | {"all at once": {name: data for files in ways.values() for name, data in files.items()}}


def spoilt(solution):
    """With its last shape moved off its target."""
    *_, (image, (*kept, last)) = solution.drawn.items()
    moved = Shape(last.kind, tuple((x + 47, y + 31) for x, y in last.points), last.text)
    return replace(solution, drawn={**solution.drawn, image: [*kept, moved]})


@pytest.mark.parametrize(
    "task", [task if task == "T17" else pytest.param(task, marks=pytest.mark.long) for task in DRAWING]
)
def test_a_drawing_earns_the_same_in_every_format_order_and_number_of_exports(task):
    def earned(solution):
        return {way: percent(task, solution.answer, files) for way, files in carriers(task, solution).items()}

    right, wrong = earned(generate_task(task)), earned(spoilt(generate_task(task)))
    assert right == dict.fromkeys(right, 100)
    assert wrong == dict.fromkeys(wrong, wrong["own"])
    assert wrong["own"] < 100 or task == "T09"  # One outline of a dozen is within its limit.


@pytest.mark.parametrize(
    ("task", "old", "new"),
    [
        ("T07", r"(?s)\[(.*)\]", lambda found: json.dumps(" ".join(found[1].split()))),
        ("T09", r'(?<="volume_ml": )([0-9.]+)', r'"\1 cm³"'),
        ("T20", "null", '"N/A"'),
        ("T20", r'(?<="type": ")([a-z-]+)', r"\1 nodule"),
    ],
)
def test_an_answer_in_other_words_earns_the_same(task, old, new):
    answer, count = re.subn(old, new, generate_task(task).answer.decode())
    assert (count > 0, percent(task, answer.encode(), exports(task, generate_task(task)))) == (True, 100)


def test_screenshots_do_not_crowd_out_the_rendering():
    files = exports("T13", generate_task("T13"))
    picture = next(data for name, data in files.items() if name.startswith("vr."))
    assert percent("T13", files=files | {f"shots/{n}.jpg": picture for n in range(30)}) == 100


def middle(values):
    """The median of each number, and of each text in its order."""
    values = [each for each in values if each is not None] or [None]
    if isinstance(values[0], dict):
        return {key: middle([each.get(key) for each in values]) for key in values[0]}
    return (
        list(map(middle, zip(*values, strict=False))) if isinstance(values[0], list) else median_low(values)
    )


def median_answer(task, answers):
    name = CATALOG[task].load().answer_file or ""
    if not name:
        return b""
    if name.endswith(".json"):
        return middle(list(map(json.loads, answers)))
    mark_ = "\t" if name.endswith(".tsv") else ","
    tables = [[line.split(mark_) for line in answer.decode().splitlines()] for answer in answers]

    def cell(texts):
        return median_low([(len(text), text) for text in texts])[1]  # Whole numbers sort so too.

    def row(rows):
        longest = [each for each in rows if len(each) == max(map(len, rows))]
        return mark_.join(map(cell, zip(*longest, strict=True)))

    return "\n".join(map(row, zip(*tables, strict=True))).encode()


def moved_to(study, solution):
    """With each image's UID mapped to that of the study's image with the same numbers, or the nearest."""

    def twin(image):
        if image.uid not in solution.study.by_uid:
            return image
        return min(
            study.images, key=lambda each: (each.series != image.series, abs(each.number - image.number))
        )

    drawn = {}
    for image, shapes in solution.drawn.items():
        drawn.setdefault(twin(image), []).extend(shapes)
    return replace(solution, study=study, drawn=drawn, key_images=list(map(twin, solution.key_images)))


@pytest.mark.long
@pytest.mark.parametrize("task", [task for task in CATALOG if task not in ("T13", "T19")])
def test_another_seeds_solution_and_a_constant_answer_average_under_half(task, record_property):
    """Each with that other seed's exports."""
    answers = [generate.make(task, seed).answer for seed in range(50)]
    constant, borrowed, same = median_answer(task, answers), [], []
    for seed in range(50):
        other = exports(task, moved_to(generate_task(task, seed).study, generate_task(task, (seed + 1) % 50)))
        borrowed.append(percent(task, answers[(seed + 1) % 50], other, seed=seed))
        same.append(percent(task, constant, other, seed=seed))
        generate_task.cache_clear()
    record_property("means", [fmean(borrowed), fmean(same)])
    assert max(fmean(borrowed), fmean(same)) < 50


@pytest.mark.long
def test_all_tasks_from_the_command_line_are_valid_dicom_and_score_one(tmp_path):
    subprocess.run([*MEDALIST, "viewer", "generate", "--out", tmp_path], check=True)
    assert int((tmp_path / "truth/seed.txt").read_text()).bit_length() > 96
    command = [*MEDALIST, "score", "viewer", tmp_path / "solution", "--truth", tmp_path / "truth", "--json"]
    result = json.loads(subprocess.check_output([*command, "--set", "require_logs=true"]))
    assert result["metrics"].pop("unrated") == 0
    assert (set(result["metrics"].values()), result["problems"], len(result["cases"])) == (
        {1},
        [],
        len(CATALOG),
    )
    for task in CATALOG:
        images = generate_task(task).study.images
        for series in {image.series for image in images}:
            own = [image for image in images if image.series == series]
            assert dicom_errors(own[0]) == dicom_errors(own[-1]) == []
