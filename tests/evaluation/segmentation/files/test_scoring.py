"""Other formats and layouts through the whole of scoring: numbers, splits, pictures and stored rules."""

import io
import zipfile

import numpy as np
import pytest
from PIL import Image

from evaluation.intake import open_bundle
from evaluation.pipeline import scoring
from evaluation.pipeline.rubric import make_rubric
from evaluation.runtime.local_context import local_context
from tests.evaluation.segmentation.test_ground_truth import FULL, HALF
from tests.support.label_maps import by_itk, itk_image, picture
from tests.support.scoring import reference, rubric_of


@pytest.mark.parametrize(("true", "sent"), [("mha", "nii.gz"), ("nrrd", "mhd"), ("nii.gz", "nhdr")])
def test_every_format_gives_the_numbers_of_surface_distance(score_files, true, sent):
    # Ten voxels of 0.1 mm lie just outside the tolerance in 32 bits, and just inside it in 64.
    spacing, truth = (0.1, 0.8, 2.5), np.zeros((40, 8, 6), np.uint8)
    truth[3:20, 2:6, 1:5] = 1
    prediction, affine = np.roll(truth, 10, axis=0), np.diag([*spacing, 1])
    result = score_files(
        by_itk(f"a-seg.{sent}", itk_image(prediction, affine)), by_itk(f"a.{true}", itk_image(truth, affine))
    )
    assert result.problems == []
    assert result.metrics == pytest.approx(
        reference(truth > 0, prediction > 0, np.float32(spacing), 1), abs=1e-9
    )


def test_splits_and_exclude_name_a_case_with_or_without_its_suffix(folder):
    truth = {f"{case}_seg.nii": FULL for case in "abcd"}
    truth["splits.csv"] = b"id,split\na_seg.nii.gz,public\nB_SEG,private\nc.mha,private\n"
    rubric = rubric_of(folder(truth), exclude=["d_seg.nii"])
    assert rubric.splits == {"public": ["a"], "private": ["b", "c"]}


def test_stored_rules_without_the_file_settings_keep_their_case_ids(folder):
    truth = folder({"a_seg.nii": FULL, "a.nii": FULL})
    rubric = rubric_of(truth, strip_suffixes=[], labels={1: "x"})
    settings = {name: value for name, value in rubric.settings.items() if name != "strip_suffixes"}
    sent = folder({"a_seg.nii": HALF, "a.nii": FULL})
    with local_context("segmentation") as context, open_bundle(truth) as files:
        result = scoring.score(rubric.model_copy(update={"settings": settings}), sent, files, context)["all"]
    assert {case.id: case.metrics["dice"] for case in result.cases} == {"a": 1, "a_seg": 0.5}


def test_2d_case_is_drawn_upright_over_its_photograph(folder):
    mask = np.zeros((60, 90), np.uint8)
    mask[5:15, 70:85] = mask[45:55, 5:20] = 255
    sent = mask * (np.arange(90) < 45)  # It misses the top right.
    photo = picture(np.full_like(mask, 120), "RGB", format="JPEG")
    truth = folder({"a_segmentation.png": picture(mask), "a.jpg": photo})
    with local_context("segmentation") as context, open_bundle(truth) as files:
        rubric = make_rubric("segmentation", files, {}, context, inspect=True)
        result = scoring.score(rubric, folder({"a.png": picture(sent)}), files, context)["all"]
        with zipfile.ZipFile(context.artifacts / "a-pictures.zip") as album:
            [pixels] = [
                np.asarray(Image.open(io.BytesIO(album.read(name))), int) for name in album.namelist()
            ]
    assert (rubric.warnings, result.problems, result.metrics["dice"]) == ([], [], 2 / 3)
    assert result.cases[0].revealing["views"][0]["caption"].startswith("Image: ")
    height, width, _ = pixels.shape
    assert width / height == pytest.approx(1.5, abs=0.01)
    assert np.allclose(pixels[height // 2, width // 2], 120, atol=3)
    missed, found = pixels[height * 10 // 60, width * 77 // 90], pixels[height * 50 // 60, width * 12 // 90]
    assert missed[0] - missed[2] > 60
    assert np.allclose(found, 120, atol=3)
