"""The pictures show each split's worst cases, in their worst slice."""

import zipfile

import numpy as np
from PIL import Image

from evaluation.intake import open_bundle
from evaluation.pipeline import scoring
from evaluation.reconstruction import pictures
from evaluation.runtime.local_context import local_context
from tests.evaluation.reconstruction.support import TRUE, volume


def test_each_split_shows_its_own_worst_cases(score):
    truth = {f"{case}.nii.gz": volume(TRUE) for case in "abcd"}
    truth["splits.csv"] = b"id,split\na,public\nb,public\nc,public\nd,private\n"
    sent = {f"{case}.nii.gz": volume(TRUE + error) for case, error in zip("abcd", (2, 1, 3, 9), strict=True)}
    for metric in ("ssim", "mae"):
        result = score(sent, truth, split="public", pictures=2, metrics=[metric])
        assert {case.id: case.revealing.get("place") for case in result.cases} == {"a": 2, "b": None, "c": 1}
        assert [(each.case, each.revealing) for each in result.artifacts] == [("a", True), ("c", True)]
    assert score(sent, truth, pictures=0).artifacts == []


def test_the_pictures_show_the_worst_slice_upright_and_inside_the_mask(folder, rubric_of):
    true = np.full((8, 16, 16), 50.0)
    true[0, 0, 0], true[0, 0, 1] = 0, 100
    predicted, mask = true.copy(), np.ones(true.shape, np.uint8)
    # In RAS, the last rows are anterior, and the last columns are the patient's right.
    predicted[5, 8:, 8:], predicted[5, 8:, :8] = 100, 0
    mask[:, :8, 8:], predicted[2, :8, 8:] = 0, 1e6
    truth = folder({"a.nii.gz": volume(true), "masks/a.nii.gz": volume(mask)})
    with local_context("reconstruction") as context, open_bundle(truth) as files:
        result = scoring.score(rubric_of(truth), folder({"a.nii.gz": volume(predicted)}), files, context)[
            "all"
        ]
        with zipfile.ZipFile(context.artifacts / "a-pictures.zip") as album:
            quarters = [
                np.asarray(Image.open(album.open(name)))[128::256, 128::256] for name in album.namelist()
            ]
    shown = result.cases[0].revealing
    assert shown["slice"] == "slice 6 of 8"
    assert [view["caption"] for view in shown["views"]] == [
        "Prediction",
        "Ground truth, from 0 to 100",
        "Difference, up to ±25",
    ]
    black, grey, white, orange, blue = [0] * 3, [128] * 3, [255] * 3, [255, 150, 30], [60, 160, 255]
    expected = [
        [[white, black], [black, grey]],
        [[grey, grey], [black, grey]],
        [[orange, blue], [black, black]],
    ]
    np.testing.assert_allclose(quarters, expected, atol=3)


def test_an_error_in_drawing_costs_only_the_pictures(score, monkeypatch):
    monkeypatch.setattr(pictures, "draw_case", lambda *arguments: 1 / 0)
    result = score({"a.nii.gz": volume(TRUE + 1)}, {"a.nii.gz": volume(TRUE)})
    assert (result.metrics["mae"], result.artifacts) == (1, [])
