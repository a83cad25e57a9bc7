"""An organizer tries a detection and a reconstruction task from their templates, in Chromium, with wrong
turns.
"""

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.support.data import real_data
from tests.support.files import nifti, read_folder, write, zipped
from tests.system.browsing import click, create_from_template, look, upload

pytestmark = [pytest.mark.long, pytest.mark.parametrize("site", ["embedded"], indirect=True)]


def validate(page, path):
    page.set_input_files("[name=file]", path)
    click(page, "Validate")


def test_luna16_gives_the_published_cpm_and_a_froc_curve(site, new_page, tmp_path):
    files = read_folder(real_data("challenges/luna16"))
    marks = write(tmp_path / "marks.csv", files.pop("dpn26bs32.csv"))
    olga = new_page()
    create_from_template(olga, site.start(), "luna16", title="Nodules 2027", slug="nodules")
    click(olga, "Upload ground truth")
    validate(olga, write(tmp_path / "annotations.csv", files["newannotations.csv"]))
    expect(olga.locator(".note.error")).to_contain_text("Add a file cases.csv")
    look(olga, "nodules-refused")
    validate(olga, write(tmp_path / "luna16.zip", zipped(files)))
    expect(olga.locator("#summary")).to_contain_text("888")
    look(olga, "nodules-truth")
    click(olga, "Detection, Validation")
    upload(olga, marks)
    expect(olga.locator(".figures .value").first).to_have_text("0.8420")
    expect(olga.locator("#charts h2")).to_contain_text("FROC")
    look(olga, "nodules-result")


def test_synthrad_gives_the_known_values_and_pictures(site, new_page, tmp_path):
    i, j, k = np.indices((8, 12, 12))
    true = (7 * i + 3 * j**2 + 11 * k) % 50
    ct, synthetic = (
        nifti((90 * each - 1100).astype(np.int16)) for each in (true, true + (i + 2 * j + k) % 5 - 2)
    )
    truth = {"Task1/brain/1BA001/ct.nii": ct, "Task1/brain/1BA001/mr.nii": synthetic}
    olga = new_page()
    create_from_template(olga, site.start(), "synthrad2023", title="Synthetic CT 2027", slug="sct")
    click(olga, "Upload ground truth")
    validate(olga, write(tmp_path / "no-masks.zip", zipped(truth)))
    expect(olga.locator(".note.error")).to_contain_text("mask")
    look(olga, "sct-refused")
    truth["Task1/brain/1BA001/mask.nii"] = nifti((j >= 4).astype(np.uint8))
    validate(olga, write(tmp_path / "Task1.zip", zipped(truth)))
    expect(olga.locator("#summary")).to_be_visible()
    look(olga, "sct-truth")
    click(olga, "Reconstruction, Validation")
    upload(olga, write(tmp_path / "sct_1BA001.nii", synthetic))
    expect(olga.locator(".figures .value")).to_have_text(["108.1641", "30.5807", "0.9967"])
    expect(olga.locator(".gallery img")).to_have_count(3)
    look(olga, "sct-result")
