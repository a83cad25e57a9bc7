"""Inputs are laid out and converted for Grand Challenge's algorithms. SimpleITK is the reference."""

import json

import nibabel as nib
import numpy as np
import pytest
import SimpleITK
from PIL import Image
from scipy.spatial.transform import Rotation

from evaluation.algorithms.inputs.metaimage import write_metaimage
from evaluation.contract import BadTruth
from evaluation.intake import open_bundle
from tests.evaluation.algorithms import phases
from tests.support.data import real_data

CASES = ["ex", *"abcd"]


def assert_same_image(source, folder):
    with open_bundle(source.parent) as files:
        write_metaimage(files, source.name, folder / "converted.mha")
    expected, found = SimpleITK.ReadImage(source), SimpleITK.ReadImage(folder / "converted.mha")
    assert found.GetPixelID() == expected.GetPixelID()
    np.testing.assert_array_equal(
        SimpleITK.GetArrayViewFromImage(found), SimpleITK.GetArrayViewFromImage(expected)
    )
    for name in ("GetSpacing", "GetOrigin", "GetDirection"):
        # NIfTI keeps its geometry in 32 bits.
        assert getattr(found, name)() == pytest.approx(getattr(expected, name)(), rel=1e-6, abs=1e-6), name


@pytest.mark.parametrize("extension", [".nii.gz", ".nrrd", ".nhdr", ".mhd", ".mha"])
@pytest.mark.parametrize(
    ("shape", "dtype"), [((3, 4, 5), np.int16), ((3, 4, 5), np.float32), ((4, 5), np.uint8)]
)
def test_an_oblique_image_keeps_its_values_and_geometry(tmp_path, extension, shape, dtype):
    rank = len(shape)
    image = SimpleITK.GetImageFromArray(np.random.default_rng(0).uniform(0, 200, shape).astype(dtype))
    turn = Rotation.from_euler("zyx", [20, 10, -35] if rank == 3 else [20, 0, 0], degrees=True).as_matrix()
    image.SetDirection((turn * [1, -1, 1])[:rank, :rank].ravel().tolist())
    image.SetSpacing((0.7, 0.9, 2.5)[:rank])
    image.SetOrigin((-101.3, 55.1, 7.7)[:rank])
    (tmp_path / "in").mkdir()
    SimpleITK.WriteImage(image, tmp_path / "in" / f"scan{extension}")
    assert_same_image(tmp_path / "in" / f"scan{extension}", tmp_path)


def test_scaled_big_endian_voxels_are_converted_to_their_values(tmp_path):
    header = nib.Nifti1Header(endianness=">")
    header.set_data_dtype(np.int16)
    image = nib.Nifti1Image(np.linspace(-1024, 3000.5, 60).reshape(3, 4, 5), np.diag([-2, 1, 3, 1]), header)
    (tmp_path / "in").mkdir()
    image.to_filename(tmp_path / "in/scan.nii")
    assert_same_image(tmp_path / "in/scan.nii", tmp_path)


@pytest.mark.parametrize(
    "name", ["other/small_ct_scan.nii.gz", "nifti/anatomical.nii", "truth/amos_0540.nii.gz"]
)
def test_real_scans_keep_their_geometry(tmp_path, name):
    assert_same_image(real_data(f"segmentation/{name}"), tmp_path)


@pytest.mark.parametrize(("shape", "dtype"), [((4, 5, 3), np.uint8), ((4, 5), np.uint8), ((4, 5), np.uint16)])
def test_a_picture_keeps_its_channels(tmp_path, shape, dtype):
    (tmp_path / "in").mkdir()
    Image.fromarray(np.random.default_rng(0).integers(0, 255, shape).astype(dtype)).save(
        tmp_path / "in/a.png"
    )
    assert_same_image(tmp_path / "in/a.png", tmp_path)


def laid_out(tmp_path, files, **algorithm):
    inputs = {name.format(case): content for case in CASES for name, content in files.items()}
    return phases.segmentation(tmp_path, inputs, profile="grand-challenge", **algorithm).inputs_of("a")


def test_inputs_json_describes_each_socket(tmp_path):
    files = {"{}/images/color-fundus/66b6.nii.gz": phases.scan(0), "{}/age-in-months.json": "42"}
    inputs = laid_out(
        tmp_path, files, input_sockets=["color-fundus-image=images/color-fundus", "age-in-months.json"]
    )
    assert list(inputs) == ["a/age-in-months.json", "a/images/color-fundus/a.mha", "a/inputs.json"]
    items = json.loads(inputs["a/inputs.json"])
    assert all(item["interface"] == item["socket"] for item in items)
    assert [(i["socket"]["slug"], i["socket"]["relative_path"], i["image"], i["value"]) for i in items] == [
        ("age-in-months", "age-in-months.json", None, 42),
        ("color-fundus-image", "images/color-fundus", {"name": "a.mha"}, None),
    ]


@pytest.mark.parametrize(
    ("names", "sockets", "expected"),
    [
        (["{}_ct.tif", "{}_pet.tif"], ["images/pet-image", "images/ct-image"], ["ct-image", "pet-image"]),
        (["{}_0000.tif", "{}_0001.tif"], ["images/t2", "images/adc"], ["t2", "adc"]),
        (["{}-t1.tif", "{}-t1-post.tif"], ["images/t1-post", "images/t1"], ["t1", "t1-post"]),
        (["ct/{}.tif", "pet/{}.tif"], [], ["ct", "pet"]),
        (["{}.tif"], [], ["image"]),
    ],
)
def test_each_file_goes_to_its_socket(tmp_path, names, sockets, expected):
    inputs = laid_out(tmp_path, {name: name for name in names}, input_sockets=sockets)
    assert [inputs[f"a/images/{slug}/a.tif"].decode() for slug in expected] == names


@pytest.mark.parametrize(
    "sockets", [["images/x", "images/y"], ["images/ct"], ["images/ct", "images/pet", "a.json"]]
)
def test_sockets_are_never_guessed(tmp_path, sockets):
    with pytest.raises(BadTruth, match=r"The inputs of ex \(ex_ct.tif, ex_pet.tif\) cannot be matched"):
        laid_out(tmp_path, {"{}_ct.tif": "ct", "{}_pet.tif": "pet"}, input_sockets=sockets)


@pytest.mark.parametrize("extension", [".mhd", ".mha"])
def test_a_header_cannot_name_another_cases_voxels(tmp_path, extension):
    header = "NDims = 2\nDimSize = 2 2\nElementType = MET_UCHAR\nElementDataFile = d.raw\n"
    inputs = {case + extension: header for case in CASES} | {"d.raw": b"1234"}
    with pytest.raises(
        BadTruth, match=rf"ex\{extension} (keeps its voxels in d.raw|does not hold its own voxels)"
    ):
        phases.segmentation(tmp_path, inputs, profile="grand-challenge")
