from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFilter

from evaluation.synthesis.copy_detection.likeness import Sketch, Suspect
from evaluation.synthesis.copy_detection.shortlist import ROWS_AT_ONCE, Descriptors, pick_candidates
from evaluation.synthesis.features.signatures import colour_signature
from tests.support.data import real_data
from tests.support.edits import RECIPES, edited

EVERY_EDIT = len(RECIPES) - 1


def load(paths):
    return [Image.open(path).convert("RGB") for path in paths]


@pytest.fixture(scope="module")
def photos():
    return load(sorted(real_data("synthesis/real").iterdir())[::45])


@pytest.fixture(scope="module")
def sketches(photos):
    return [Sketch.of(photo) for photo in photos]


def on_screen(photo):
    """Blurred tissue on a wide grey screen, beside a panel of text and the green position box."""
    screen = Image.new("RGB", (960, 540), (30, 30, 30))
    tissue = photo.resize((400, 400)).crop((140, 60, 340, 300)).filter(ImageFilter.GaussianBlur(2))
    screen.paste(tissue.resize((600, 520)), (350, 10))
    draw = ImageDraw.Draw(screen)
    for line in range(14):
        draw.text((10, 10 + 26 * line), f"ID {line * 7919} Name 12/03/2019 CVP:{line}", font_size=20)
    draw.rectangle((20, 380, 300, 530), fill=(20, 165, 135))
    return screen


def noise(seed):
    return Image.fromarray(np.random.default_rng(seed).integers(0, 256, (256, 256, 3), np.uint8))


def marks(features):
    return Descriptors(np.asarray(features, np.float32), np.zeros((len(features), 4), np.float32))


def scattered(count):
    return np.random.default_rng(0).normal(size=(count, 32))


@pytest.mark.parametrize("number", [0, 1, 2, 3, 4, 5, 15, EVERY_EDIT])
def test_edited_copy_shows_its_source_and_no_other_image(photos, sketches, number):
    source = number % len(photos)
    suspect = Suspect(edited(photos[source], number))
    assert [row for row, sketch in enumerate(sketches) if suspect.shows(sketch)] == [source]


def test_duplicates_found_in_the_development_set_match():
    images = load(sorted(real_data("synthesis/duplicate_pairs").iterdir()))
    pairs = zip(images[::2], images[1::2], strict=True)
    assert [Suspect(first).shows(Sketch.of(second)) for first, second in pairs] == [True] * 6


def test_frames_of_a_collapsed_model_match():
    first, second = load(sorted(real_data("synthesis/collapsed").iterdir())[:2])
    assert Suspect(second).shows(Sketch.of(first))


def test_shared_text_and_boxes_do_not_make_a_copy(photos):
    suspects = [Suspect(on_screen(photo)) for photo in photos[:4]]
    assert not any(first.shows(second.sketch) for first, second in pairwise(suspects))


def test_copy_is_found_beside_text_and_boxes(photos):
    screen = on_screen(photos[1])
    assert Suspect(edited(screen, EVERY_EDIT)).shows(Sketch.of(screen))


@pytest.mark.parametrize(
    ("size", "colour"), [((1, 1), "red"), ((2, 4000), "white"), ((300, 300), "black"), ((4096, 4096), "pink")]
)
def test_blank_image_is_a_copy_of_nothing(sketches, size, colour):
    blank = Image.new("RGB", size, colour)
    suspect = Suspect(blank)
    own = Sketch.from_bytes(suspect.sketch.to_bytes())
    assert not any(suspect.shows(sketch) for sketch in [own, sketches[0]])
    assert np.isfinite(colour_signature(blank)).all()


def test_gradients_and_noise_match_neither_each_other_nor_a_photo(photos):
    ramp = Image.linear_gradient("L")
    images = [ramp, ramp.point(lambda level: 60 + level // 2), Image.radial_gradient("L"), noise(1), noise(2)]
    suspects = [Suspect(image.convert("RGB")) for image in [*images, photos[0]]]
    assert not any(one.shows(other.sketch) for one in suspects for other in suspects if one is not other)


def test_sketch_survives_being_spooled(photos, sketches):
    data = sketches[0].to_bytes()
    assert len(data) < 150_000
    assert Suspect(edited(photos[0], EVERY_EDIT)).shows(Sketch.from_bytes(data))


def test_threads_make_the_same_sketches(photos, sketches):
    with ThreadPoolExecutor(2) as threads:
        again = list(threads.map(Sketch.of, photos[:4]))
    assert [sketch.to_bytes() for sketch in again] == [sketch.to_bytes() for sketch in sketches[:4]]


def test_hues_find_the_source_when_features_cannot_tell(photos):
    def hues(images):
        return Descriptors(
            np.ones((len(images), 8), np.float32), np.stack([colour_signature(image) for image in images])
        )

    copies = [edited(photo, EVERY_EDIT) for photo in photos]
    assert [rows[0] for rows in pick_candidates(hues(copies), hues(photos))] == list(range(len(photos)))


def test_nearest_reference_comes_first_in_a_short_list():
    pool = scattered(ROWS_AT_ONCE + 50)
    found = pick_candidates(marks(pool[::-1] + 0.05), marks(pool))
    assert [rows[0] for rows in found] == list(reversed(range(len(pool))))
    assert all(len(set(rows)) == len(rows) <= 6 for rows in found)


def test_repeats_are_sought_only_among_earlier_images():
    features = scattered(ROWS_AT_ONCE + 50)
    features[-1] = features[3]
    found = pick_candidates(marks(features), None)
    assert found[-1][0] == 3
    assert all(row < image for image, rows in enumerate(found) for row in rows)


@pytest.mark.parametrize(("run", "pool", "expected"), [(2, 0, [[], []]), (0, 2, []), (2, 1, [[0], [0]])])
def test_tiny_sets_give_as_many_candidates_as_they_have(run, pool, expected):
    assert pick_candidates(marks(scattered(run)), marks(scattered(pool))) == expected
