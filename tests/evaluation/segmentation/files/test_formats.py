"""MetaImage, NRRD and 2D files give the voxels and the geometry that their writers meant."""

import itertools
import zlib

import nibabel as nib
import numpy as np
import pytest
import SimpleITK
from hypothesis import given, settings
from hypothesis import strategies as st
from nibabel.eulerangles import euler2mat

from evaluation.contract import BadTruth
from evaluation.intake import IntakeError, open_bundle
from evaluation.segmentation.files.opening import open_file
from evaluation.segmentation.volumes.labelmap import Workspace, label_map_of_array, labels_of_array
from tests.support.files import gz, nifti
from tests.support.label_maps import by_itk, by_pynrrd, dense, itk_image

SPACING = (0.8, 0.1, 2.5)
AFFINE = nib.affines.from_matvec(euler2mat(0.3, 0.05, -0.2) * SPACING, (233.4, -373.4, 28))
FLAT_AFFINE = nib.affines.from_matvec(euler2mat(0.3) * (0.8, 0.1, 1), (23, -37, 0))
VOXELS = np.random.default_rng(0).integers(0, 4, (70, 6, 5), np.uint8)
IMAGE = itk_image(VOXELS, AFFINE)
TRUTH = {"a.nii": nifti(VOXELS, AFFINE)}
EXTENSIONS = ["nii.gz", "mha", "mhd", "nrrd", "nhdr", "seg.nrrd"]
MHA, RAW_MHA, NRRD, RAW_NRRD = (
    by_itk(name, IMAGE, compress=compress)[name] for name in ("a.mha", "a.nrrd") for compress in (True, False)
)


def assert_read_as(reading, voxels=VOXELS):
    assert reading.problems == []
    assert np.array_equal(reading.sent["a"], voxels)


@pytest.mark.parametrize("compress", [False, True])
@pytest.mark.parametrize("extension", EXTENSIONS)
def test_ground_truth_has_the_same_grid_in_every_format(read, extension, compress):
    reading = read(TRUTH, by_itk(f"a.{extension}", IMAGE, compress=compress))
    assert_read_as(reading)
    assert np.array_equal(reading.truth["a"], VOXELS)
    assert reading.truth_warnings == []
    details = reading.manifest.cases[0].details
    assert details["spacing_mm"] == np.float32(SPACING).tolist()  # Exactly, since a tolerance is inclusive.
    assert np.allclose(details["affine"], AFFINE, atol=1e-4)


@settings(max_examples=40)
@given(
    extension=st.sampled_from(EXTENSIONS),
    compress=st.booleans(),
    dtype=st.sampled_from(["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f4", "f8"]),
    axes=st.permutations(range(3)),
    flips=st.tuples(*[st.sampled_from([1, -1])] * 3),
)
def test_any_type_flip_and_permutation_is_read_back(read, extension, compress, dtype, axes, flips):
    turned = nib.Nifti1Image(VOXELS, AFFINE).as_reoriented(np.column_stack([axes, flips]))
    image = itk_image(np.asarray(turned.dataobj).astype(dtype), turned.affine)
    assert_read_as(read(by_itk(f"a.{extension}", image, compress=compress), TRUTH))


@pytest.mark.parametrize("name", ["a.nrrd", "a.nhdr"])
@pytest.mark.parametrize(("encoding", "dtype"), [("raw", ">i2"), ("gzip", ">f4"), ("gzip", "<u2")])
@pytest.mark.parametrize(
    ("space", "signs"),
    [("RAS", (1, 1, 1)), ("left-anterior-superior", (-1, 1, 1)), ("left-posterior-superior", (-1, -1, 1))],
)
def test_pynrrd_files_in_any_space_and_byte_order(read, name, encoding, dtype, space, signs):
    placed = AFFINE[:3].T * signs
    header = {"space": space, "space directions": placed[:3], "space origin": placed[3], "encoding": encoding}
    assert_read_as(read(by_pynrrd(name, VOXELS.astype(dtype), header), TRUTH))


def test_nrrd_in_another_unit_or_with_spacings_alone(read):
    in_microns = {"space": "RAS", "space directions": np.diag([500, 100, 2000]), "space units": ["um"] * 3}
    for header, warning in ((in_microns, "units"), ({"spacings": [0.5, 0.1, 2]}, "no-orientation")):
        reading = read(TRUTH, by_pynrrd("a.nrrd", VOXELS, header))
        assert reading.manifest.cases[0].details["spacing_mm"] == pytest.approx([0.5, 0.1, 2])
        assert [problem.code for problem in reading.truth_warnings] == [warning]


def slicer_file(layers):
    header = {
        "space": "RAS",
        "space directions": np.vstack([[np.nan] * 3, AFFINE[:3, :3].T]),
        "space origin": AFFINE[:3, 3],
        "kinds": ["list", "domain", "domain", "domain"],
        "Segment0_Tags": "TerminologyEntry:Segmentation category~SCT^85756007^Tissue|",
    }
    return by_pynrrd("a.seg.nrrd", np.stack([VOXELS] * layers), header)


def test_slicer_file_is_read_with_one_layer_and_refused_with_more(read):
    assert_read_as(read(slicer_file(1), TRUTH))
    [problem] = read(slicer_file(2), TRUTH).problems
    assert problem.message.startswith("a.seg.nrrd is 2×70×6×5, with several layers")
    assert "export the segmentation to a labelmap" in problem.message


def detached_header(**changes):
    header = by_itk("a.mhd", itk_image(VOXELS.astype("u2"), AFFINE), compress=False)["a.mhd"].decode()
    fields = dict(line.split(" = ") for line in header.splitlines())
    last = {"ElementDataFile": changes.pop("ElementDataFile", fields.pop("ElementDataFile"))}
    lines = [f"{key} = {value}\r\n" for key, value in (fields | changes | last).items() if value is not None]
    return "".join(lines).encode()


@pytest.mark.parametrize(
    ("changes", "name", "data"),
    [
        ({"BinaryDataByteOrderMSB": "True"}, "a.raw", VOXELS.astype(">u2").tobytes("F")),
        (
            {"BinaryDataByteOrderMSB": None, "ElementByteOrderMSB": "True"},
            "a.raw",
            VOXELS.astype(">u2").tobytes("F"),
        ),
        ({"ElementType": "MET_LONG"}, "a.raw", VOXELS.astype("<i4").tobytes("F")),
        ({"HeaderSize": 7}, "a.raw", b"\xff" * 7 + VOXELS.astype("<u2").tobytes("F")),
        ({"HeaderSize": -1}, "a.raw", b"\xff" * 9 + VOXELS.astype("<u2").tobytes("F")),
        ({"ElementDataFile": "data/my scan.raw"}, "data/my scan.raw", VOXELS.astype("<u2").tobytes("F")),
    ],
    ids=itertools.count(),
)
def test_rarer_metaimage_fields_are_read_as_itk_reads_them(read, folder, changes, name, data):
    files = {"a.mhd": detached_header(**changes), name: data}
    assert np.array_equal(SimpleITK.GetArrayFromImage(SimpleITK.ReadImage(folder(files) / "a.mhd")).T, VOXELS)
    assert_read_as(read(files, TRUTH))


@pytest.mark.parametrize("extension", ["mhd", "nhdr"])
@pytest.mark.parametrize("reference", ["{outside}/a.raw", "../{name}/a.raw", "missing.raw"])
def test_data_file_outside_the_upload_is_never_read(read, folder, extension, reference):
    files = by_itk(f"a.{extension}", IMAGE, compress=False)
    outside = folder({"a.raw": files.pop("a.raw")})
    path = reference.format(outside=outside, name=outside.name)
    [problem] = read(
        {name: data.replace(b"a.raw", path.encode()) for name, data in files.items()}, TRUTH
    ).problems
    assert problem.message.startswith(
        f"a.{extension} keeps its voxels in {path}, which is not in the same upload"
    )


def header_of(data, end):
    return data[: data.index(end) + len(end)]


FAULTS = [
    ("a.mha", MHA[:-9], "is cut off"),
    ("a.mha", MHA[:-2], "is cut off"),
    ("a.mha", RAW_MHA[:-1], "is cut off"),
    ("a.mha", MHA[:60], "is cut off"),
    ("a.mha", MHA[:-4] + bytes(4), "is damaged"),
    ("a.mha", header_of(MHA, b"LOCAL\n") + zlib.compress(bytes(10**7)), "more voxels than its header"),
    ("a.mha", MHA.replace(b"70 6 5", b"4000 4000 4000"), "declares 4000×4000×4000 voxels, over the limit"),
    ("a.mha", MHA.replace(b"70 6 5", b"70 6"), "NDims is 3, and DimSize has 2 numbers"),
    ("a.mha", MHA.replace(b"MET_UCHAR", b"MET_STRING"), "ElementType is MET_STRING"),
    ("a.mha", MHA.replace(b"BinaryData = True", b"BinaryData = False"), "holds its voxels as text"),
    ("a.mha", MHA.replace(b"DimSize", b"ElementNumberOfChannels = 3\nDimSize"), "is 70×6×5×3, but"),
    ("a.mha", MHA.replace(b"LOCAL", b"LIST"), "each slice in a file of its own"),
    ("a.mha", b"a = " + b"x" * 2_000_000, "its header does not end within 1 MB"),
    ("a.mha", gz(TRUTH["a.nii"]), "is not a MetaImage file"),
    ("a.mha", b"", "is empty"),
    ("a.nrrd", NRRD[:-9], "is cut off"),
    ("a.nrrd", RAW_NRRD[:-1], "is cut off"),
    ("a.nrrd", NRRD[:-8] + bytes(8), "is damaged"),
    ("a.nrrd", header_of(NRRD, b"\n\n") + gz(bytes(10**7)), "more voxels than its header"),
    ("a.nrrd", NRRD.replace(b"70 6 5", b"70 6 1e30"), "is damaged"),
    ("a.nrrd", NRRD.replace(b"sizes", b"size"), "lacks a field or has an unknown value: 'sizes'"),
    ("a.nrrd", NRRD.replace(b"gzip", b"bzip2"), "has the encoding bzip2, which is not supported"),
    ("a.nrrd", MHA, "is not a NRRD file"),
    ("a.nrrd", b"", "is empty"),
]


@pytest.mark.parametrize(("name", "data", "words"), FAULTS, ids=[f"{each[0]} {each[2]}" for each in FAULTS])
def test_bad_file_is_named_with_its_fault(read, name, data, words):
    [problem] = read({name: data}, TRUTH).problems
    assert (problem.severity, problem.case) == ("error", "a")
    assert problem.message.startswith(f"{name} ")
    assert words in problem.message


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("examples", [40, pytest.param(1_000, marks=pytest.mark.long)])
@pytest.mark.parametrize(("name", "clean"), [("a.mha", MHA), ("a.nrrd", NRRD)], ids=["mha", "nrrd"])
def test_garbled_header_is_read_or_refused_in_silence(read, capfd, name, clean, examples):
    pieces = st.sampled_from(
        [b"", b" ", b"\n", b"-", b"0", b"e99", b"nan", b"none", b"(", b",", b":", b"\xff"]
    )

    @settings(max_examples=examples)
    @given(st.lists(st.tuples(st.integers(0, 520), st.integers(0, 12), pieces), min_size=1, max_size=3))
    def holds(edits):
        data = clean
        for start, length, piece in edits:
            data = data[:start] + piece + data[start + length :]
        reading = read({name: data}, TRUTH, labels=[1, 2, 3], other_grid=["invalid", "resample"][start % 2])
        assert all(problem.message.startswith(f"{name} ") for problem in reading.problems)
        assert ("a" in reading.sent) != any(problem.severity == "error" for problem in reading.problems)

    holds()
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(("true", "sent"), list(itertools.product(["nii.gz", "mha", "nrrd"], repeat=2)))
def test_2d_files_are_flipped_and_transposed_between_formats(read, true, sent):
    pixels, image = VOXELS[..., 0], itk_image(VOXELS[..., 0], FLAT_AFFINE)
    turned = SimpleITK.PermuteAxes(image[::-1, :], (1, 0))
    reading = read(by_itk(f"a.{sent}", turned), by_itk(f"a.{true}", image))
    assert_read_as(reading, pixels[..., None])
    details = reading.manifest.cases[0].details
    assert (details["is_2d"], details["shape"]) == (True, [70, 6, 1])
    assert details["spacing_mm"] == np.float32([0.8, 0.1, 1]).tolist()


def test_volume_of_one_slice_stays_3d_and_does_not_mix_with_2d(read):
    one_slice, flat = nifti(VOXELS[..., :1], AFFINE), nifti(VOXELS[..., 0], AFFINE)
    details = read({"a.nii": flat}, {"a.nii": one_slice}).manifest.cases[0].details
    assert (details.keys(), details["spacing_mm"][2]) == ({"shape", "spacing_mm", "affine"}, 2.5)
    assert_read_as(read({"a.nii": one_slice}, {"a.nii": flat}), VOXELS[..., :1])
    with pytest.raises(BadTruth, match=r"b\.nii is 2D, but a\.nii is 3D"):
        read(TRUTH, {"a.nii": one_slice, "b.nii": flat})


def test_opening_a_file_reads_only_its_header(folder):
    lying = MHA.replace(b"70 6 5", b"1024 1024 1024")
    with open_bundle(folder({"a.mha": lying})) as files, open_file(files, "a.mha") as volume:
        assert volume.header.shape == (1024, 1024, 1024)
        with pytest.raises(IntakeError, match="cut off"):
            next(volume.rows(np.empty(4096, np.uint8)))


@pytest.mark.parametrize(
    ("voxels", "words"),
    [
        (np.arange(300, dtype="i2"), "holds more than 200 different values, so it looks like a scan"),
        (np.array([0, -1000], "i2"), "holds the value -1000, but labels run from 0 to 65,535"),
        (np.array([0, 70_000], "i4"), "holds the value 70000"),
        (np.array([0, 0.4], "f4"), "holds values such as 0.4, but labels are whole numbers"),
    ],
)
def test_scan_or_probabilities_as_ground_truth_are_refused(read, voxels, words):
    with pytest.raises(BadTruth, match=f"a.nii {words}"):
        read(TRUTH, {"a.nii": nifti(voxels.reshape(-1, 1, 1))})


def test_labels_are_collected_from_all_cases(read):
    truth = {"a.nii": nifti(np.array([[[7, 0]]], "f4")), "b.nii": nifti(np.array([[[65_535, 255]]], "u2"))}
    assert read(truth, truth).labels == {7, 255, 65_535}


@settings(max_examples=60)
@given(
    shape=st.lists(st.sampled_from([1, 2, 5, 66]), min_size=2, max_size=3),
    dtype=st.sampled_from(["?", "u1", "i1", ">i2", "i8", "f2", "f8"]),
    data=st.data(),
)
def test_array_in_any_memory_order_becomes_its_own_label_map(shape, dtype, data):
    stored = np.random.default_rng(1).integers(0, 3, shape).astype(dtype)
    steps = [slice(None, None, data.draw(st.sampled_from([1, -1, 2]))) for _ in shape]
    array = stored[tuple(steps)].transpose(data.draw(st.permutations(range(len(shape)))))
    expected = np.atleast_3d(array)
    found = dense(label_map_of_array(array, [1, 2], Workspace(), "prediction"), expected.shape)
    assert np.array_equal(found, expected)
    assert labels_of_array(array, Workspace(), "prediction") == set(np.unique(array).tolist()) - {0}


@pytest.mark.parametrize(
    ("array", "words"),
    [
        (np.full((2, 2), 0.5), "holds values such as 0.5"),
        (np.full((2, 2), 3), "holds labels that this task does not have: 3"),
        (np.zeros((2, 2, 2, 2)), "is 2×2×2×2, but a label map is 3D or 2D"),
        (np.zeros((2, 2), complex), "holds complex128 values"),
        (np.zeros((0, 2)), "has no voxels"),
    ],
)
def test_array_that_is_no_label_map_is_refused(array, words):
    with pytest.raises(IntakeError, match=f"The prediction array {words}"):
        label_map_of_array(array, [1], Workspace(), "prediction")
