"""Pictures of the worst cases, on hand-made volumes whose worst slices and sides are known."""

import errno
import io
import zipfile

import nibabel as nib
import numpy as np
import pytest
from PIL import Image

from evaluation.intake import open_bundle
from evaluation.pipeline import scoring
from evaluation.pipeline.kinds import BadSettings
from evaluation.pipeline.rubric import make_rubric
from evaluation.runtime.local_context import local_context
from evaluation.segmentation.visualization import drawing
from tests.support.data import real_data
from tests.support.files import gz, nifti, patched
from tests.support.scoring import rubric_of

# 140 × 80 × 60 mm; x runs to the patient's right, y forward and z up.
AFFINE = np.diag([2.0, 4, 6, 1])
TRUTH = np.zeros((70, 20, 10), np.uint8)
TRUTH[2:20, 1:6, 1:4] = 1  # The spleen: left, behind and low.
TRUTH[50:69, 12:19, 6:9] = 6  # The liver: right, in front and high.
SENT = np.where(TRUTH == 1, TRUTH, 0)  # It misses the liver,
SENT[66, 3:6, 2] = SENT[24:30, 14, 2] = SENT[30:34, 3, 7] = 7  # and strays decide among the liver's slices.
ORGANS = {label: f"organ {label}" for label in range(1, 16)} | {1: "spleen", 6: "liver", 7: "stomach"}
CAPTIONS = [
    "Axial slice 8 of 10: liver, stomach",
    "Coronal slice 15 of 20: liver, stomach",
    "Sagittal slice 67 of 70: liver, stomach",
]
CT = np.full(TRUTH.shape, 40, np.int16)  # The middle of the soft-tissue window,
CT[:, :, :2], CT[:20, 15:, 2:] = -1000, 400  # over air, and with bone on the left in front.


def turned(voxels, codes):
    orientation = nib.orientations.ornt_transform(*map(nib.orientations.axcodes2ornt, ("RAS", codes)))
    image = nib.Nifti1Image(voxels, AFFINE).as_reoriented(orientation)
    return nifti(np.asarray(image.dataobj), image.affine)


def upright(voxels):
    return nifti(voxels, AFFINE)


@pytest.fixture
def draw(folder):
    """Gives the Result of each split, and each case's pictures as arrays."""

    def draw(sent, truth, **settings):
        with local_context("segmentation", threads=2) as context, open_bundle(folder(truth)) as files:
            rubric = make_rubric("segmentation", files, {"labels": ORGANS} | settings, context)
            results = scoring.score(rubric, folder(sent), files, context)
            pictures = {}
            for artifact in (each for result in results.values() for each in result.artifacts):
                with zipfile.ZipFile(context.artifacts / artifact.name) as album:
                    images = (Image.open(io.BytesIO(album.read(name))) for name in album.namelist())
                    pictures[artifact.case] = [np.asarray(image, int) for image in images]
        return results, pictures

    return draw


@pytest.fixture
def draw_one(draw):
    def draw_one(sent, truth, scan=None, name="images/a.nii"):
        results, pictures = draw({"a.nii": sent}, {"labels/a.nii": truth} | ({name: scan} if scan else {}))
        return results["all"].cases[0], pictures.get("a", [])

    return draw_one


def captions(case):
    return [view["caption"] for view in case.revealing["views"]]


def yellow(picture):
    return picture[..., 0] - picture[..., 2] > 60


def blue(picture):
    return picture[..., 2] - picture[..., 0] > 60


def corner(mask):
    """The quarter of the picture that holds the mask's centre."""
    down, across = np.argwhere(mask).mean(axis=0) / mask.shape
    return f"{'top' if down < 0.5 else 'bottom'} {'left' if across < 0.5 else 'right'}"


def test_each_plane_shows_its_worst_slice_as_radiologists_view_it(draw_one):
    case, pictures = draw_one(upright(SENT), upright(TRUTH))
    assert captions(case) == CAPTIONS
    assert [corner(yellow(picture)) for picture in pictures] == ["top left"] * 3
    assert [corner(blue(picture)) for picture in pictures] == ["bottom right"] * 3
    assert case.details == {}


def test_a_picture_has_the_true_aspect_ratio(draw_one):
    _, pictures = draw_one(upright(SENT), upright(TRUTH))
    for picture, height_by_width in zip(pictures, (28 / 38, 18 / 38, 18 / 28), strict=True):  # The liver's.
        height, width = np.ptp(np.argwhere(yellow(picture)), axis=0)
        assert height / width == pytest.approx(height_by_width, abs=0.03)


@pytest.mark.parametrize("codes", [("LPS", "RAS", "LPS"), ("RAS", "PIR", "SLA"), ("ILA", "ILA", "ASR")])
def test_the_order_of_the_files_axes_does_not_change_the_pictures(draw_one, codes):
    _, expected = draw_one(upright(SENT), upright(TRUTH), upright(CT))
    _, pictures = draw_one(*map(turned, (SENT, TRUTH, CT), codes))
    assert len(pictures) == 3
    assert all(map(np.array_equal, pictures, expected))


def test_slices_are_numbered_in_the_order_of_the_ground_truths_file(draw_one):
    case, _ = draw_one(upright(SENT.astype(np.float32)), turned(TRUTH, "IAL"))
    assert [caption.split(" slice ")[1][:7] for caption in captions(case)] == [
        "3 of 10",
        "15 of 2",
        "4 of 70",
    ]


def test_an_organ_under_the_wrong_label_is_tinted_in_both_colours_and_both_are_named(draw_one):
    case, [axial, *_] = draw_one(upright(np.where(TRUTH == 6, 7, TRUTH).astype(np.uint8)), upright(TRUTH))
    assert captions(case)[0] == "Axial slice 8 of 10: liver, stomach"  # The middle of three equal slices.
    assert min(yellow(axial).mean(), blue(axial).mean()) > 0.05  # Outlines alone cover 2%.


def test_an_empty_prediction_is_drawn_but_a_missing_or_perfect_one_is_not(draw):
    truth = {f"{case}.nii": upright(TRUTH) for case in "abc"}
    _, pictures = draw(
        {"b.nii": upright(TRUTH), "c.nii": upright(0 * TRUTH)}, truth, missing="zero", pictures=1
    )
    assert list(pictures) == ["c"]
    assert yellow(pictures["c"][0]).any()
    assert not blue(pictures["c"][0]).any()


@pytest.mark.parametrize(
    ("shape", "expected"), [((4, 1, 3), ["Coronal slice 1 of 1: spleen"]), ((4, 1, 1), None)]
)
def test_only_planes_with_an_area_are_drawn(draw_one, caplog, shape, expected):
    case, _ = draw_one(nifti(np.zeros(shape, np.uint8)), nifti(np.ones(shape, np.uint8)))
    assert (captions(case) if case.revealing else None, caplog.text) == (expected, "")


def test_a_ground_truth_without_an_orientation_names_no_plane(draw_one):
    case, _ = draw_one(upright(SENT), patched(upright(TRUTH), sform_code=0, qform_code=0))
    assert captions(case)[0] == "Axis 3, slice 8 of 10: liver, stomach"


def graded(*missed):
    """Write cases a, b and so on, in which the submission misses the given numbers of 8 voxels."""
    maps = [(np.arange(8) >= count).astype(np.uint8).reshape(1, 2, 4) for count in (0, *missed)]
    names = [f"{case}.nii" for case in "abcdefgh"[: len(missed)]]
    return dict(zip(names, map(nifti, maps[1:]), strict=True)), dict.fromkeys(names, nifti(maps[0]))


@pytest.mark.parametrize(
    ("settings", "worst"), [({}, "bed"), ({"pictures": 0}, ""), ({"pictures": "all"}, "bedca")]
)
def test_the_setting_says_how_many_of_the_worst_cases_are_drawn(draw, settings, worst):
    result = draw(*graded(1, 5, 2, 3, 5), **settings)[0]["all"]
    places = {case.id: case.revealing["place"] for case in result.cases if case.revealing}
    assert places == {case: place for place, case in enumerate(worst, 1)}
    assert {(each.case, each.revealing) for each in result.artifacts} == {(case, True) for case in worst}


@pytest.mark.parametrize("value", [-1, True, 1.5, "some"])
def test_other_values_of_the_setting_are_refused(draw, value):
    with pytest.raises(BadSettings, match="pictures"):
        draw(*graded(1), pictures=value)


@pytest.mark.parametrize(("private", "worst"), [((7, 8), "d"), ((1, 0), "c")])
def test_each_split_has_its_own_worst_cases(draw, private, worst):
    sent, truth = graded(2, 3, *private)
    splits = {"splits.csv": b"id,split\na,public\nb,public\nc,private\nd,private\n"}
    results, _ = draw(sent, truth | splits, pictures=1)
    assert {split: [each.case for each in result.artifacts] for split, result in results.items()} == {
        "public": ["b"],
        "private": [worst],
    }


def greys(axial):
    """In the middle, and at the patient's left in front."""
    return [axial[len(axial) // 2, 300].mean(), axial[10, -10].mean()]


@pytest.mark.parametrize(
    ("scan", "name"),
    [
        (gz(upright(CT)), "imagesVa/a.nii.gz"),
        (upright(CT.astype(">f8")), "imagesTr/A_0000.nii.gz"),
        (patched(upright((CT + 1000).astype(np.uint16) * 2), scl_slope=0.5, scl_inter=-1000), "images/a.nii"),
        (patched(upright(CT), sform_code=0, qform_code=0), "images/a.nii"),
    ],
    ids=["amos", "nnunet", "scaled", "unoriented"],
)
def test_a_ct_is_shown_in_the_soft_tissue_window(draw_one, scan, name):
    wide = SENT.copy()
    wide[0, 10, 7] = 7  # So that the view is the whole slice.
    _, [axial, *_] = draw_one(upright(wide), upright(TRUTH), scan, name)
    assert axial.shape == (293, 512, 3)  # 80 × 140 mm.
    assert greys(axial) == pytest.approx([127.5, 255], abs=3)


def test_an_mri_is_shown_between_its_percentiles_whatever_its_outliers(draw_one):
    wide = SENT.copy()
    wide[0, 10, 7] = 7
    mri = np.select([CT < 0, CT > 100], [0, 8e5], 2e5).astype(np.float32)
    mri[66, 0, 4:7] = 1e30, np.nan, -np.inf
    _, [axial, *_] = draw_one(upright(wide), upright(TRUTH), upright(mri))
    assert greys(axial) == pytest.approx([255 / 4, 255], abs=3)


UNUSABLE = {
    "is 70×20×9, but its label map is 70×20×10": upright(CT[..., 1:]),
    "has its label map's shape, but another origin, angle or spacing": nifti(CT),
    "is not one volume or image": upright(np.stack([CT, CT], axis=3)),
    "is not a NIfTI file": b"A scan.",
}


@pytest.mark.parametrize("fault", UNUSABLE)
def test_validation_names_a_scan_that_does_not_fit(folder, fault):
    truth = folder({"labels/a.nii": upright(TRUTH), "images/a.nii": UNUSABLE[fault]})
    [warning] = rubric_of(truth).warnings
    assert (warning.severity, warning.code, warning.case) == ("warning", "scan-unusable", "a")
    assert warning.message.startswith(f"images/a.nii {fault}.")
    assert rubric_of(truth, pictures=0).warnings == []


def test_validation_names_the_cases_without_a_scan_and_the_manifest_knows_of_none(folder):
    maps = {f"labelsTr/{case}.nii": upright(TRUTH) for case in "ab"}
    scans = {"imagesTr/a_0000.nii": upright(CT), "imagesTr/a_0001.nii": b"?", "imagesTs/z_0000.nii": b"?"}
    plain, rubric = rubric_of(folder(maps)), rubric_of(folder(maps | scans))
    assert [warning.message.split(".")[0] for warning in rubric.warnings] == ["No scan for 1 case: b"]
    assert (plain.warnings, plain.brief()) == ([], rubric.brief())


@pytest.mark.parametrize("scan", [upright(CT[..., 1:]), gz(upright(CT))[:-20]], ids=["misfit", "cut off"])
def test_an_unusable_scan_is_left_out_of_the_pictures(draw_one, scan):
    plain, expected = draw_one(upright(SENT), upright(TRUTH))
    case, pictures = draw_one(upright(SENT), upright(TRUTH), scan)
    assert (case.metrics, case.revealing) == (plain.metrics, plain.revealing | {"scan_unusable": True})
    assert np.array_equal(pictures[0], expected[0])


def test_an_error_in_drawing_costs_only_the_pictures(draw, monkeypatch, caplog):
    expected = draw(*graded(1, 2), pictures=0)[0]["all"]
    monkeypatch.setattr(drawing, "draw", lambda *_: 1 / 0)
    result = draw(*graded(1, 2))[0]["all"]
    assert result.model_copy(update={"provenance": expected.provenance}) == expected
    assert "The pictures of a could not be drawn" in caplog.text


def test_a_full_disk_gives_no_result_without_its_pictures(draw, monkeypatch):
    def write(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(zipfile.ZipFile, "writestr", write)
    with pytest.raises(OSError, match="No space"):
        draw(*graded(1, 2))


def test_the_worst_slices_of_a_real_case_are_those_that_numpy_counts(draw_one):
    paths = [real_data(f"segmentation/{side}/amos_0540.nii.gz") for side in ("warped", "truth")]
    differs = np.not_equal(*(np.asarray(nib.load(path).dataobj) for path in paths))
    case, _ = draw_one(*(path.read_bytes() for path in paths))
    expected = [differs.sum(axis=axes).argmax() + 1 for axes in ((0, 1), (0, 2), (1, 2))]
    assert [int(caption.split()[2]) for caption in captions(case)] == expected
