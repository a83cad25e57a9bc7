import numpy as np
from scipy.ndimage import gaussian_filter

from challenge.demo.endoscopy import Polyp, Scene, draw, labels

SCENE = Scene(
    polyps=(Polyp("upper-left", "paris ip", "5-10mm"), Polyp("center", "paris ip", ">20mm")),
    instrument="metal clip",
    landmark="cecum",
)


def test_same_arguments_draw_the_same_pixels():
    first, second = (draw(SCENE, 7, centre=1, flaw=0.5) for _ in range(2))
    assert (first.mode, first.size) == ("RGB", (256, 256))
    assert first.tobytes() == second.tobytes()


def test_two_seeds_share_no_fine_texture():
    insides = [np.asarray(draw(SCENE, seed).convert("L"), float)[48:-48, 48:-48] for seed in (1, 2)]
    textures = [(inside - gaussian_filter(inside, 2)).ravel() for inside in insides]
    assert abs(np.corrcoef(textures)[0, 1]) < 0.2


def test_labels_use_the_wording_of_the_data_set():
    assert sorted(labels(SCENE)) == [
        "Generate a polyp of type paris ip.",
        "Generate an image containing a metal clip.",
        "Generate an image containing a polyp.",
        "Generate an image containing the cecum.",
        "Generate an image from a colonoscopy procedure.",
        "Generate an image with 2 findings.",
        "Generate an image with 2 polyps.",
        "Generate an image with a polyp of size 5-10mm.",
        "Generate an image with a polyp of size >20mm.",
        "Generate an image with an abnormality located in the center.",
        "Generate an image with an abnormality located in the upper-left.",
    ]
