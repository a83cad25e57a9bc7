import io
from functools import cache

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from PIL import Image as Pillow
from PIL import ImageDraw
from pydicom.uid import RLELossless, generate_uid

from evaluation.viewer.generator.tasks import t04
from evaluation.viewer.ground_truth.seeds import RandomStreams
from tests.evaluation.viewer.support import dicom_errors, generate_task, mark, packed, percent

TAGS = "PatientName", "PatientID", "PatientBirthDate", "InstitutionName"


def series(number):
    return generate_task("T04").study.series(number)


def total():
    return sum(len(series(number)) for number in (2, 3, 4))


def saved(dataset):
    dataset.save_as(buffer := io.BytesIO())
    return buffer.getvalue()


def stripped(image, **tags):
    dataset = packed(image)
    for tag in TAGS:
        delattr(dataset, tag)
    dataset.update(tags)
    return dataset


@cache
def exported(*numbers):
    return {f"export/{image.name}": saved(stripped(image)) for n in numbers for image in series(n)}


def png(pixels, kind="PNG"):
    Pillow.fromarray(pixels).save(buffer := io.BytesIO(), kind)
    return buffer.getvalue()


def eight_bit(pixels):
    return np.rint(255.0 * pixels / pixels.max()).astype(np.uint8)


def with_text(pixels):
    ImageDraw.Draw(picture := Pillow.fromarray(eight_bit(pixels))).text((2, 2), "1", 255)
    return np.asarray(picture)


def nudged(pixels, by):
    """One pixel is brighter than another of the same value."""
    greys = eight_bit(pixels)
    greys.flat[np.flatnonzero(pixels == np.bincount(pixels.ravel()).argmax())[0]] += by
    return greys


def test_untouched_files_earn_only_the_counts():
    files = {f"export/{image.name}": saved(packed(image)) for n in (2, 3, 4) for image in series(n)}
    assert percent("T04", None, files) == 20


def test_files_outside_the_export_folder_are_named_as_the_cause():
    parts, output = mark("T04", None, {"a.dcm": saved(stripped(series(2)[0]))})
    assert not any(part.credit for part in parts.values())
    assert [problem.code for problem in output.problems] == ["no-export"]


@pytest.mark.parametrize(
    ("tags", "clean"),
    [
        (lambda old: {"PatientName": "ANONYMOUS^^", "PatientBirthDate": "19000101", "PatientID": ""}, True),
        (lambda old: {"SOPInstanceUID": generate_uid(), "SeriesNumber": 9, "InstanceNumber": 99}, True),
        (lambda old: {"PatientName": "Doe^Jane"}, False),
        (lambda old: {"PatientBirthDate": "19000102"}, False),
        (lambda old: {"InstitutionName": old.InstitutionName}, False),
        (lambda old: {"StudyID": old.PatientID}, False),
        (lambda old: {"ImageComments": old.PatientName.family_name.upper()}, False),
        (lambda old: {"EncapsulatedDocument": old.PatientBirthDate.encode("utf-16")}, False),
    ],
)
def test_identity_must_be_gone_from_the_whole_file(tags, clean):
    image = series(2)[0]
    files = {"export/a": saved(stripped(image, **tags(image.header)))}
    assert percent("T04", None, files) == pytest.approx(40 / total() if clean else 0)


@pytest.mark.long
def test_lossless_compression_keeps_the_pixels():
    (dataset := stripped(series(2)[0])).compress(RLELossless)
    assert percent("T04", None, {"export/a": saved(dataset)}) == pytest.approx(40 / total())


def test_one_changed_pixel_costs_its_image_and_its_series():
    dataset = stripped(image := series(2)[0])
    dataset.PixelData = bytes([dataset.PixelData[0] ^ 1]) + dataset.PixelData[1:]
    files = exported(2, 3, 4) | {f"export/{image.name}": saved(dataset)}
    assert percent("T04", None, files) == pytest.approx(40 * (total() - 1) / total() + 20 * 2 / 3)


def test_a_second_copy_costs_its_series():
    files = exported(2, 3, 4) | {"export/again": saved(stripped(series(2)[0]))}
    assert percent("T04", None, files) == pytest.approx(40 * total() / (total() + 1) + 20 * 2 / 3)


def test_a_clean_copy_does_not_excuse_a_named_one():
    image = series(2)[0]
    assert percent("T04", None, {"export/a": saved(stripped(image)), "export/b": saved(packed(image))}) == 0


@pytest.mark.long
def test_other_series_cost_credit():
    files = exported(1, 2, 3, 4, 5)
    assert percent("T04", None, files) == pytest.approx(40 * total() / len(files) + 20 * 3 / 5)


@pytest.mark.long
def test_a_damaged_file_is_surplus_and_named():
    parts, output = mark(
        "T04", None, exported(2, 3, 4) | {"export/cut": saved(stripped(series(2)[0]))[:3_001]}
    )
    assert [part.credit for part in parts.values()] == [total() / (total() + 1), 3 / 4, 0]
    assert [problem.file for problem in output.problems] == ["export/cut"]


@pytest.mark.long
@pytest.mark.parametrize(("leaks", "files"), [(False, 0), (True, 1)])
def test_an_index_file_costs_only_if_it_names_the_patient(leaks, files):
    index = (packed if leaks else stripped)(series(2)[0])
    del index.PixelData
    parts, _ = mark("T04", None, exported(2, 3, 4) | {"export/DICOMDIR": saved(index)})
    assert [part.credit for part in parts.values()] == [total() / (total() + files), 1, 0]


PICTURES = {
    "8 bits": (eight_bit, True),
    "stored values in 16 bits": (lambda p: p, True),
    "16 full bits": (lambda p: (65_535.0 * p / p.max()).astype(np.uint16), True),
    "opaque RGBA": (lambda p: np.dstack([eight_bit(p)] * 3 + [np.full(p.shape, 255, np.uint8)]), True),
    "narrow window": (lambda p: eight_bit(np.clip(p, 150, 400) - 150), True),
    "inverted": (lambda p: 255 - eight_bit(p), True),
    "one level off": (lambda p: nudged(p, 1), True),
    "two levels off": (lambda p: nudged(p, 2), False),
    "text": (with_text, False),
    "tinted": (lambda p: np.dstack([eight_bit(p), eight_bit(p), eight_bit(p) // 2]), False),
    "blank": (lambda p: np.zeros(p.shape, np.uint8), False),
    "eight greys": (lambda p: eight_bit(p) // 32 * 32, False),
    "only the air": (lambda p: eight_bit(np.minimum(p, 60)), False),
    "only the brightest": (lambda p: eight_bit(np.maximum(p - np.percentile(p, 99), 0)), False),
    "mirrored": (lambda p: eight_bit(p)[:, ::-1], False),
    "zoomed": (lambda p: eight_bit(p).repeat(2, 0).repeat(2, 1), False),
}


@pytest.mark.parametrize(("change", "counts"), PICTURES.values(), ids=PICTURES)
def test_a_png_must_be_a_plain_picture_of_its_slice(change, counts):
    parts, output = mark("T04", None, {"export/a.png": png(change(series(3)[1].load()))})
    assert parts["PNG export"].credit == counts / len(series(3))
    assert len(output.problems) == (not counts)


def test_surplus_pngs_cost_credit_and_other_formats_earn_none():
    files = {f"export/{image.name}.png": png(image.to_display()) for image in series(3)}
    files |= {
        "export/again.png": png(series(3)[0].to_display()),
        "export/other.png": png(series(2)[0].to_display()),
    }
    assert percent("T04", None, files) == pytest.approx(40 * len(series(3)) / (len(series(3)) + 2))
    assert percent("T04", None, {"export/a.png": png(series(3)[0].to_display(), "BMP")}) == 0


@pytest.mark.long
@pytest.mark.parametrize("seed", range(10))
def test_each_solution_fits_its_own_seed_alone(seed):
    files = generate_task("T04", seed).exports()
    assert [percent("T04", None, files, seed=each) for each in (seed, seed + 1)] == [100, 0]


@pytest.mark.long
def test_identities_and_counts_vary_and_only_the_four_tags_hold_them():
    studies = [generate_task("T04", seed).study for seed in range(10)]
    assert {len(study.series(n)) for study in studies for n in range(1, 6)} == {5, 6, 7, 8, 9}
    for tag in TAGS:
        assert len({str(study.images[0].header.get(tag)) for study in studies}) >= 8
    for image in generate_task("T04").study.images:
        data = saved(stripped(image))
        assert not any(str(image.header.get(tag)).encode() in data for tag in TAGS)


@pytest.mark.long
def test_the_series_are_valid_volumes_and_the_same_each_time(tmp_path):
    again = t04.make(RandomStreams(0, "MSK-009"))
    assert again.exports() == generate_task("T04").exports()
    assert len(t04.pictures(again)) == 3
    for number, normal in enumerate((2, 0, 0, 1, 2), 1):
        assert dicom_errors(series(number)[0]) == []
        (folder := tmp_path / str(number)).mkdir()
        for image in series(number):
            packed(image).save_as(folder / image.name)
        volume = sitk.ReadImage(names := sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder)))
        first = pydicom.dcmread(names[0])
        assert volume.GetSpacing() == pytest.approx((*first.PixelSpacing, first.SpacingBetweenSlices))
        assert abs(np.reshape(volume.GetDirection(), (3, 3))[normal, 2]) == 1


@pytest.mark.long
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_garbled_files_never_raise():
    rng, whole = np.random.default_rng(0), (saved(stripped(series(3)[0])), png(series(3)[0].load()))
    files = {}
    for number in range(400):
        data = np.frombuffer(whole[number % 2], np.uint8).copy()
        data[rng.integers(4, 1_300, 3)] = rng.integers(256, size=3)
        files[f"export/{number}"] = data.tobytes()
    assert percent("T04", None, files) < 1
