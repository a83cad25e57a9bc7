"""Read a PNG or JPEG file as a mask's or an image's exact values, or its brightness."""

import io

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageChops

from evaluation.intake.bundle import Bundle
from evaluation.intake.errors import IntakeError, cut_off
from evaluation.intake.imaging import jpeg
from evaluation.intake.imaging.images import MAX_BYTES, PNG_DEPTH_AT, report_image_errors
from evaluation.intake.imaging.png import has_every_row
from evaluation.intake.imaging.volumes import MAX_PIXELS, Header, checked_shape
from evaluation.intake.text import read_whole

Pixels = NDArray[np.uint8] | NDArray[np.uint16]

_MAGIC = (b"\x89PNG", b"\xff\xd8")
_JPEG_COLOUR_NOISE = 32  # JPEG's compression moves the channels of a grey pixel apart.
_DARKEST_VISIBLE_GREY = 32
_SAVE_AS_GREY = "Save it as a grey PNG with one channel."


class FlatImage:
    """A PNG or JPEG file whose size has been read. Its x axis is the column, and its y axis the row.

    The pixels are taken in the order of the file. An EXIF orientation is ignored.
    """

    def __init__(self, bundle: Bundle, name: str) -> None:
        self.name, self._data = name, read_whole(bundle, name, MAX_BYTES, "an image")
        if self._data and not self._data.startswith(_MAGIC):
            message = f"{name} is not a PNG or JPEG image, whatever its name says. Save it as a PNG."
            raise IntakeError("not-an-image", message, name)
        with report_image_errors(self._data, name):
            try:
                image = self._open()
            except Image.DecompressionBombError:
                message = f"{name} declares more than {MAX_PIXELS:,} pixels. Save it at the size of its case."
                raise IntakeError("too-large", message, name) from None
        self.is_jpeg = image.format != "PNG"
        self.may_have_colour = image.mode not in ("1", "L", "LA") and not image.mode.startswith("I")
        self.is_one_bit = image.mode == "1"
        dtype = np.uint16 if image.mode.startswith("I") else np.uint8
        self.header = Header(shape=checked_shape(image.size, name), dtype=np.dtype(dtype), is_2d=True)

    def brightness(self) -> Pixels:
        """Decode a scan or photograph into grey values, by row and column."""
        with report_image_errors(self._data, self.name):
            image = self._decode()
            return np.asarray(image if image.mode.startswith("I") else image.convert("L"), self.header.dtype)

    def channels(self) -> Pixels:
        """Decode an image into its exact values, by channel, row and column.

        An image that looks grey has one channel, however it is stored, and any other has red, green and blue.
        Raise IntakeError if some of its content would be lost.
        """
        with report_image_errors(self._data, self.name):
            image = self._decode()
            if image.mode.startswith("I"):
                return np.asarray(image, np.uint16)[np.newaxis]
            if not self.is_jpeg and self._data[PNG_DEPTH_AT] == 16:  # Pillow keeps only the high bytes.
                message = (
                    f"{self.name} has several channels of 16 bits, which is not supported. Save it as a "
                    "16-bit grey PNG without transparency, or as an 8-bit colour PNG."
                )
                raise IntakeError("pixels", message, self.name)
            if image.has_transparency_data and np.asarray(image.convert("RGBA").getchannel("A")).min() < 255:
                message = f"{self.name} has transparent pixels. Save it without transparency."
                raise IntakeError("pixels", message, self.name)
            if not self.may_have_colour:
                return np.asarray(image.convert("L"), np.uint8)[np.newaxis]
            colours = np.asarray(image.convert("RGB"), np.uint8).transpose(2, 0, 1)
            return colours[:1] if (colours[1:] == colours[0]).all() else colours

    def mask_values(self, *, palette_as_grey: bool) -> Pixels:
        """Decode a mask into its values, by row and column. Raise IntakeError if they are ambiguous.

        A 1-bit image gives 0 and 255. A palette image gives its indexes, unless `palette_as_grey` is set.
        """
        with report_image_errors(self._data, self.name):
            image = self._decode()
            if image.mode == "P" and not palette_as_grey:
                self._check_palette(image)
            elif image.mode == "1":
                image = image.convert("L")
            elif image.mode != "L" and not image.mode.startswith("I"):
                image = self._one_channel(image)
            return np.asarray(image, self.header.dtype)

    def _open(self) -> Image.Image:
        return Image.open(io.BytesIO(self._data), formats=("PNG", "JPEG"))

    def _decode(self) -> Image.Image:
        image = self._open()
        if not self.is_jpeg:
            self._open().verify()
            # Pillow would allocate the declared size, and silently leave missing rows black.
            if not has_every_row(self._data):
                raise cut_off(self.name)
            if getattr(image, "is_animated", False):
                raise self._ambiguous("is an animation of several images")
        image.load()
        if self.is_jpeg and not jpeg.is_complete(self._data):
            raise cut_off(self.name)
        return image

    def _one_channel(self, image: Image.Image) -> Image.Image:
        """Reduce an image that has several channels, but is really grey, to one channel."""
        if not self.is_jpeg and self._data[PNG_DEPTH_AT] == 16:  # Pillow keeps only the high byte of these.
            raise self._ambiguous("has several channels of 16 bits")
        if image.mode not in ("LA", "RGB", "RGBA"):
            image = image.convert("RGB")
        grey = image.getchannel(0)
        for channel in {"G", "B"}.intersection(image.getbands()):
            spread = np.asarray(ImageChops.difference(grey, image.getchannel(channel))).max()
            if spread > (_JPEG_COLOUR_NOISE if self.is_jpeg else 0):
                raise self._ambiguous("is in colour, and colours are not labels")
        if "A" in image.getbands():
            alpha, values = np.asarray(image.getchannel("A")), np.asarray(grey)
            if alpha.min() < alpha.max() and (not values.any() or values[alpha == 0].any()):
                raise self._ambiguous("draws its mask with transparency")
        return image.convert("L") if self.is_jpeg else grey

    def _check_palette(self, image: Image.Image) -> None:
        """Refuse a palette of greys that contradicts its indexes, as PNG optimizers make from a grey mask."""
        colours = np.array(image.getpalette() or [], int).reshape(-1, 3)
        used = np.flatnonzero(image.histogram()[: len(colours)])
        if (colours != colours[:, :1]).any() or len(used) == 0:
            return
        greys = colours[used, 0]
        is_in_order = (np.diff(greys) > 0).all() and (used[0] == 0) == (greys[0] == 0)
        # Nobody chooses nearly black greys to show labels, so those are the labels themselves.
        if not is_in_order or (greys.max() < _DARKEST_VISIBLE_GREY and (greys != used).any()):
            raise self._ambiguous("has a palette whose grey values and indexes would give different labels")

    def _ambiguous(self, fault: str) -> IntakeError:
        return IntakeError("pixels", f"{self.name} {fault}. {_SAVE_AS_GREY}", self.name)
