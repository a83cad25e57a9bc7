"""From an empty site to an algorithm's score on real label maps, in Chromium, with wrong turns."""

import json
import subprocess

import pytest
from playwright.sync_api import expect

from tests.support.container_images import tar_of, write_image
from tests.support.data import real_data
from tests.support.files import read_folder, write, zipped
from tests.support.running_site import MEDALIST
from tests.support.servers import wait_for
from tests.system.browser.test_accessibility import faults
from tests.system.browsing import click, create_from_template, look, sign_up, upload

EXAMPLE = "amos_0540"
# The inputs are imperfect label maps, so an algorithm that copies them gets a score between 0 and 1.
COPYING = """
echo "Loaded $(cat /opt/ml/model/name.txt)"
[ -f /opt/ml/model/name.txt ] || { echo "<b>No weights</b>"; exit 7; }
ls /input
sleep 2
cp /input/* /output/
"""


def medalist(site, *arguments):
    environment = site.environment | {"MEDALIST_CONFIG": str(site.folder / "client")}
    return subprocess.run([*MEDALIST, *map(str, arguments)], env=environment, capture_output=True, text=True)


def set_up_the_phase(olga, site, truth, inputs):
    create_from_template(olga, site, "blank", title="Organs 2027", slug="organs")
    olga.goto(f"{site.url}/challenges/organs/manage/details/")
    olga.fill("[name=description]", "Segment the organs.")
    olga.fill("[name=rules]", "One team per person.")
    click(olga, "Save")
    olga.goto(f"{site.url}/challenges/organs/manage/tasks/new/")
    olga.fill("[name=title]", "Organ segmentation")
    olga.fill("[name=slug]", "ct")
    olga.select_option("[name=kind]", "segmentation")
    click(olga, "Save")
    click(olga, "Add a phase")
    olga.fill("[name=title]", "Test")
    olga.fill("[name=slug]", "test")
    olga.select_option("[name=feedback]", "cases")
    olga.get_by_label("Take algorithms").check()
    olga.get_by_label("Show running time and memory").check()
    click(olga, "Save")
    olga.goto(f"{site.url}/challenges/organs/manage/")
    click(olga, "Upload ground truth")

    # She forgets the examples, then the inputs, and then gives the ground truth as inputs.
    report = olga.locator("[data-report]")
    olga.set_input_files("[name=file]", truth)
    olga.get_by_label("Time (s)").fill("90")
    click(olga, "Validate")
    expect(report).to_contain_text("Examples: Give the id of at least one case")
    olga.get_by_label("Examples").fill(EXAMPLE)
    click(olga, "Validate")
    expect(report).to_contain_text("needs an archive of the cases' inputs too")
    olga.get_by_label("Hidden inputs").set_input_files(
        write(truth.with_name("scans.zip"), truth.read_bytes())
    )
    olga.mouse.click(0, 0)  # The walk by keyboard starts at the top of the page.
    found = faults(olga, "algorithm-form")
    click(olga, "Validate")
    expect(olga.locator("#ground-truth > .note.error")).to_contain_text("an algorithm could read the answer")
    expect(olga.get_by_label("Time (s)")).to_have_value("90")
    olga.get_by_label("Hidden inputs").set_input_files(inputs)
    click(olga, "Validate")
    expect(olga.locator("#summary")).to_contain_text("90 s for each run")
    found += faults(olga, "algorithm-truth")
    click(olga, "Overview")
    click(olga, "Publish")
    return found


@pytest.mark.long
@pytest.mark.mainly_on("embedded")
def test_an_uploaded_image_scores_as_medalist_score_scores_its_outputs(site, new_page, tmp_path):
    labels, warped = real_data("segmentation/truth"), real_data("segmentation/warped")
    truth = write(tmp_path / "labels.zip", zipped(read_folder(labels)))
    inputs = write(tmp_path / "inputs.zip", zipped(read_folder(warped)))
    image = write_image(tmp_path / "copying.tar.gz", COPYING, compression="gzip")
    weights = write(tmp_path / "weights.tar", tar_of({"name.txt": "the first weights"}))
    site.start()
    olga = new_page()
    found = set_up_the_phase(olga, site, truth, inputs)
    truth_page = f"{site.url}/challenges/organs/manage/phases/1/truth/"

    ann = new_page()
    ann.goto(f"{site.url}/accounts/signup/")
    sign_up(ann, "ann", "Sign up")
    click(ann, "Organs 2027")
    ann.check("[name=accept]")
    click(ann, "Join")
    task = f"{site.url}/challenges/organs/tasks/ct/"
    status = ann.locator("#status")

    # She sends results, then an image for a Mac, and then her image without its weights.
    for wrong, problem in (
        (inputs, "inputs.zip is not a container image"),
        (write_image(tmp_path / "mac.tar", COPYING, architecture="arm64"), "arm64"),
        (image, f"failed on the example {EXAMPLE}"),
    ):
        ann.goto(task)
        upload(ann, wrong)
        expect(ann.locator(".problems")).to_contain_text(problem)
        expect(status).to_contain_text("It cost no quota")
    expect(ann.locator("#examples")).to_contain_text("Exit status 7")
    expect(ann.locator("pre.log")).to_contain_text("<b>No weights</b>")
    found += faults(ann, "algorithm-invalid")
    ann.goto(task)
    expect(ann.locator("#quota")).to_contain_text("5 of 5")
    click(ann, "Upload weights, or submit an image again")
    ann.get_by_label("Archive of weights").set_input_files(weights)
    click(ann, "Upload the weights")
    expect(ann.locator("#weights .row")).to_contain_text("weights.tar")
    found += faults(ann, "algorithm-weights")
    ann.goto(task)
    ann.get_by_label("Weights").select_option(index=1)
    upload(ann, image)
    expect(ann.locator("#cases-done")).to_contain_text("1 of 2 cases")
    look(ann, "algorithm-running")
    expect(status).to_contain_text("scored", timeout=120_000)
    ann.get_by_text("Log", exact=True).click()
    expect(ann.locator("pre.log")).to_have_text(f"Loaded the first weights\n{EXAMPLE}.nii.gz\n")
    ann.mouse.click(0, 0)
    found += faults(ann, "algorithm-scored")

    olga.goto(ann.url)
    with olga.expect_download() as download:
        click(olga, "Download the outputs that were scored")
    download.value.save_as(tmp_path / "outputs.zip")
    without_example = f"exclude={json.dumps([EXAMPLE])}"
    expected = []
    hidden = {name: data for name, data in read_folder(warped).items() if EXAMPLE not in name}
    for outputs in (tmp_path / "outputs.zip", write(tmp_path / "by-hand.zip", zipped(hidden))):
        done = medalist(
            site, "score", "segmentation", outputs, "--truth", labels, "--set", without_example, "--json"
        )
        expected.append(json.loads(done.stdout)["metrics"])
    assert expected[0] == expected[1]
    assert 0.2 < expected[0]["dice"] < 0.99
    result = ann.request.get(f"{ann.url}result.json").json()
    assert result["metrics"] == expected[0]
    expect(ann.locator("#score .value")).to_have_text(f"{expected[0]['dice']:.4f}")
    ann.goto(task)
    expect(ann.locator("#quota")).to_contain_text("4 of 5")
    expect(ann.locator("#leaderboard")).to_contain_text("Total time (s)")
    found += faults(ann, "algorithm-task")

    # The organizer runs a case again, and as the admin stops that run and retries the submission.
    submission = olga.url
    click(olga, "All runs, with their logs and outputs")
    expect(olga.locator(".run")).to_have_count(3)
    found += faults(olga, "algorithm-runs")
    olga.get_by_role("button", name="Run again").last.click()
    stop = olga.get_by_role("button", name="Stop copying.tar.gz")
    wait_for(lambda: olga.goto(f"{site.url}/admin/status/") and stop.count(), seconds=60, what="the run")
    look(olga, "algorithm-status")
    stop.click()
    expect(olga.locator(".messagelist")).to_contain_text("The algorithm is stopped")
    olga.goto(truth_page)
    click(olga, "Retry")
    olga.goto(submission)
    expect(olga.locator("#score .value")).to_have_text(f"{expected[0]['dice']:.4f}", timeout=120_000)

    # From a terminal, other weights are sent without the image.
    token = site.django("token_of", "ann")
    assert medalist(site, "login", site.url, "--token", token).returncode == 0
    failed = medalist(site, "submit", "organs/ct", image, "--wait")
    assert (failed.returncode, "  <b>No weights</b>" in failed.stdout) == (3, True), failed
    write(tmp_path / "model" / "name.txt", b"the second weights")
    assert medalist(site, "check", "organs/ct", image, "--weights", tmp_path / "model").returncode == 0
    for is_repeat in (False, True):
        done = medalist(
            site, "submit", "organs/ct", image, "--weights", tmp_path / "model", "--wait", "--json"
        )
        answer = json.loads(done.stdout)
        assert (answer["metrics"], answer["repeat"]) == (expected[0], is_repeat), done
        assert "Loaded the second weights" in answer["algorithm"]["examples"][0]["log"]
        assert "already has copying.tar.gz" in done.stderr
        assert ("already has model.zip" in done.stderr) == is_repeat
        assert ("Stage 4 of 6: Running on the hidden cases." in done.stderr) != is_repeat
    assert found == []
