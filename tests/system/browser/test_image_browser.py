"""The image browser in Chromium, with real scans. Expected pixels come from nibabel and from anatomy."""

import io
import json

import nibabel as nib
import numpy as np
import pytest
from axe_playwright_python.sync_playwright import Axe
from nibabel.orientations import axcodes2ornt, io_orientation, ornt_transform
from PIL import Image, ImageColor
from playwright.sync_api import expect
from scipy import ndimage

from tests.support.data import real_data
from tests.support.files import write, zipped
from tests.support.label_maps import by_itk, itk_image, picture
from tests.support.running_site import RunningSite
from tests.system.browsing import log_in, look

pytestmark = pytest.mark.long  # Chromium draws in software here, which takes seconds for each case.

SPLEEN, LIVER = 1, 6  # AMOS's labels.
PLANES = {"Axial": 2, "Coronal": 1, "Sagittal": 0}
BLUE, YELLOW = "#2f9bff", "#ffd21f"
CROSS = ndimage.generate_binary_structure(2, 1)
READY = "#image-browser[data-state=ready]"


def load(name):
    return nib.load(real_data(f"segmentation/{name}.nii.gz"))


def stored_as(image, codes):
    return image.as_reoriented(ornt_transform(io_orientation(image.affine), axcodes2ornt(codes)))


def as_radiologists_see(image, plane, index):
    """Rows run from anterior or superior, and columns from the patient's right, or from anterior."""
    return np.asarray(nib.as_closest_canonical(image).dataobj).take(index, PLANES[plane]).T[::-1, ::-1]


class Study:
    """A running site with an MRI in two axis orders and a CT, and two submissions of one team."""

    def __init__(self, site, folder):
        self.site = site
        self.scan, self.truth, self.warped = map(
            load, ("other/amos_0540_scan", "truth/amos_0540", "warped/amos_0540")
        )
        self.ct, full, fast = (
            load(f"other/small_ct_{name}") for name in ("scan", "full_model", "fast_model")
        )
        truth = {
            "images/amos.nii": self.scan,
            "labels/amos.nii": self.truth,
            "images/turned.nii": stored_as(self.scan, "LPS"),
            "labels/turned.nii": stored_as(self.truth, "ILP"),
            "images/small.nii": self.ct,
            "labels/small.nii": full,
        }
        files = {name: image.to_bytes() for name, image in truth.items()}
        self.task = site.add_task("segmentation", write(folder / "truth.zip", zipped(files)), preset="amos")
        [site.token] = site.django("add_teams", 1, "secret")
        site.django("change_phases", {"feedback": "full", "scans_public": True})
        turned = stored_as(self.warped, "PSR")
        sent = by_itk("amos.mha", itk_image(np.asarray(turned.dataobj), turned.affine))
        sent |= {"turned.nii": self.warped.to_bytes(), "small.nii": fast.to_bytes()}
        perfect = {name.removeprefix("labels/"): data for name, data in files.items() if "labels/" in name}
        self.submission, self.perfect = self.submit(self.task, sent), self.submit(self.task, perfect)

    def submit(self, task, files):
        submission = self.site.submit(task, zipped(files), "predictions.zip")
        assert self.site.outcome(submission, seconds=300)["status"] == "scored"
        return submission

    def log_in(self, page):
        log_in(page, f"{self.site.url}/", "team0", "secret")
        return page

    def show(self, page, query, submission=None):
        page.goto(f"{self.site.url}/submissions/{submission or self.submission}/images/?{query}")
        page.wait_for_selector(READY, timeout=120_000)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("images")
    real_data("segmentation")
    with RunningSite(folder).premigrated() as site:
        yield Study(site.start(), folder)


def canvas_of(page):
    return np.asarray(Image.open(io.BytesIO(page.locator("canvas").screenshot())).convert("RGB"), int)


def at_voxels(pixels, image, plane="Axial"):
    """Pick the pixel at the centre of each voxel of a slice that is fitted into the canvas."""
    shape, voxel_mm = (
        np.delete(each, PLANES[plane])[::-1] for each in (image.shape, image.header.get_zooms())
    )
    steps = voxel_mm * min(pixels.shape[:2] / (shape * voxel_mm))
    rows, columns = (
        side / 2 + step * (np.arange(count) + 0.5 - count / 2)
        for side, step, count in zip(pixels.shape, steps, shape, strict=False)
    )
    return pixels[np.ix_(rows.astype(int), columns.astype(int))]


def having(pixels, colour):
    return np.abs(pixels - ImageColor.getrgb(colour)).max(axis=2) <= 3


def colour_of(page, label):
    return json.loads(page.text_content("#image-browser-data"))["labels"][str(label)]["colour"]


def overlap(one, other):
    return (one & other).sum() / (one | other).sum()


def choose(page, **values):
    for name, value in values.items():
        field = page.locator(f"#image-browser [name={name}]")
        if field.get_attribute("type") == "range":
            field.fill(value)
        else:
            field.select_option(label=value)


def slider(page, plane):
    return page.get_by_role("slider", name=plane)


def assert_lies_right(page, study, case, plane):
    index = {"Axial": 60, "Coronal": 70, "Sagittal": 130}[plane]
    predicted, true, scan = (
        as_radiologists_see(each, plane, index) for each in (study.warped, study.truth, study.scan)
    )
    choose(page, plane=plane, fill="This submission", outline="Nothing", opacity="1")
    # Slices are numbered as in the ground truth's file. In `turned`, all three axes run backwards.
    slider(page, plane).fill(str(index + 1 if case == "amos" else study.truth.shape[PLANES[plane]] - index))
    pixels = at_voxels(canvas_of(page), study.scan, plane)
    liver = having(pixels, colour_of(page, LIVER))
    assert overlap(liver, predicted == LIVER) > 0.99
    assert np.corrcoef(pixels[predicted == 0, 0], scan[predicted == 0])[0, 1] > 0.98
    if plane != "Sagittal":  # The liver is on the patient's right, and the spleen on their left.
        spleen = having(pixels, colour_of(page, SPLEEN))
        assert np.nonzero(liver)[1].mean() < liver.shape[1] / 2 < np.nonzero(spleen)[1].mean()

    choose(page, fill="Nothing", outline="The ground truth")
    is_coloured = np.ptp(canvas_of(page), axis=2) > 30
    reach = 2 * round(len(is_coloured) / len(true) / 2) + 5  # From a voxel's centre to beyond its edges.
    near_outline = at_voxels(ndimage.maximum_filter(is_coloured, reach), study.scan, plane)
    is_edge = ndimage.maximum_filter(true, footprint=CROSS) != ndimage.minimum_filter(true, footprint=CROSS)
    assert near_outline[is_edge].mean() > 0.99
    assert not near_outline[~ndimage.binary_dilation(is_edge | is_cut(true), iterations=4)].any()


def is_cut(labels):
    """Mark the labelled voxels on the border of a slice, where an outline may run too."""
    return (labels > 0) & ~np.pad(np.ones(np.subtract(labels.shape, 2), bool), 1)


@pytest.mark.parametrize("case", ["amos", "turned"])
def test_a_real_label_map_lies_over_its_scan_as_radiologists_see_it(study, new_page, case):
    page = study.log_in(new_page())
    study.show(page, f"case={case}")
    for plane in PLANES:
        assert_lies_right(page, study, case, plane)


def test_the_keys_find_the_worst_slice_and_the_differences_from_another_submission(study, new_page):
    page = study.log_in(new_page())
    study.show(page, f"case=amos&with={study.perfect}")
    predicted, true = (np.asarray(each.dataobj) for each in (study.warped, study.truth))
    counts = (predicted != true).sum(axis=(0, 1))
    expect(page.locator("output")).to_have_text(
        f"{counts.max():,} voxels differ in axial slice {counts.argmax() + 1}."
    )

    page.get_by_role("radio", name="liver").check()
    worst = ((predicted == LIVER) != (true == LIVER)).sum(axis=(0, 1)).argmax()
    choose(page, opacity="1")
    page.focus("canvas")
    for key in ("a", "PageUp", "ArrowDown"):
        page.keyboard.press(key)
    expect(slider(page, "Axial")).to_have_value(str(worst + 10))
    for key in "wd":
        page.keyboard.press(key)
    expect(slider(page, "Axial")).to_have_value(str(worst + 1))
    ours, theirs = (
        as_radiologists_see(each, "Axial", worst) == LIVER for each in (study.warped, study.truth)
    )
    for only_ours, only_theirs in ((BLUE, YELLOW), (YELLOW, BLUE)):
        pixels = at_voxels(canvas_of(page), study.scan)
        assert overlap(having(pixels, only_ours), ours & ~theirs) > 0.99
        assert overlap(having(pixels, only_theirs), theirs & ~ours) > 0.99
        page.keyboard.press("x")

    page.keyboard.press("n")
    expect(page.locator("h1")).to_have_text("turned")
    page.wait_for_selector(READY, timeout=120_000)
    expect(page.locator("canvas")).to_be_focused()
    expect(page.get_by_label("Compare with")).to_have_value(study.perfect)
    expect(page.locator("output")).to_contain_text(f"in axial slice {len(counts) - counts.argmax()}.")


def test_a_ct_gets_its_windows_and_the_page_passes_axe_on_a_phone(study, new_page):
    page = study.log_in(new_page())
    study.show(page, "case=small")
    choose(page, plane="Axial", fill="Nothing", outline="Nothing")
    slider(page, "Axial").fill("16")
    units = as_radiologists_see(study.ct, "Axial", 15)
    for window, (level, width) in (("Soft tissue", (40, 400)), ("Lung", (-600, 1500))):
        choose(page, window=window)
        expected = np.clip((units - level) / width + 0.5, 0, 1) * 255
        # A few pixels have the letters of the orientation.
        assert np.percentile(np.abs(at_voxels(canvas_of(page), study.ct)[..., 0] - expected), 99.5) <= 3
    for scheme, width in (("light", 1280), ("dark", 375)):
        page.emulate_media(color_scheme=scheme)
        page.set_viewport_size({"width": width, "height": 800})
        look(page, f"images-{scheme}")
        assert [each["id"] for each in Axe().run(page).response["violations"]] == []
        assert page.evaluate("() => document.documentElement.scrollWidth") == width


def test_a_picture_is_shown_as_a_picture_viewer_shows_it(study, new_page, tmp_path):
    rows, columns = np.mgrid[:30, :40]
    photograph, mask = np.uint8(5 * columns + rows), np.uint8((rows < 10) & (columns < 15))
    truth = {"images/a.png": picture(photograph), "masks/a.png": picture(mask)}
    token = study.site.token
    task = study.site.add_task("segmentation", write(tmp_path / "truth.zip", zipped(truth)), slug="flat")
    study.site.token = token
    study.site.django("change_phases", {"scans_public": True})
    page = study.log_in(new_page())
    study.show(page, "", study.submit(task, {"a.png": picture(mask)}))
    expect(page.get_by_text("The organizers keep the ground truth of this phase hidden.")).to_be_visible()
    choose(page, opacity="1")
    look(page, "images-flat")
    pixels = at_voxels(canvas_of(page), nib.Nifti1Image(photograph.T[..., None], np.eye(4)))
    assert np.array_equal(having(pixels, colour_of(page, 1)), mask)
    assert np.percentile(np.abs(pixels[..., 0] - photograph)[mask == 0], 99) <= 2


def test_a_browser_without_webgl2_is_told_so(study, new_page):
    page = study.log_in(new_page())
    page.add_init_script("HTMLCanvasElement.prototype.getContext = () => null")
    page.goto(f"{study.site.url}/submissions/{study.submission}/images/")
    expect(page.get_by_text("The image browser needs WebGL2")).to_be_visible()
    expect(page.get_by_role("row", name="liver")).to_be_visible()
