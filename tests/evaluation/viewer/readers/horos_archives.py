"""ROIs laid out by hand after Horos's source and a real OsiriX file, and the files that hold them."""

import plistlib
from plistlib import UID

from pydicom.uid import BasicTextSRStorage

from evaluation.viewer.generator.exports.horos_files import archived_roi
from evaluation.viewer.generator.exports.typedstreams import Archived, archive
from tests.evaluation.viewer.readers.test_readers import images, item, saved

NO_RECT = "{{0, 0}, {0, 0}}"


def roi(code, *points, rect=NO_RECT, brush=(), version=11, more=()):
    start = [[Archived("MyPoint", 0, [point]) for point in points], rect, float(code), *[0.0] * 7]
    rest = [[], 0.0, 0.0, 0, False, 0.0, *[None] * 5, False, False, None, *[False] * 7]
    return Archived("ROI", version, [*start, "spot", "", 0.5, "{-3, 4}", 0.5, *brush, *rest, *more])


def brush(width, height, left, top, data):
    return roi(20, brush=[width, 0, height, 0, left, top, left + width - 1, top + height - 1, data])


def named_roi(code, *points, rect=NO_RECT, **more):
    points = [Archived("MyPoint", 0, [point]) for point in points]
    usual = {"points": points, "rect": rect, "type": float(code), "name": "spot", "imageOrigin": "{-3, 4}"}
    return Archived("ROI", 0, usual | {"roiRotation": 0.0, "layerColor": None} | more)


def keyed_plist(root, refer=UID):
    objects = ["$null"]

    def stored(value):
        objects.append(value)
        return refer(len(objects) - 1)

    def kind(*names):
        return {"$class": stored({"$classname": names[0], "$classes": [*names, "NSObject"]})}

    def add(value):
        if isinstance(value, Archived):
            fields = value.fields
            named = fields if isinstance(fields, dict) else {f"${at}": f for at, f in enumerate(fields)}
            return stored({key: add(each) for key, each in named.items()} | kind(value.name))
        if isinstance(value, list):
            return stored({"NS.objects": [add(each) for each in value]} | kind("NSMutableArray", "NSArray"))
        return refer(0) if value is None else stored(value) if isinstance(value, str | bytes) else value

    return {"$archiver": "NSKeyedArchiver", "$top": {"root": add(root)}, "$objects": objects}


def binary(plist):
    return plistlib.dumps(plist, fmt=plistlib.FMT_BINARY)


def keyed(root):
    return binary(keyed_plist(root))


def keyed_xml(root):
    return plistlib.dumps(keyed_plist(root, lambda number: {"CF$UID": number}))


def report(data, series=5002, **reference):
    content = [item(ValueType="IMAGE", ReferencedSOPSequence=images("1.1", **reference))]
    more = {"EncapsulatedDocument": data} if data else {}
    return saved(BasicTextSRStorage, SeriesNumber=series, ContentSequence=content, **more)


def rois_series(stack, drawn):
    """What Save All ROIs of this Series writes, when the viewer lists the images in this order."""
    return archive([[[archived_roi(image, shape) for shape in drawn.get(image, ())] for image in stack]])
