"""Units in answers, and values that were given but cannot be read."""

import copy
import json
import math
import random
from contextlib import suppress

import pytest

from evaluation.viewer.generator import generate
from evaluation.viewer.submission import units
from evaluation.viewer.tasks import t03, t20
from evaluation.viewer.tasks.catalog import CATALOG
from tests.evaluation.viewer.support import generate_task, mark, packed

JSON_TASKS = [task for task, each in CATALOG.items() if str(each.load().answer_file).endswith(".json")]
EVERY_TASK = [task if task == "T16" else pytest.param(task, marks=pytest.mark.long) for task in JSON_TASKS]


@pytest.mark.parametrize(
    ("text", "unit", "expected"),
    [
        ("6.91 cm", units.MILLIMETRES, 69.1),
        ("0,07cm", units.MILLIMETRES, 0.7),
        ("12 Millimeters", units.MILLIMETRES, 12),
        ("20 px", units.MILLIMETRES, 10),
        ("52 mm", units.CENTIMETRES, 5.2),
        ("100 pixels", units.CENTIMETRES, 5),
        ("5.64 mm", units.PIXELS, 11.28),
        ("0.564 cm", units.PIXELS, 11.28),
        ("5.64", units.PIXELS, 5.64),
        ("12,500.5", units.MILLILITRES, None),
        ("12500 mm³", units.MILLILITRES, 12.5),
        ("12.5 cm^3", units.MILLILITRES, 12.5),
        ("0.0125 L", units.MILLILITRES, 12.5),
        ("14.3 SUV", units.SUV, 14.3),
        ("SUVmax = 14.3", units.SUV, 14.3),
        ("14.3 g/mL", units.SUV, 14.3),
        ("\N{MINUS SIGN}12\N{NO-BREAK SPACE}HU", units.HOUNSFIELD, -12),
        ("61 percent", units.PERCENT, 61),
        ("34º", units.DEGREES, 34),
        (f"{math.pi / 6} rad", units.DEGREES, 30),
        ("Slice 12", units.COUNT, 12),
        *((text, units.MILLIMETRES, None) for text in ("12 HU", "12 ml", "10-12 mm", "12 x 8 mm", "< 5 mm")),
        ("10³ mm³", units.MILLILITRES, None),
        ("1 cm²", units.PIXELS, None),
        ("12 mm", units.PIXEL_POSITION, None),
        ("12 px", units.PATIENT_POSITION, None),
        ("14.3 kBq/ml", units.SUV, None),
        ("12 mm", units.COUNT, None),
    ],
)
def test_a_unit_is_converted_or_refused_but_never_dropped(text, unit, expected):
    if expected is None:
        with pytest.raises(ValueError, match="is not"):
            units.convert(text, unit, 0.5)
    else:
        assert units.convert(text, unit, 0.5) == pytest.approx(expected)


def test_any_length_reads_the_same_in_every_unit_and_any_text_is_a_number_or_refused():
    rng = random.Random(0)
    for _ in range(500):
        mm, pixel = rng.uniform(-500, 500), rng.uniform(0.05, 5)
        value, name = rng.choice([(mm, "mm"), (mm / 10, "CM"), (mm / 1000, "m"), (mm / pixel, "px")])
        text = f"{value!r}{rng.choice(['', ' ', '  '])}{name}"
        assert units.convert(text, units.MILLIMETRES, pixel) == pytest.approx(mm, abs=1e-6)
        assert units.convert(text, units.PIXELS, pixel) == pytest.approx(mm / pixel, abs=1e-6)
        with suppress(ValueError):
            noise = "".join(rng.choices([*"019.,-+e %°", "mm", "px", "\0", "٣"], k=rng.randrange(8)))
            assert not math.isnan(units.convert(noise, units.MILLIMETRES, pixel))


def marked(task, answer):
    files = {} if task == "T19" else generate.saved_files(CATALOG[task], generate_task(task))
    return mark(task, answer, files)


def places(value, path=()):
    """Yield the path of every value in a JSON document, and of everything that holds values."""
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
        yield (*path, key)
        if isinstance(inner, dict | list):
            yield from places(inner, (*path, key))


def changed(answer, path, change):
    holder = answer = copy.deepcopy(answer)
    for key in path[:-1]:
        holder = holder[key]
    holder[path[-1]] = change(holder[path[-1]])
    return answer


def credits(parts):
    return {name: part.credit for name, part in parts.items()}


@pytest.mark.parametrize("task", EVERY_TASK)
def test_an_unreadable_value_is_quoted_and_costs_no_more_than_leaving_its_key_out(task):
    answer = json.loads(generate_task(task).answer)
    for path in places(answer):
        parts, _ = marked(task, changed(answer, path, lambda _: "not found"))
        table = " ".join(part.summary for part in parts.values())
        assert "not given" not in table, path
        assert path[-1] == "solid_part_mm" or ("given, but unreadable" in table and "not found" in table), (
            path
        )
        if isinstance(path[-1], str):
            assert credits(parts) == credits(marked(task, changed(answer, path, lambda _: None))[0]), path


@pytest.mark.parametrize("task", EVERY_TASK)
def test_every_key_is_read_in_other_units(task):
    spellings = {"_mm": (0.1, "cm"), "_cm": (10, "mm"), "_ml": (1_000, "mm³"), "_deg": (math.pi / 180, "rad")}
    spellings |= {"_hu": (1, "HU"), "percent": (1, "%"), "washout": (1, "%"), "suv": (1, "SUV")}
    answer = json.loads(generate_task(task).answer)
    expected = credits(marked(task, answer)[0])
    for path in list(places(answer)):
        for word, (factor, unit) in spellings.items():
            if word in str(path[-1]):
                answer = changed(answer, path, lambda old, f=factor, u=unit: old and f"{old * f} {u}")
    assert credits(marked(task, answer)[0]) == expected


def test_a_length_in_pixels_is_converted_by_the_ultrasound_regions_scale():
    answer = json.loads(generate_task("T16").answer)
    pixels = math.dist(*answer["calipers"])
    parts, run = marked("T16", answer | {"bpd_mm": f"{pixels} px"})
    assert (set(credits(parts).values()), run.problems) == ({1}, [])


@pytest.mark.long
@pytest.mark.parametrize(
    ("task", "key", "mm"), [("T02", "diameter_mm", 1), ("T18", "nipple_distance_cm", 10)]
)
def test_a_length_in_pixels_is_converted_by_the_studys_spacing(task, key, mm):
    answer, header = json.loads(generate_task(task).answer), packed(next(iter(generate_task(task).drawn)))
    spacing = float((header.get("PixelSpacing") or header.ImagerPixelSpacing)[0])
    parts, run = marked(task, answer | {key: f"{answer[key] * mm / spacing} px"})
    assert (set(credits(parts).values()), run.problems) == ({1}, [])


@pytest.mark.long
def test_pixels_of_a_reformatted_plane_are_not_guessed():
    parts, run = marked("T06", json.loads(generate_task("T06").answer) | {"sinus_mm": "60 px"})
    assert list(credits(parts).values()) == [1, 0, 1]
    assert parts["sinus diameter"].summary.startswith("given, but unreadable: sinus_mm “60 px”")
    assert "Give it in millimetres" in run.problems[0].message


def test_a_radius_in_millimetres_is_never_taken_for_pixels():
    answer = t03.Attenuation.model_validate({"liver": {"radius": "5.64 mm", "mean_hu": 60}})
    assert (answer.liver.radius, answer.liver.mean_hu) == (None, 60)
    assert (answer.with_pixel_size(0.5).liver.radius, answer.with_pixel_size(0.5).unreadable()) == (11.28, [])


def test_one_bad_entry_of_a_list_and_a_key_that_is_given_twice_cost_only_themselves():
    report = t20.Report.model_validate(
        {"nodules": ["?", {"id": 2, "type": "solid", "Type": "new"}, {"id": 3}]}
    )
    assert [(entry.id, entry.type) for entry in report.nodules] == [(None, None), (2, None), (3, None)]
    assert list(map(str, report.unreadable())) == ["nodules “?”", 'nodules.type “["solid", "new"]”']
