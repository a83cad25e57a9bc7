"""Draw the banners of the demo's challenges, from the same kinds of generated images that they are about."""

import io
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFilter

from challenge.demo import endoscopy
from challenge.demo.phantoms import Phantom

_SIZE = (1600, 480)
_BACKGROUND = (8, 18, 22)
_ORGAN_COLOURS = np.array(
    [(102, 199, 204), (229, 138, 58), (189, 155, 240), (232, 189, 102), (120, 200, 130)]
)


def segmentation() -> bytes:
    """Draw slices of a phantom with its organs in colour."""
    phantom = Phantom(1)
    scan, labels = phantom.scan(), phantom.labels()
    return _side_by_side([_slice(scan[:, :, z], labels[:, :, z]) for z in (38, 45, 49)])


def viewer() -> bytes:
    """Draw slices of a phantom, each with a caliper as in a DICOM viewer."""
    scan = Phantom(2).scan()
    calipers = {52: [(66, 185), (310, 122)], 38: [(118, 270), (194, 270)], 47: [(316, 130), (390, 82)]}
    pictures = []
    for z, ends in calipers.items():
        pictures.append(picture := _slice(scan[:, :, z], np.zeros(scan.shape[:2], np.uint8)))
        pen = ImageDraw.Draw(picture)
        pen.line(ends, "#ffd24a", 3)
        for x, y in ends:
            pen.regular_polygon((x, y, 9), 4, fill="#ffd24a")
    return _side_by_side(pictures)


def synthesis() -> bytes:
    """Draw endoscopy images."""
    polyp = endoscopy.Polyp("center", "paris is", "11-20mm")
    scenes = [
        endoscopy.Scene("stomach", landmark="pylorus"),
        endoscopy.Scene(polyps=(polyp,)),
        endoscopy.Scene(instrument="biopsy forceps"),
        endoscopy.Scene("esophagus", landmark="z-line"),
    ]
    drawn = (endoscopy.draw(scene, seed) for seed, scene in enumerate(scenes))
    return _side_by_side([picture.resize((380, 380), Image.Resampling.LANCZOS) for picture in drawn])


def screening() -> bytes:
    """Draw pictures that resemble photographs of the back of the eye."""
    return _side_by_side([_fundus(seed) for seed in range(4)])


def _slice(scan: NDArray[np.int16], labels: NDArray[np.uint8]) -> Image.Image:
    """Draw an axial slice in a soft-tissue window, with the patient's right on the left."""
    grey = np.interp(scan, (-160, 240), (0, 1))[..., None]
    tissue = _BACKGROUND + grey * (255 - np.array(_BACKGROUND))
    colours = _ORGAN_COLOURS[labels % len(_ORGAN_COLOURS)]
    rgb = np.where(labels[..., None] > 0, 0.3 * tissue + 0.7 * colours, tissue)
    picture = Image.fromarray(rgb.transpose(1, 0, 2)[::-1, ::-1].astype(np.uint8))
    return picture.resize((500, 368), Image.Resampling.BICUBIC)


def _fundus(seed: int) -> Image.Image:
    rng, side = np.random.default_rng(seed), 720  # It is drawn at twice its size, to smooth the lines.
    y, x = np.mgrid[-1 : 1 : side * 1j, -1 : 1 : side * 1j]
    disc_x = 0.45 * (-1) ** seed
    light = (1 - 0.55 * (x**2 + y**2)) * (1 - 0.35 * np.exp(-((x + disc_x / 3) ** 2 + y**2) / 0.04))
    optic_disc = np.exp(-((((x - disc_x) ** 2 + y**2) / 0.018) ** 2))
    rgb = light[..., None] * (215, 92, 40) * rng.uniform(0.85, 1.1) + optic_disc[..., None] * (70, 130, 90)
    picture = Image.fromarray(rgb.clip(0, 255).astype(np.uint8))
    pen = ImageDraw.Draw(picture, "RGBA")
    for start in np.linspace(0, 2 * np.pi, 14, endpoint=False):
        # Vessels leave the optic disc in all directions, and bend toward the middle of the picture.
        bend = np.sign(disc_x * np.sin(start)) * 0.025
        steps = 14 * np.exp(1j * (start + np.cumsum(rng.normal(bend, 0.13, 50))))
        path = complex(side * (1 + disc_x) / 2, side / 2) + np.cumsum(steps)
        for at in range(len(path) - 1):
            pen.line(
                [(point.real, point.imag) for point in path[at : at + 2]], (110, 20, 14, 150), 8 - at // 8
            )
    inside = Image.fromarray(x**2 + y**2 < 0.98)
    framed = Image.composite(picture, Image.new("RGB", picture.size, _BACKGROUND), inside)
    return framed.filter(ImageFilter.GaussianBlur(1.5)).reduce(2)


def _side_by_side(pictures: Sequence[Image.Image]) -> bytes:
    banner = Image.new("RGB", _SIZE, _BACKGROUND)
    slot = _SIZE[0] // len(pictures)
    for at, picture in enumerate(pictures):
        banner.paste(picture, (at * slot + (slot - picture.width) // 2, (_SIZE[1] - picture.height) // 2))
    buffer = io.BytesIO()
    banner.save(buffer, "JPEG", quality=88)
    return buffer.getvalue()
