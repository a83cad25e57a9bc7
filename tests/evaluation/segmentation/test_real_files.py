"""Files as people really send them give the clean score, or a message that names the cause."""

import itertools
import zipfile

import nibabel as nib
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from nibabel.eulerangles import euler2mat

from tests.support.data import real_data
from tests.support.files import gz, nifti, patched, tarred, write, zipped
from tests.support.scoring import check, reference, score

SHAPE, SPACING = (70, 24, 10), (0.75, 0.875, 2.5)
AFFINE = nib.affines.from_matvec(euler2mat(0.1, 0.05) @ np.diag([-1, 1, 1]) * SPACING, (233.4, -373.4, 28))
ORGANS = {1: "spleen", 2: "right kidney", 3: "left kidney"}


def body(shift):
    voxels = np.zeros(SHAPE, np.uint8)
    voxels[20 + shift : 40, : 9 + shift, 5:] = 1
    voxels[4 : 15 + shift, 12:20, 2:6] = 2
    voxels[52 + shift :, 10 + shift : 21, 1:6] = 3
    return voxels


TRUTH, SENT = body(0), body(3)
CLEAN = nifti(SENT, AFFINE)


@pytest.fixture(scope="module")
def truth(folder):
    return folder({"amos_0013.nii.gz": gz(nifti(TRUTH, AFFINE))})


@pytest.fixture
def send(truth, folder):
    """Scores one file or several, and makes sure that the check alone finds the same errors."""

    def send(files):
        path = folder(files if isinstance(files, dict) else {"amos_0013.nii": files})
        result = score(path, truth)
        assert check(path, truth) == [p for p in result.problems if p.code != "looks-mirrored"]
        return result

    return send


def assert_scored_as(result, sent=SENT, warnings=()):
    assert [problem.code for problem in result.problems] == list(warnings)
    for label, name in ORGANS.items():
        expected = reference(label == TRUTH, sent == label, SPACING, 1)
        assert result.cases[0].parts[name] == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(
    "files",
    [
        {"run/fold_0/amos_0013.nii.gz": gz(CLEAN), "run/plans.json": b"{}", "run/dataset.json": b"{"},
        {"amos_0013.nii": CLEAN, "__MACOSX/._amos_0013.nii": b"x", "._amos_0013.nii": b"", ".DS_Store": b""},
        {"amos_0013_0000.nii.gz": gz(CLEAN)},
        {"AMOS_0013.NII.GZ": gz(CLEAN)},
        {"amos_0013.nii": gz(CLEAN)},
        {"amos_0013.nii.gz": CLEAN},
        {"amos_0013.nii.gz": gz(CLEAN[:1000]) + gz(CLEAN[1000:])},
        {"amos_0013.gz": gz(CLEAN)},
        {"imagesTs_predicted/amos_0013.nii": CLEAN, "README.txt": b""},
        {"amos_0013.nii": CLEAN, "checkpoint.pth.tar": b"weights", "logs.zip": b""},
        {"images/amos_0013_0000.nii": b"a scan", "labels/amos_0013.nii": CLEAN},
        {"inner.zip": zipped({"amos_0013.nii": CLEAN})},
    ],
    ids=lambda files: "+".join(files),
)
def test_names_and_folders_do_not_change_the_score(send, files):
    assert_scored_as(send(files))


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("run.zip", zipped({"run/amos_0013.nii": CLEAN})),
        ("run.zip", zipped({"run\\amos_0013.nii": CLEAN}, zipfile.ZIP_STORED)),
        ("run.tar", tarred({"./amos_0013.nii": CLEAN})),
        ("run.tar.gz", gz(tarred({"a/b/amos_0013.nii": CLEAN}))),
        ("amos_0013.nii", CLEAN),
    ],
    ids=["zip", "windows zip", "tar", "tar.gz", "single file"],
)
def test_an_archive_gives_the_very_result_of_its_folder(send, truth, tmp_path, name, data):
    assert score(write(tmp_path / name, data), truth) == send(CLEAN)


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("image", [nib.Nifti1Image, nib.Nifti2Image])
@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f4", "f8"])
def test_any_number_type_byte_order_and_version(send, dtype, image, order):
    header = image.header_class(endianness=order)
    assert_scored_as(send(nifti(SENT.astype(dtype), AFFINE, image=image, header=header)))


def with_extension(image):
    image.header.extensions.append(nib.nifti1.Nifti1Extension("comment", b"made by a model " * 50_000))


@pytest.mark.parametrize(
    "data",
    [
        nifti(SENT, AFFINE, edit=with_extension),
        nifti(SENT[..., None], AFFINE),
        nifti(SENT[..., None, None], AFFINE),
        nifti(SENT * np.float32(0.999983), AFFINE),
        nifti(SENT + np.float32(0.02), AFFINE),
        nifti(SENT - np.float32(0.05), AFFINE),
        nifti(np.where(SENT, SENT, -0.0), AFFINE),
        nifti(SENT.astype(float), AFFINE, edit=lambda image: image.set_data_dtype(np.int16)),
        patched(nifti(SENT * np.uint8(10), AFFINE), scl_slope=0.1, scl_inter=0),
        patched(nifti(SENT.astype("i2") - 2, AFFINE), scl_slope=1, scl_inter=2),
        patched(CLEAN, scl_slope=0, scl_inter=7),
        patched(CLEAN, vox_offset=0),
        nifti(SENT, AFFINE + np.diag([2e-6, -3e-6, 4e-6, 0])),
        nifti(SENT, AFFINE, edit=lambda image: image.set_qform(AFFINE + np.diag([2e-6, 0, 0, 0]), 1)),
        patched(CLEAN, qform_code=1, sform_code=0),
    ],
    ids=itertools.count(),
)
def test_extensions_trailing_axes_scaling_and_drift(send, data):
    assert_scored_as(send(data))


@pytest.mark.parametrize("flips", list(itertools.product((1, -1), repeat=3)))
@pytest.mark.parametrize("axes", list(itertools.permutations(range(3))))
def test_declared_flips_and_permutations_are_undone(send, axes, flips):
    turned = nib.Nifti1Image(SENT, AFFINE).as_reoriented(np.column_stack([axes, flips]))
    assert_scored_as(send(nifti(np.asarray(turned.dataobj), turned.affine)))


def test_real_prediction_saved_in_another_orientation(folder):
    data = real_data("segmentation")
    turned = nib.load(data / "warped/amos_0013.nii.gz").as_reoriented([[1, -1], [0, -1], [2, -1]])
    result = score(folder({"amos_0013.nii": turned.to_bytes()}), data / "truth/amos_0013.nii.gz")
    assert result.metrics == pytest.approx({"dice": 0.913380355783825, "nsd": 0.8977511262765812}, abs=1e-9)


@pytest.mark.parametrize(
    "data",
    [
        nifti(SENT),
        nifti(SENT, AFFINE @ np.diag([2, 2, 2, 1])),
        nifti(SENT, AFFINE @ np.diag([-1, 1, 1, 1])),
        patched(CLEAN, qform_code=0, sform_code=0),
        patched(CLEAN, srow_x=[np.nan] * 4),
    ],
    ids=["identity", "spacing", "flip about the origin", "no affine", "NaN"],
)
def test_unexplained_affine_is_scored_on_the_ground_truths_grid_with_a_warning(send, data):
    assert_scored_as(send(data), warnings=["affine-differs"])


@pytest.mark.parametrize("degrees", [0.02, 0.04, 0.06, 0.1])
def test_rounding_of_a_quaternion_near_a_half_turn_is_no_disagreement(score_files, degrees):
    affine = nib.affines.from_matvec(euler2mat(np.radians(degrees)) @ np.diag([-0.8, -0.8, 5]))
    voxels = np.pad(TRUTH, ((0, 442), (0, 488), (0, 0)))
    both = nifti(voxels, affine, edit=lambda image: image.set_qform(affine, 1))
    turned = nib.as_closest_canonical(nib.Nifti1Image(voxels, affine)).to_bytes()
    truth = {"a.nii": patched(both, sform_code=0), "b.nii": both}
    result = score_files({"a.nii": turned, "b.nii": both}, truth)
    assert (result.metrics, result.problems) == ({"dice": 1, "nsd": 1}, [])


def test_ground_truth_without_an_orientation_cannot_vouch_for_a_prediction_with_one(score_files):
    truth = patched(nifti(TRUTH, AFFINE), sform_code=0, qform_code=0)
    [problem] = score_files({"a.nii": CLEAN}, {"a.nii": truth}).problems
    assert "the scan declares no orientation" in problem.message


def test_sform_wins_over_a_qform_that_disagrees(send):
    flipped = nib.Nifti1Image(SENT, AFFINE).slicer[::-1]
    data = nifti(SENT[::-1], flipped.affine, edit=lambda image: image.set_qform(AFFINE, 1))
    data = patched(data, sform_code=1, **{f"srow_{a}": flipped.affine[i] for i, a in enumerate("xyz")})
    assert_scored_as(send(data), warnings=["qform-sform-differ"])


@pytest.mark.parametrize("sent", [SENT[::-1], np.uint8([0, 1, 3, 2])[SENT]], ids=["flipped", "relabelled"])
def test_mirrored_prediction_is_scored_as_sent_with_a_warning(send, sent):
    assert_scored_as(send(nifti(sent, AFFINE)), sent, warnings=["looks-mirrored"])


def spoiled(value):
    voxels = SENT.astype(np.float32)
    voxels[-1, -1, -1] = value
    return nifti(voxels, AFFINE)


FAULTS = [
    (
        nifti(SENT.T),
        "wrong-shape",
        "is 10×24×70, but this case is 70×24×10. The file's axes are in reverse order",
    ),
    (nifti(SENT[:-1], AFFINE), "wrong-shape", "is 69×24×10, but this case is 70×24×10"),
    (nifti(np.stack([SENT, SENT], -1), AFFINE), "not-3d", "is 70×24×10×2, but a label map is 3D or 2D"),
    (nifti(SENT[..., 0], AFFINE), "not-3d", "is 70×24, but"),
    (spoiled(0.7), "not-labels", "values such as 0.7, but labels are whole numbers"),
    (spoiled(2.06), "not-labels", "values such as 2.06"),
    (spoiled(np.nan), "not-finite", "NaN or infinite"),
    (spoiled(np.inf), "not-finite", "NaN or infinite"),
    (spoiled(1e30), "undeclared-label", "does not have: 1.0000"),
    (nifti(SENT.astype(np.complex64), AFFINE), "data-type", "holds complex64 values"),
    (CLEAN[:-1], "cut-off", "is cut off"),
    (CLEAN[:100], "cut-off", "is cut off"),
    (gz(CLEAN)[:-30], "cut-off", "is cut off"),
    (gz(CLEAN)[:-4], "cut-off", "is cut off"),
    (gz(CLEAN)[:-8] + bytes(8), "damaged", "is damaged"),
    (patched(nifti(SENT.astype("u2"), AFFINE), datatype=2), "damaged", "more voxels than its header"),
    (patched(CLEAN, datatype=3), "damaged", "unknown type 3"),
    (patched(CLEAN, vox_offset=1e12), "damaged", "puts the voxels at byte 1e+12"),
    (patched(CLEAN, dim=[3, -5, 2, 2, 1, 1, 1, 1]), "damaged", "the shape -5×2×2"),
    (patched(CLEAN, dim=[3, *[30_000] * 3, 1, 1, 1, 1]), "too-large", "declares 30000×30000×30000 voxels"),
    (patched(CLEAN, dim=[3, *[1_025] * 3, 1, 1, 1, 1]), "too-large", "1,073,741,824 in all"),
    (patched(CLEAN, magic=b"ni1"), "not-nifti", "two-file NIfTI"),
    (gz(gz(CLEAN)), "not-nifti", "compressed twice"),
    (b"NRRD0004\n", "not-nifti", "is not a NIfTI file"),
    (b"", "empty", "is empty"),
]


@pytest.mark.parametrize(("data", "code", "words"), FAULTS, ids=[words for _, _, words in FAULTS])
def test_bad_file_is_invalid_and_the_message_names_it(send, data, code, words):
    result = send(data)
    [problem] = result.problems
    assert not result.valid
    assert (problem.severity, problem.code, problem.case) == ("error", code, "amos_0013")
    assert problem.message.startswith("amos_0013.nii ")
    assert words in problem.message


@pytest.mark.parametrize(
    ("name", "code"),
    [
        ("nifti/example4d.nii.gz", "not-3d"),
        ("nifti/example_nifti2.nii.gz", "not-3d"),
        ("nifti/functional.nii", "not-3d"),
        ("nifti/anatomical.nii", "wrong-shape"),
        ("other/amos_0540_scan.nii.gz", "not-labels"),
    ],
)
def test_real_scan_sent_in_place_of_a_label_map(folder, name, code):
    data = real_data("segmentation")
    result = score(folder({"amos_0540.nii": (data / name).read_bytes()}), data / "truth/amos_0540.nii.gz")
    assert [problem.code for problem in result.problems] == [code]


def test_one_pass_reports_every_problem_and_nothing_of_the_ground_truth(score_files):
    result = score_files(
        {
            "a.nii": nifti(SENT.T),
            "b.nii": spoiled(99),
            "c.nii": CLEAN,
            "again/c_0000.nii": CLEAN[:-9],
            "e.nii": nifti(SENT[::-1], AFFINE),
            "stranger.nii": CLEAN,
        },
        {f"{case}.nii": nifti(TRUTH, AFFINE) for case in "abcde"},
    )
    assert {(problem.code, problem.case) for problem in result.problems} == {
        ("wrong-shape", "a"),
        ("undeclared-label", "b"),
        ("duplicate-case", "c"),
        ("cut-off", "c"),
        ("missing-cases", None),
        ("unknown-case", None),
    }
    assert (result.valid, result.cases) == (False, [])


@pytest.mark.parametrize("examples", [60, pytest.param(1_000, marks=pytest.mark.long)])
def test_garbled_header_never_crashes(truth, folder, examples):
    @settings(max_examples=examples)
    @given(
        st.dictionaries(st.integers(0, 351), st.sampled_from([0, 1, 127, 128, 255]), min_size=1, max_size=9)
    )
    def holds(changes):
        data = bytearray(patched(CLEAN, qform_code=1))
        for position, byte in changes.items():
            data[position] = byte
        result = score(folder({"amos_0013.nii": data}), truth, pictures=0)
        assert result.valid or result.problems[0].message.startswith("amos_0013.nii ")

    holds()
