"""An organizer's own DICOM and ground truth, in place of a generated task's."""

import io
import json
import random

import imagecodecs
import numpy as np
import pydicom
import pytest
from pydicom import uid
from pydicom.data import get_testdata_file
from pydicom.encaps import encapsulate

from evaluation.contract import BadTruth
from evaluation.intake import IntakeError, open_bundle
from evaluation.intake.imaging.dicom import decode_pixels
from evaluation.viewer.ground_truth.validation import find_ground_truth_problems
from evaluation.viewer.imaging.masks import Mask
from evaluation.viewer.imaging.study import read_images
from tests.evaluation.viewer.support import generate_task
from tests.support import scoring
from tests.support.data import real_data
from tests.support.files import write_folder

LANDMARKS = ("aortic_arch_top", "carina", "left_renal_hilum", "aortic_bifurcation", "femoral_heads")


def sample(name):
    """From those that pydicom installs."""
    return pydicom.dcmread(get_testdata_file(name, download=False))


def saved(dataset):
    dataset.save_as(buffer := io.BytesIO())
    return buffer.getvalue()


def compressed(dataset, syntax):
    if syntax == uid.JPEGLosslessSV1:
        frame = imagecodecs.jpeg8_encode(dataset.pixel_array.view(np.uint16), lossless=True, bitspersample=16)
    elif syntax == uid.JPEG2000Lossless:
        frame = imagecodecs.jpeg2k_encode(dataset.pixel_array, reversible=True, codecformat="J2K")
    else:
        dataset.compress(syntax, generate_instance_uid=False)
        return dataset
    dataset.add_new("PixelData", "OB", encapsulate([frame]))
    dataset.file_meta.TransferSyntaxUID = syntax
    return dataset


def ct(number, syntax=None, **tags):
    """A real scanner's header, as slice `number` from the foot up, with 60 HU left of 40 HU."""
    dataset = sample("CT_small.dcm")
    dataset.PixelData = np.tile(np.repeat(np.int16([60 + 1024, 40 + 1024]), 64), (128, 1)).tobytes()
    usual = {"InstanceNumber": number, "SOPInstanceUID": f"1.2.{number}", "PixelSpacing": [1, 1]}
    dataset.update(usual | {"ImagePositionPatient": [0, 0, 5 * number]} | tags)
    return saved(compressed(dataset, syntax) if syntax else dataset)


def mask(left, right, *, at=(0, 0, 5)):
    voxels = np.zeros((3, 128, 128), bool)
    voxels[:, :, left:right] = True
    affine = np.diag([1.0, 1, 5, 1])
    affine[:3, 3] = at
    return Mask(voxels, affine).as_file()


def attenuation(syntax=None):
    ground_truth = json.dumps({"series": 1, "liver_hu": 60, "spleen_hu": 40})
    masks = {"liver.nii.gz": mask(0, 64), "spleen.nii.gz": mask(64, 128), "vessels.nii.gz": mask(0, 1)}
    return {f"dicom/SE1/IM{n}": ct(n, syntax) for n in (1, 2, 3)} | masks | {"gold.json": ground_truth}


def truth_of(tmp_path, task, files):
    files = {name: data.encode() if isinstance(data, str) else data for name, data in files.items() if data}
    return write_folder(tmp_path / "truth", {f"{task}/{name}": data for name, data in files.items()})


@pytest.mark.parametrize(
    "syntax", [None, uid.RLELossless, uid.JPEGLSLossless, uid.JPEGLosslessSV1, uid.JPEG2000Lossless]
)
def test_a_real_study_is_scored_however_it_is_compressed(tmp_path, syntax):
    liver, spleen = ({"slice": 2, "centre": [x, 50], "radius": 5.6} for x in (30, 90))
    answer = {"liver": liver | {"mean_hu": 55}, "spleen": spleen | {"mean_hu": 45.1}, "difference_hu": 10}
    run = write_folder(tmp_path / "run", {"T03/output/hu.json": json.dumps(answer).encode()})
    result = scoring.score(run, truth_of(tmp_path, "T03", attenuation(syntax)), kind="viewer")
    assert result.metrics["score"] == (15 + 15 + 20) / 100


@pytest.mark.parametrize(
    ("name", "twin"),
    [
        ("MR_small_jpeg_ls_lossless.dcm", "MR_small.dcm"),
        ("MR_small_jp2klossless.dcm", "MR_small.dcm"),
        ("MR_small_bigendian.dcm", "MR_small.dcm"),
        ("SC_rgb_jpeg_gdcm.dcm", "SC_rgb_rle.dcm"),
    ],
)
def test_files_that_other_programs_compressed_equal_their_twins(name, twin):
    assert np.array_equal(decode_pixels(sample(name), name), sample(twin).pixel_array)


@pytest.mark.parametrize("syntax", [uid.JPEGLSLossless, uid.JPEGLosslessSV1])
def test_negative_values_survive_and_damage_is_refused(syntax):
    dataset = sample("CT_small.dcm")
    dataset.PixelData = (pixels := dataset.pixel_array - np.int16(1024)).tobytes()
    data = saved(compressed(dataset, syntax))
    assert np.array_equal(decode_pixels(pydicom.dcmread(io.BytesIO(data)), "a"), pixels)
    rng, refused = random.Random(0), []
    for _ in range(40):
        damaged = bytearray(data)
        damaged[data.index(b"\xff\xd8\xff") + rng.randrange(40)] = rng.randrange(256)
        try:
            assert decode_pixels(pydicom.dcmread(io.BytesIO(damaged)), "a").shape == pixels.shape
        except IntakeError as error:
            refused.append(error.message[:12])
    assert set(refused) == {"a is damaged"}


def test_a_compression_that_is_not_read_is_named():
    dataset = sample("MR_small_jp2klossless.dcm")
    dataset.file_meta.TransferSyntaxUID = uid.MPEG4HP41
    with pytest.raises(IntakeError, match="a is compressed as MPEG-4"):
        decode_pixels(dataset, "a")


def test_a_palette_clip_is_shown_in_its_colours():
    path = real_data("viewer/us/OBXXXX1A_rle_2frame.dcm")
    dataset = pydicom.dcmread(path)
    with open_bundle(path) as files:
        shown = read_images(files, [path.name], "")[0].to_display(2)
    reds = np.frombuffer(dataset.RedPaletteColorLookupTableData, "<u2")[dataset.pixel_array[1]]
    assert np.abs(shown[..., 0] - reds / 257).max() <= 1


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda: {"dicom/SE1/IM2": ct(2, InstanceNumber=None)}, "SE1/IM2 has no InstanceNumber"),
        (lambda: {"dicom/copy": ct(2)}, "have the same SOPInstanceUID. Keep one"),
        (lambda: {"dicom/sr": saved(sample("reportsi.dcm"))}, "sr is not an image. Remove it"),
        (lambda: {"dicom/SE1/IM2": ct(2, InstanceNumber=1)}, "several images with InstanceNumber 1"),
        (lambda: {"dicom/SE1/IM2": ct(2, PixelSpacing=None)}, "IM2 has no valid PixelSpacing"),
        (lambda: {"dicom/other": ct(9, SeriesNumber=7, PixelSpacing=1)}, "other has no valid PixelSpacing"),
        (lambda: {"dicom/SE1/IM5": ct(5)}, "A slice may be missing"),
        (lambda: {"dicom/SE1/IM3": ct(3, InstanceNumber=9)}, "skips an InstanceNumber"),
        (lambda: {"dicom/scout": ct(4, ImageOrientationPatient=[1, 0, 0, 0, 0, -1])}, "Remove any localizer"),
        (lambda: {"dicom/prior": ct(7, SeriesInstanceUID="1.9")}, "Give its SeriesInstanceUID instead"),
        (lambda: {"gold.json": '{"series": 4, "liver_hu": 60, "spleen_hu": 40}'}, "study's series are 1"),
        (lambda: {"gold.json": '{"series": 1, "liver_hu": 60}'}, "spleen_hu: Field required"),
        (lambda: {"spleen.nii.gz": None}, "T03/spleen.nii.gz is missing"),
        (lambda: {"spleen.nii.gz": mask(0, 0)}, "spleen.nii.gz is empty"),
        (lambda: {"spleen.nii.gz": mask(64, 128, at=(0, 0, 99))}, "spleen lies outside the study"),
        (lambda: {"spleen.nii.gz": mask(0, 64)}, "spleen_hu is over 15 HU from what its mask covers"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_validation_names_what_is_missing_or_inconsistent(tmp_path, change, words):
    with pytest.raises(BadTruth, match=words):
        scoring.rubric_of(truth_of(tmp_path, "T03", attenuation() | change()), kind="viewer")


def test_a_series_may_be_named_by_its_uid_and_a_ground_truth_slice_must_exist(tmp_path):
    files = {f"dicom/{n}": ct(n) for n in (1, 2)} | {"dicom/prior": ct(7, SeriesInstanceUID="1.9")}
    ground_truth = dict.fromkeys(LANDMARKS, 2) | {"series": sample("CT_small.dcm").SeriesInstanceUID}
    rubric = scoring.rubric_of(
        truth_of(tmp_path, "T15", files | {"gold.json": json.dumps(ground_truth)}), kind="viewer"
    )
    assert [warning.code for warning in rubric.warnings] == ["identity"]
    run = write_folder(tmp_path / "run", {"T15/output/landmarks.json": b'{"carina": 2}'})
    with pytest.raises(BadTruth, match="carina is slice 7, which series"):
        scoring.score(
            run,
            truth_of(tmp_path, "T15", {"gold.json": json.dumps(ground_truth | {"carina": 7})}),
            kind="viewer",
        )


@pytest.mark.parametrize(
    ("task", "change", "words"),
    [
        (
            "T01",
            lambda ground_truth: ground_truth["node"]["baseline"].update(mm=2),
            "node's size at baseline is far from",
        ),
        (
            "T02",
            lambda ground_truth: ground_truth.update(diameter_mm=ground_truth["diameter_mm"] / 10),
            "far from the mask's size",
        ),
        (
            "T17",
            lambda ground_truth: ground_truth["nodule"]["delayed"].update(hu=1_060),
            "the delayed HU is over 15 HU",
        ),
        (
            "T17",
            lambda ground_truth: ground_truth.update(delayed=ground_truth["venous"]),
            "venous and delayed are one series, but must be two different series",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_ground_truth_in_other_units_or_of_the_wrong_series_is_named(task, change, words):
    right, study = generate_task(task).ground_truth, generate_task(task).study
    change(values := right.model_dump())
    wrong = type(right)(**values).with_masks(**{name: right.mask(name) for name in right.MASKS})
    assert words in " ".join(find_ground_truth_problems(study, wrong))
