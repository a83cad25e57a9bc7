"""The edits with which someone might disguise a real image."""

import io
import random
from itertools import combinations

from PIL import Image, ImageEnhance, ImageOps


def crop(image, chance):
    """Cut away 10% to 30% of the width and of the height, unevenly between opposite edges."""
    width, height = (side * chance.uniform(0.7, 0.9) for side in image.size)
    left, top = chance.uniform(0, image.width - width), chance.uniform(0, image.height - height)
    return image.crop((left, top, left + width, top + height))


def resize(image, chance):
    side = chance.choice([256, 256, 384, 512, 1024])
    scale = side / max(image.size)
    in_proportion = tuple(max(1, round(length * scale)) for length in image.size)
    method = chance.choice([Image.Resampling.BILINEAR, Image.Resampling.BICUBIC, Image.Resampling.LANCZOS])
    return image.resize(chance.choice([(side, side), in_proportion]), method)


def mirror(image, chance):
    return ImageOps.mirror(image)


def relight(image, chance):
    return ImageEnhance.Brightness(image).enhance(chance.choice([0.8, 1.2]))


def recompress(image, chance):
    saved = io.BytesIO()
    image.save(saved, "JPEG", quality=chance.randint(40, 90))
    return Image.open(saved).convert("RGB")


EDITS = (crop, resize, mirror, relight, recompress)
RECIPES = [recipe for count in range(1, len(EDITS) + 1) for recipe in combinations(EDITS, count)]


def edited(image, number):
    """Return a disguised copy of an image.

    Numbers 0 to 4 make one edit each, and 5 to 30 every combination.
    """
    chance = random.Random(number)
    image = image.convert("RGB")
    for edit in RECIPES[number % len(RECIPES)]:
        image = edit(image, chance)
    return image
