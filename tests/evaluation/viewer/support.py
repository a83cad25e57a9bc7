"""Score a generated task without writing its study to disk."""

import io
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import pydicom

from evaluation.intake import open_bundle
from evaluation.viewer.generator import exams, generate
from evaluation.viewer.generator.generated_task import as_json
from evaluation.viewer.imaging import overlays
from evaluation.viewer.scoring.verdict import best_verdict
from evaluation.viewer.submission.task_output import TaskOutput
from evaluation.viewer.tasks.catalog import CATALOG
from tests.evaluation.viewer.standard import as_gsps
from tests.support.files import write, write_folder
from tests.support.servers import program
from tests.support.tiers import needs


@cache
def generate_task(task, seed=0):
    needs("a generated study")
    return generate.make(task, seed)


def mark(task, answer=None, files=None, *, seed=0, ground_truth=None, drawn=None, study=None, renders=False):
    """The parts by name, and the task output.

    `answer` is bytes or a JSON value, and `files` are the other files. `drawn` has shapes by image, which
    are saved as GSPS, with any image that the study lacks. Views are rendered for a `study` that is given.
    """
    renders = renders or study is not None
    module, study = CATALOG[task].load(), study or generate_task(task, seed).study
    files = dict(files or {}) | (as_gsps(drawn) | planes_of(drawn, study) if drawn else {})
    with tempfile.TemporaryDirectory() as folder:
        data = answer if isinstance(answer, bytes) else as_json(answer)
        write_folder(Path(folder), {"answer": data} | files)
        with open_bundle(Path(folder)) as bundle:
            given = (
                module.blank if answer is None or not module.answer_file else module.read(bundle, "answer")
            )
            parts, output = best_verdict(
                module,
                TaskOutput(
                    bundle, [each.name for each in bundle.entries if each.name != "answer"], given, study
                ),
                ground_truth or generate_task(task, seed).ground_truth,
            )
            for view in output.views if renders else ():
                overlays.render(view, with_ground_truth=True, side=64)
    assert round(sum(part.weight for part in parts), 9) == 100
    return {part.name: part for part in parts}, output


def planes_of(drawn, study):
    planes = (image for image in drawn if image.uid not in study.by_uid)
    return {image.name: exams.as_file(image.header, image.load()) for image in planes}


def percent(*arguments, **options):
    parts, _ = mark(*arguments, **options)
    return round(sum(part.weight * part.credit for part in parts.values()), 6)


def packed(image):
    """As a participant gets it, read by pydicom alone."""
    return pydicom.dcmread(io.BytesIO(exams.as_file(image.header, image.load())))


def dicom_errors(image):
    with tempfile.TemporaryDirectory() as folder:
        path = write(Path(folder, "a.dcm"), exams.as_file(image.header, image.load()))
        said = subprocess.run([program("dciodvfy"), path], capture_output=True, text=True).stderr
    return [line for line in said.splitlines() if line.startswith(("Error", "Abort"))]


def circles_by_highdicom(image, circles):
    """A presentation state and a measurement report, each with these (centre, radius)."""
    import highdicom as hd
    from pydicom.sr.coding import Code

    source, rims = packed(image), [np.array([[x, y], [x + radius, y]]) for (x, y), radius in circles]
    usual = {
        "series_instance_uid": "1.2",
        "series_number": 9,
        "sop_instance_uid": "1.3",
        "instance_number": 1,
    }
    layer = hd.pr.GraphicLayer("LAYER", 1)
    state = hd.pr.GrayscaleSoftcopyPresentationState(
        referenced_images=[source],
        **usual,
        **dict.fromkeys(
            (
                "manufacturer",
                "manufacturer_model_name",
                "software_versions",
                "device_serial_number",
                "content_label",
            ),
            "TESTS",
        ),
        graphic_layers=[layer],
        graphic_annotations=[
            hd.pr.GraphicAnnotation(
                [source], layer, graphic_objects=[hd.pr.GraphicObject("CIRCLE", rim, "PIXEL") for rim in rims]
            )
        ],
    )
    groups = [
        hd.sr.PlanarROIMeasurementsAndQualitativeEvaluations(
            hd.sr.TrackingIdentifier(f"1.4.{number}", f"Circle {number}"),
            hd.sr.ImageRegion("CIRCLE", rim, hd.sr.SourceImageForRegion.from_source_image(source)),
        )
        for number, rim in enumerate(rims)
    ]
    content = hd.sr.MeasurementReport(hd.sr.ObservationContext(), Code("25045-6", "LN", "CT"), groups)
    files = {"state": state, "report": hd.sr.ComprehensiveSR([source], content, **usual)}
    for name, dataset in files.items():
        dataset.save_as(buffer := io.BytesIO())
        files[name] = buffer.getvalue()
    return files
