"""Write label maps with the libraries that people use, and read uploads of them back into arrays."""

import io
import tempfile
from dataclasses import dataclass
from pathlib import Path

import nrrd
import numpy as np
import SimpleITK
from PIL import Image

from evaluation.common.grids import Grid
from evaluation.contract import Manifest
from evaluation.intake import open_bundle
from evaluation.segmentation.files import filenames
from evaluation.segmentation.files.matching import match_submission
from evaluation.segmentation.files.reading import CaseReader, describe_cases, labels_in
from evaluation.segmentation.files.settings import FileSettings
from evaluation.segmentation.visualization.slices import Slicer
from evaluation.segmentation.volumes.labelmap import Workspace
from tests.support.files import read_folder

RAS_TO_LPS = np.diag([-1.0, -1, 1, 1])


def itk_image(voxels, affine):
    """Build a SimpleITK image from a 2D or 3D array whose axis 0 is x, and a 4×4 RAS affine."""
    rank, lps = voxels.ndim, RAS_TO_LPS @ affine
    spacing = np.linalg.norm(lps[:rank, :rank], axis=0)
    image = SimpleITK.GetImageFromArray(voxels.T)
    image.SetSpacing(spacing.tolist())
    image.SetDirection((lps[:rank, :rank] / spacing).ravel().tolist())
    image.SetOrigin(lps[:rank, 3].tolist())
    return image


def by_itk(name, image, *, compress=True):
    """Return the files, by name, that SimpleITK writes for an image."""
    with tempfile.TemporaryDirectory() as folder:
        SimpleITK.WriteImage(image, Path(folder, name), useCompression=compress)
        return read_folder(Path(folder))


def by_pynrrd(name, voxels, header):
    """Return the files, by name, that pynrrd writes for an array whose axis 0 is x."""
    with tempfile.TemporaryDirectory() as folder:
        nrrd.write(str(Path(folder, name)), voxels, dict(header))
        return read_folder(Path(folder))


def picture(pixels, mode=None, *, palette=None, format="PNG", **options):
    """Return the bytes that Pillow writes for an array of rows."""
    image = Image.fromarray(pixels)
    if palette is not None:
        image.putpalette(np.ravel(palette).tolist())
    out = io.BytesIO()
    (image.convert(mode) if mode else image).save(out, format, **options)
    return out.getvalue()


def dense(label_map, shape):
    """Turn a sparse label map into an array whose axis 0 is x."""
    slicer = Slicer(label_map, shape)
    return np.stack([slicer.slice_at(2, z) for z in range(shape[2])], axis=2)


@dataclass
class Reading:
    """What scoring reads from a submission and its ground truth."""

    manifest: Manifest
    labels: set
    truth: dict
    sent: dict
    truth_warnings: list
    problems: list

    @property
    def codes(self):
        return [problem.code for problem in self.problems]


def read(sent, truth, *, labels=None, ignore_label=None, allow_missing=False, **values):
    """Read the folders of a submission and of its ground truth through the steps that scoring takes."""
    settings = FileSettings(**values)
    with open_bundle(truth) as truth_files, open_bundle(sent) as submission:
        files = filenames.ground_truth_files(truth_files, settings)
        cases, warnings = describe_cases(truth_files, filenames.without_excluded(files, settings), settings)
        labels = labels or labels_in(truth_files, files, settings, 1)
        matched, problems = match_submission(submission, cases, settings, allow_missing=allow_missing)
        warnings += filenames.layout_warnings(truth_files, files)
        reading = Reading(Manifest(cases=cases), set(labels), {}, {}, warnings, problems)
        assert filenames.files_of_cases(truth_files, reading.manifest, settings) == files
        reader = CaseReader(labels, ignore_label, settings, Workspace())
        for case in cases:
            shape = Grid.of(case).shape
            reading.truth[case.id] = dense(reader.read_truth(truth_files, files[case.id], case), shape)
            prediction, file_problems = reader.read_prediction(submission, matched.get(case.id, []), case)
            problems += file_problems
            if prediction is not None:
                reading.sent[case.id] = dense(prediction, shape)
    return reading
