"""From a submission with copies in it to flags, shares and holds."""

import numpy as np
import pytest
from PIL import Image, ImageDraw

from challenge.demo import endoscopy
from tests.support import scoring
from tests.support.data import real_data
from tests.support.edits import edited
from tests.support.files import write_folder
from tests.support.images import dinov2, numbered, real_images, saved, synthesis_truth, tiny_dinov2


@pytest.fixture
def score(tmp_path):
    def score(run, more=None, *, real, **settings):
        folder = tmp_path / f"run-{len(list(tmp_path.iterdir()))}"
        truth = write_folder(folder / "truth", synthesis_truth(len(run), **real) | (more or {}))
        return scoring.score(
            write_folder(folder / "run", numbered(run)), truth, kind="synthesis", threads=2, **settings
        )

    return score


def copy_of(path, number):
    return saved(edited(Image.open(path), number), "BMP")


@pytest.mark.slow
def test_copies_are_flagged_by_index_and_hold_the_submission_only_over_the_share(score):
    a, b, c, d, known, own = real_images()[:6]
    run = [own, copy_of(a, 30), copy_of(known, 4), copy_of(own, 2)]
    real = {"one": [a, b], "two": [c, d], "known": [known]}
    result = score(run, real=real, **tiny_dinov2())
    assert [(flag.code, flag.case, flag.message, flag.hold) for flag in result.flags] == [
        ("copy", "2", "0002.png shows the real image references/one/r0001.png.", True),
        ("copy", "3", "0003.png shows the real image known/r0001.png.", True),
    ]
    assert (result.metrics["copies"], result.metrics["duplicates"]) == (2 / 4, 1 / 4)
    assert [case.details["repeats"] for case in result.cases] == [None, None, None, "1"]

    lenient = score(run, real=real, hold_copies=0.5, hold_duplicates=0.2, **tiny_dinov2())
    assert [(flag.code, flag.hold) for flag in lenient.flags] == [("copy", False)] * 2 + [("duplicate", True)]
    unwatched = score(run, real=real, detect_copies=False, **tiny_dinov2())
    assert unwatched.metrics.items() < lenient.metrics.items()

    assert score(run, real=real, exclude=["one"], **tiny_dinov2()).flags == result.flags

    splits = {"splits.csv": b"id,split\none,private\ntwo,public"}
    public = score(run, splits, real=real, split="public", **tiny_dinov2())
    assert (public.metrics["copies"], [flag.case for flag in public.flags]) == (1 / 4, ["3"])
    private = score(run, splits, real=real, split="private", **tiny_dinov2())
    assert private.flags == result.flags


def test_a_real_image_that_was_replaced_under_its_name_is_compared_afresh(score):
    first, second, other = (saved(endoscopy.draw(endoscopy.Scene(), seed)) for seed in range(3))
    run = [first, saved(np.zeros((40, 40, 3), np.uint8))]
    shares = [
        score(run, real={"a": [real, other]}, **tiny_dinov2()).metrics["copies"]
        for real in (first, second, first)
    ]
    assert shares == [1 / 2, 0, 1 / 2]


def test_blank_images_are_repeats_but_no_copies(score):
    black = np.zeros((40, 40, 3), np.uint8)
    result = score(
        [saved(black), saved(black, "BMP")], real={"a": [saved(black), saved(black + 9)]}, **tiny_dinov2()
    )
    assert (result.metrics["copies"], result.metrics["duplicates"]) == (0, 1 / 2)


@pytest.mark.long
def test_edited_copies_are_caught_and_distinct_images_are_not(score, record_property):
    dinov2()
    images = real_images()
    real = {"single": images[:100], "known": images[100:200]}
    # Other seeds for the edits than those of test_likeness.py.
    copies = score(
        [copy_of(path, 3_100 + n) for n, path in enumerate(images[:200])], real=real, encoders="dinov2"
    )
    distinct = score(images[200:], real=real, encoders="dinov2")
    record_property(
        "shares", [copies.metrics["copies"], distinct.metrics["copies"], distinct.metrics["duplicates"]]
    )
    assert copies.metrics["copies"] >= 0.97
    assert max(distinct.metrics["copies"], distinct.metrics["duplicates"]) <= 0.01
    for name, repeats in (("generated", 0), ("collapsed", 29 / 30)):
        found = score(sorted(real_data(f"synthesis/{name}").iterdir()), real=real, encoders="dinov2").metrics
        assert (found["copies"], found["duplicates"]) == (0, repeats)


@pytest.mark.long
def test_the_same_holds_on_images_that_no_threshold_was_chosen_on(score, record_property):
    """Drawn ones, in wide frames that all have the same panel of text and marks."""
    dinov2()

    def frame(seed):
        wide = Image.new("RGB", (640, 360))
        wide.paste(
            endoscopy.draw(endoscopy.random_scene(np.random.default_rng(seed)), seed).resize((440, 360)),
            (200, 0),
        )
        ImageDraw.Draw(wide).multiline_text(
            (8, 8), "ID 0042-117\nScope CF-H290\n12:04:55\nComment:" * 3, font_size=22
        )
        return wide

    frames = [frame(seed) for seed in range(200)]
    real = {"drawn": [saved(each, "BMP") for each in frames[:100]]}
    copies = score(
        [saved(edited(each, n), "BMP") for n, each in enumerate(frames[:100])], real=real, encoders="dinov2"
    )
    distinct = score([saved(each, "BMP") for each in frames[100:]], real=real, encoders="dinov2")
    record_property(
        "shares", [copies.metrics["copies"], distinct.metrics["copies"], distinct.metrics["duplicates"]]
    )
    assert copies.metrics["copies"] >= 0.97
    assert max(distinct.metrics["copies"], distinct.metrics["duplicates"]) <= 0.01
