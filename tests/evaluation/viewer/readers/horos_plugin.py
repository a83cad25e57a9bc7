"""Shapes as the Export ROIs plugin of Horos lists them, after its source. It shares no code with ours."""

import math
import plistlib

HEADER = (
    "ImageNo,RoiNo,RoiMean,RoiMin,RoiMax,RoiTotal,RoiDev,RoiName,RoiCenterX,RoiCenterY,RoiCenterZ,"
    "Length,Area,RoiType,NumOfPoints,mmX,mmY,mmZ,pxX,pxY,..."
)
TYPES = {"line": 5, "ellipse": 9, "polyline": 10, "polygon": 11, "arrow": 14, "point": 19}


def rim(x, y, across, down):
    turns = (2 * math.pi * step / 200 for step in range(200))
    return [(x + across * math.cos(turn), y + down * math.sin(turn)) for turn in turns]


def pixels(shape):
    if shape.kind != "ellipse":
        return shape.points
    xs, ys = zip(*shape.points, strict=True)
    return rim(sum(xs) / 4, sum(ys) / 4, (max(xs) - min(xs)) / 2, (max(ys) - min(ys)) / 2)


def millimetres(image, points):
    header = image.header
    cosines, (down, across) = header.ImageOrientationPatient, header.PixelSpacing
    axes = list(zip(header.ImagePositionPatient, cosines[:3], cosines[3:], strict=True))
    return [[at + (x - 0.5) * across * a + (y - 0.5) * down * b for at, a, b in axes] for x, y in points]


def printed(values, between=", "):
    return between.join(f"{value:f}" for value in values)


def listed(image, shapes):
    """Each shape with its number, its centre, and its points in millimetres and in pixels."""
    for number, shape in enumerate(shapes):
        mm = millimetres(image, points := pixels(shape))
        yield number, shape, [sum(axis) / len(mm) for axis in zip(*mm, strict=True)], mm, points


def plugin_document(stack, drawn):
    """Its statistics are all 0, since no reader may trust them."""
    images = []
    for index, image in enumerate(stack):
        rois = [
            dict.fromkeys(("Mean", "Min", "Max", "Total", "Dev", "Length", "Area"), 0.0)
            | {
                "IndexInImage": number,
                "Name": shape.text,
                "Type": TYPES[shape.kind],
                "Center": f"({printed(centre)})",
                "NumberOfPoints": len(points),
                "Point_mm": [f"({printed(each)})" for each in mm],
                "Point_px": [f"({printed(each)})" for each in points],
            }
            for number, shape, centre, mm, points in listed(image, drawn.get(image, ()))
        ]
        images += [{"ImageIndex": index, "NumberOfROIs": len(rois), "ROIs": rois}] if rois else []
    return {"Images": images}


def plugin_xml(stack, drawn):
    return plistlib.dumps(plugin_document(stack, drawn))


def plugin_csv(stack, drawn):
    rows = [HEADER]
    for index, image in enumerate(stack):
        for number, shape, centre, mm, points in listed(image, drawn.get(image, ())):
            values = [value for a, b in zip(mm, points, strict=True) for value in (*a, *b)]
            rows.append(
                f'{index},{number},{printed([0] * 5, ",")},"{shape.text}",{printed([*centre, 0, 0], ",")},'
                f"{TYPES[shape.kind]},{len(points)},{printed(values, ',')}"
            )
    return "".join(f"{row}\n" for row in rows).encode()
