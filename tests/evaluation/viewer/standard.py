"""Shapes by image, as the standard's own objects."""

import io

import highdicom as hd
import numpy as np
from pydicom import FileMetaDataset
from pydicom.sr.codedict import codes
from pydicom.uid import ExplicitVRLittleEndian

from evaluation.viewer.generator.exams import item

_STATE, _REPORT, _KEYS = (f"1.2.840.10008.5.1.4.1.1.{end}" for end in ("11.1", "88.34", "88.59"))


def _file(sop_class, **tags):
    dataset = item(SOPClassUID=sop_class, SOPInstanceUID="1.2.3", SpecificCharacterSet="ISO_IR 192", **tags)
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    dataset.save_as(buffer := io.BytesIO(), enforce_file_format=True)
    return buffer.getvalue()


def _reference(image):
    return item(ReferencedSOPClassUID=image.header.SOPClassUID, ReferencedSOPInstanceUID=image.uid)


def _graphic(shape):
    points = [*shape.points, shape.points[0]] if shape.kind == "polygon" else shape.points
    return {"point": "POINT", "ellipse": "ELLIPSE"}.get(shape.kind, "POLYLINE"), np.array(points, float)


def as_gsps(drawn, window=None):
    """One file for all. `window` is a level and a width."""
    annotations = [
        item(
            ReferencedImageSequence=[_reference(image)],
            GraphicObjectSequence=[
                item(GraphicType=kind, GraphicData=points.ravel().tolist(), GraphicAnnotationUnits="PIXEL")
                for kind, points in (_graphic(shape) for shape in shapes if shape.kind != "arrow")
            ],
            TextObjectSequence=[
                item(
                    UnformattedTextValue=shape.text,
                    AnchorPoint=[float(each) for each in shape.points[0]],
                    AnchorPointAnnotationUnits="PIXEL",
                )
                for shape in shapes
                if shape.kind == "arrow"
            ],
        )
        for image, shapes in drawn.items()
    ]
    series = [item(ReferencedImageSequence=[_reference(image) for image in drawn])]
    voi = [item(WindowCenter=window[0], WindowWidth=window[1])] if window else []
    tags = {"GraphicAnnotationSequence": annotations, "SoftcopyVOILUTSequence": voi}
    return {"state.dcm": _file(_STATE, ReferencedSeriesSequence=series, **tags)}


def as_sr(drawn, *, in_millimetres=False):
    groups = []
    for image, shapes in drawn.items():
        for shape in shapes:
            kind, points = ("POINT", np.array(shape.points[:1])) if shape.kind == "arrow" else _graphic(shape)
            if in_millimetres:
                kind = "POLYGON" if shape.kind == "polygon" else kind
                space = image.header.FrameOfReferenceUID
                region = hd.sr.Scoord3DContentItem(
                    codes.DCM.ImageRegion,
                    kind,
                    image.to_patient(*points.T),
                    space,
                    relationship_type="CONTAINS",
                )
            else:
                source = hd.sr.SourceImageForRegion(image.header.SOPClassUID, image.uid)
                region = hd.sr.ImageRegion(kind, points, source)
            tool = "ArrowAnnotate" if shape.kind == "arrow" else "Length"  # As OHIF names them.
            said = {codes.DCM.TrackingIdentifier: f"Cornerstone3DTools@^0.1.0:{tool}"}
            said |= {codes.DCM.Finding: shape.text} if shape.text else {}
            group = hd.sr.ContainerContentItem(codes.DCM.MeasurementGroup, relationship_type="CONTAINS")
            texts = [hd.sr.TextContentItem(name, words, "CONTAINS") for name, words in said.items()]
            group.ContentSequence = [*texts, region]
            groups.append(group)
    return {"report.dcm": _file(_REPORT, ContentSequence=groups)}


def as_key_objects(images):
    content = [item(ValueType="IMAGE", ReferencedSOPSequence=[_reference(image)]) for image in images]
    return {"keys.dcm": _file(_KEYS, ContentSequence=content)} if images else {}
