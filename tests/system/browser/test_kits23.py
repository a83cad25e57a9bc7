"""From an empty site to KiTS23's official numbers, in Chromium, with a newcomer's wrong turns."""

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.support.data import real_data
from tests.support.files import nifti, read_folder, write, zipped
from tests.support.kits23 import OFFICIAL, shifted_predictions
from tests.system.browsing import click, create_from_template, look, sign_up, upload


@pytest.mark.long
def test_a_kits23_challenge_from_its_template_gives_the_official_numbers(site, new_page, tmp_path):
    layout = {
        f"kits23/dataset/{name}": data for name, data in read_folder(real_data("challenges/kits23")).items()
    }
    small = nifti(np.ones((4, 4, 4), np.uint8))
    layout["kits23/dataset/case_00061/instances/kidney_instance-1_annotation-1.nii.gz"] = small
    layout["kits23/dataset/kits23.json"] = b"[]"
    site.start()
    olga = new_page()
    create_from_template(olga, site, "kits23", title="Kidneys 2027", slug="kidneys")

    for phase in ("validation", "test"):
        click(olga, "Upload ground truth")
        expect(olga.locator("[name=settings-preset]")).to_have_value("kits23")
        olga.set_input_files("[name=file]", write(tmp_path / "kits23.zip", zipped(layout)))
        if phase == "validation":  # She looks at another preset, and comes back. What she typed stays.
            olga.fill("[name=settings-exclude]", "case_99999")
            olga.select_option("[name=settings-preset]", "autopet")
            expect(olga.locator("[name=settings-labels]")).to_have_value('{"1": "lesion"}')
            olga.select_option("[name=settings-preset]", "kits23")
            expect(olga.locator("[name=settings-labels]")).to_have_value(
                '{"1": "kidney", "2": "tumor", "3": "cyst"}'
            )
            look(olga, "kits-settings")
            click(olga, "Validate")
            expect(olga.locator(".note.error")).to_contain_text("exclude names case_99999")
            olga.fill("[name=settings-exclude]", "")
        click(olga, "Validate")
        expect(olga.locator("#summary")).to_contain_text(
            "kidney_and_mass (1 + 2 + 3), mass (2 + 3), tumor (2)"
        )
        expect(olga.locator("#summary .warning")).to_have_count(0)
        look(olga, "kits-truth")
        click(olga, "Overview")
    click(olga, "Publish")

    ann = new_page()
    ann.goto(f"{site.url}/accounts/signup/")
    sign_up(ann, "ann", "Sign up")
    click(ann, "Kidneys 2027")
    ann.check("[name=accept]")
    click(ann, "Join")
    task = f"{site.url}/challenges/kidneys/tasks/segmentation/?phase=validation"
    ann.goto(task)
    upload(ann, write(tmp_path / "wrong.zip", zipped({"kidney_1.nii.gz": small})))
    expect(ann.locator("main")).to_contain_text("such as case_00061.nii.gz")
    expect(ann.locator("main")).not_to_contain_text("amos")
    look(ann, "kits-invalid")
    ann.goto(task)
    upload(ann, write(tmp_path / "predictions.zip", zipped(shifted_predictions())))

    by_region = np.mean(list(OFFICIAL.values()), axis=0)
    expect(ann.locator(".figures .value")).to_have_text([f"{mean:.4f}" for mean in by_region.mean(axis=0)])
    for row, (dice, nsd) in zip(ann.locator("#parts tbody tr").all(), by_region, strict=True):
        expect(row.locator("td")).to_contain_text([f"{dice:.4f}", f"{nsd:.4f}"])
    look(ann, "kits-result")
    ann.goto(task)
    for mean in by_region.ravel():
        expect(ann.locator("#leaderboard tbody tr")).to_contain_text(f"{mean:.4f}")
    look(ann, "kits-leaderboard")
