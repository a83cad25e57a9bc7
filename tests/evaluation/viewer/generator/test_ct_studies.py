"""The ground truth of the CT and PET studies, measured again from the packed files."""

import json
from datetime import datetime

import numpy as np
import pytest
import SimpleITK as sitk
from scipy import ndimage

from evaluation.viewer.generator import exams
from evaluation.viewer.generator.anatomy.body import Body, Plane
from evaluation.viewer.generator.anatomy.tissues import attenuation
from tests.evaluation.viewer import support
from tests.evaluation.viewer.generator import attenuation_script

TASKS = ("T03", "T11", "T12", "T15")


def seeds(count):
    """The first is quick."""
    return [0, *(pytest.param(seed, marks=pytest.mark.long) for seed in range(1, count))]


def rescaled(dataset):
    return dataset.pixel_array * float(dataset.RescaleSlope) + float(dataset.RescaleIntercept)


def pieces(mask):
    labels, count = ndimage.label(mask)
    return [labels == label for label in range(1, count + 1)]


def test_plane_of_any_tilt_agrees_with_the_axial_one_where_they_cross():
    body, looks = Body.draw(np.random.default_rng(0)), attenuation("venous")
    centre = (0, 0, body.pose.level(-90))
    axial = body.section(Plane(centre, 101, 4, 1), looks)
    for down in ((0, 0, -1), (0, 0.6, -0.8)):
        assert body.section(Plane(centre, 101, 4, 1, down=down), looks)[50] == pytest.approx(axial[50], abs=2)
    assert np.ptp(axial[50]) > 1000


@pytest.mark.parametrize("seed", seeds(10))
def test_script_that_sees_only_the_files_solves_t19(seed):
    images = support.generate_task("T19", seed).study.images
    answer = attenuation_script.solve(map(support.packed, images if seed else images[19:20]))
    assert support.percent("T19", answer, seed=seed) == 100


@pytest.mark.long
@pytest.mark.parametrize("seed", range(4))
def test_organs_hold_their_ground_truth_means_and_vessels_stand_out(seed):
    generated = support.generate_task("T03", seed)
    hu = np.stack([rescaled(support.packed(image)) for image in generated.study.images])
    liver, spleen, vessels = (
        generated.ground_truth.mask(name).voxels for name in ("liver", "spleen", "vessels")
    )
    assert hu[ndimage.binary_erosion(liver & ~vessels)].mean() == pytest.approx(
        generated.ground_truth.liver_hu, abs=1
    )
    assert hu[ndimage.binary_erosion(spleen)].mean() == pytest.approx(generated.ground_truth.spleen_hu, abs=1)
    assert abs(np.median(hu[liver & vessels]) - generated.ground_truth.liver_hu) > 10


@pytest.mark.parametrize("seed", seeds(10))
def test_series_parameters_are_those_in_every_header(seed):
    generated, by_agent = support.generate_task("T11", seed), 0
    words = {"arterial": "arterial", "venous": "venous", "portal": "venous", "delayed": "delayed"}
    numbers = [row.series_number for row in generated.ground_truth.series]
    assert sorted({image.series for image in generated.study.images}) == numbers
    for row in generated.ground_truth.series:
        images = generated.study.series(row.series_number)
        for dataset in map(support.packed, images if seed else images[:1]):
            description, agent = dataset.SeriesDescription, dataset.get("ContrastBolusAgent", "")
            named = {phase for word, phase in words.items() if word in f"{description} {agent}".lower()}
            assert named == ({row.contrast_phase} - {"none"})
            assert bool(agent) == bool(named)
            assert (description, dataset.ConvolutionKernel) == (row.description, row.kernel)
            assert (dataset.SliceThickness, dataset.KVP) == (row.slice_thickness, row.kvp)
            by_agent += bool(named) and not any(word in description.lower() for word in words)
    assert by_agent


def suv(dataset):
    """By QIBA's formula."""
    assert (dataset.Units, dataset.DecayCorrection) == ("BQML", "START")
    drug = dataset.RadiopharmaceuticalInformationSequence[0]
    scan, injection = (
        datetime.strptime(f"{time}Z", "%H%M%S%z")
        for time in (dataset.SeriesTime, drug.RadiopharmaceuticalStartTime)
    )
    left = drug.RadionuclideTotalDose * 0.5 ** ((scan - injection).seconds / drug.RadionuclideHalfLife)
    return rescaled(dataset) * dataset.PatientWeight * 1000 / left


@pytest.mark.long
def test_solution_points_at_a_pixel_of_the_ground_truth_suv():
    generated = support.generate_task("T12")
    answer = json.loads(generated.answer)
    x, y = map(int, answer["pixel"])
    values = suv(support.packed(generated.study.slice(3, answer["slice"])))
    assert values[y, x] == pytest.approx(generated.ground_truth.suv_max, abs=0.001)


@pytest.mark.long
@pytest.mark.parametrize("seed", range(6))
def test_ground_truth_lesion_is_clearly_the_hottest_outside_physiologic_uptake(seed):
    generated = support.generate_task("T12", seed)
    values = np.stack([suv(support.packed(image)) for image in generated.study.series(3)])
    lesion, physiologic = (generated.ground_truth.mask(name).voxels for name in ("lesion", "physiologic"))
    assert values[lesion].max() == pytest.approx(generated.ground_truth.suv_max, abs=0.001)
    assert (
        1.25 * values[~lesion & ~physiologic].max()
        < generated.ground_truth.suv_max
        < values[physiologic].max()
    )
    assert not (ndimage.binary_dilation(lesion) & physiologic).any()
    assert ndimage.label(physiologic)[1] == 3


def around(generated, key):
    """HU from eight slices above a landmark to eight below, so that it should be found at index 8."""
    number = getattr(generated.ground_truth, key)
    return np.stack(
        [rescaled(support.packed(generated.study.slice(2, n))) for n in range(number - 8, number + 9)]
    )


def offsets(hu):
    """Of each pixel from the body's centre, in millimetres: back, and to the left."""
    middle = ndimage.center_of_mass(ndimage.binary_fill_holes(ndimage.binary_opening(hu > -400)))
    return (np.indices(hu.shape) - np.reshape(middle, (2, 1, 1))) * 400 / 256


def central(hu, candidates):
    away = np.hypot(*offsets(hu))
    return min(candidates, key=lambda piece: away[piece].mean())


def first_with_two(lumens, lumen):
    for index, mask in enumerate(lumens):
        found = [piece for piece in pieces(mask) if (piece & lumen).any() and piece.sum() > 10]
        if len(found) == 2:
            return index
        (lumen,) = found
    return None


def carina(hu):
    return first_with_two(hu < -600, central(hu[0], [p for p in pieces(hu[0] < -600) if 40 < p.sum() < 200]))


def arteries(hu):
    return [piece for piece in pieces(hu > 200) if piece.sum() > 40 and 280 < hu[piece].max() < 400]


def aortic_bifurcation(hu):
    return first_with_two(hu > 230, central(hu[0], arteries(hu[0])))


def aortic_arch_top(hu):
    back, left = offsets(hu[0])
    for index, plane in enumerate(hu):
        if any(np.ptp(back[piece]) > 25 and np.abs(left[piece]).max() < 40 for piece in arteries(plane)):
            return index
    return None


def left_renal_hilum(hu):
    back, left = offsets(hu[4])
    cortex = (hu[4] > 160) & (hu[4] < 230) & (left > 35) & (back > -10)
    organs = [piece for piece in pieces(hu[4] > 30) if hu[4][piece].max() < 300]
    kidney = ndimage.binary_erosion(max(organs, key=lambda piece: (piece & cortex).sum()), iterations=2)
    return next(index for index in range(4, 17) if (hu[index][kidney] < -30).sum() > 30)


def femoral_heads(hu):
    """Up from the middle of each head, through its marrow, to its cortex."""
    tops, left = [], offsets(hu[-1])[1]
    depth = ndimage.distance_transform_edt(ndimage.binary_fill_holes((hu[-1] > 110) & (hu[-1] < 330)))
    for side in (left < -50, left > 50):
        row, column = np.unravel_index((depth * side).argmax(), depth.shape)
        tops.append(
            np.flatnonzero(hu[:, row - 2 : row + 3, column - 2 : column + 3].max(axis=(1, 2)) > 350)[-1]
        )
    return min(tops)


@pytest.mark.long
@pytest.mark.parametrize("seed", range(5))
def test_landmarks_begin_within_a_slice_of_their_ground_truth(seed):
    finders = (aortic_arch_top, carina, left_renal_hilum, aortic_bifurcation, femoral_heads)
    generated = support.generate_task("T15", seed)
    found = {find.__name__: find(around(generated, find.__name__)) for find in finders}
    assert len(generated.study.images) == 300
    assert found == pytest.approx(dict.fromkeys(found, 8), abs=1)


@pytest.mark.long
@pytest.mark.parametrize("task", TASKS)
def test_series_are_valid_dicom_that_runs_from_head_to_foot(task, tmp_path):
    study = support.generate_task(task).study
    for number in {image.series for image in study.images}:
        images, folder = study.series(number)[:4], tmp_path / str(number)
        folder.mkdir()
        for image in images:
            (folder / image.name).write_bytes(exams.as_file(image.header, image.load()))
        names = sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder))
        volume, header = sitk.ReadImage(names), images[0].header
        assert support.dicom_errors(images[0]) == []
        assert names[-1].endswith("_001.dcm")
        assert volume.GetSpacing() == pytest.approx((*header.PixelSpacing, header.SliceThickness))
        assert volume.GetDirection() == pytest.approx(np.eye(3).ravel())
