"""Small pictures, as cameras and drawing programs save them."""

import io

from PIL import ExifTags, Image

RED, BLUE = (255, 0, 0), (0, 0, 255)


def svg(text="", inside=""):
    return (
        '<svg xmlns="http://www.w3.org/2000/svg" width="40" height="20">'
        f'<rect width="40" height="20" style="fill:#00f"/><desc>{text}</desc>{inside}</svg>'
    ).encode()


def encoded(image, format_name="PNG", **options):
    stream = io.BytesIO()
    image.save(stream, format_name, **options)
    return stream.getvalue()


def png(colour=RED, size=(40, 20)):
    return encoded(Image.new("RGB", size, colour))


def phone_photo(format_name="JPEG", size=(64, 32)):
    """Stored with its left half red. Its tag says to turn it clockwise, which puts the red half on top."""
    image = Image.new("RGB", size, BLUE)
    image.paste(RED, (0, 0, size[0] // 2, size[1]))
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    exif[ExifTags.Base.Artist] = "SECRET-OWNER"
    exif[ExifTags.Base.GPSInfo] = {ExifTags.GPS.GPSLatitude: (52.0, 31.0, 12.0)}
    return encoded(image, format_name, exif=exif)


def opened(content):
    return Image.open(io.BytesIO(content))
