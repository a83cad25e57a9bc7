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

from tests.support.data import real_data
from tests.support.files import write, zipped
from tests.support.label_maps import by_itk, itk_image, picture
from tests.support.running_site import RunningSite
from tests.system.browsing import log_in, look

SPLEEN, LIVER = 1, 6  # AMOS's labels.
PLANES = {"Axial": 2, "Coronal": 1, "Sagittal": 0}
BLUE, YELLOW = "#2f9bff", "#ffd21f"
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


def on_screen(page, shape, pixel_mm):
    """Return the colour at the centre of each voxel of a slice that is fitted into the canvas."""
    pixels = np.asarray(Image.open(io.BytesIO(page.locator("canvas").screenshot())).convert("RGB"), int)
    size_mm = np.multiply(shape, pixel_mm)
    scale = min(pixels.shape[:2] / size_mm)
    rows, columns = (
        (
            pixels.shape[axis] / 2
            + scale * ((np.arange(shape[axis]) + 0.5) * pixel_mm[axis] - size_mm[axis] / 2)
        )
        for axis in (0, 1)
    )
    return pixels[np.ix_(rows.astype(int), columns.astype(int))]


def slice_on_screen(page, image, plane):
    through = PLANES[plane]
    shape, zooms = (np.delete(each, through)[::-1] for each in (image.shape, image.header.get_zooms()))
    return on_screen(page, shape, zooms)


def having(pixels, colour):
    return np.abs(pixels - ImageColor.getrgb(colour)).max(axis=2) <= 3


def colour_of(page, label):
    return json.loads(page.text_content("#image-browser-data"))["labels"][str(label)]["colour"]


def overlap(one, other):
    return (one & other).sum() / (one | other).sum()


def choose(page, **values):
    for name, value in values.items():
        field = page.locator(f"#image-browser [name={name}]")
        field.fill(value) if field.get_attribute("type") == "range" else field.select_option(label=value)


def check_orientation(page, study, case, planes):
    study.show(page, f"case={case}")
    for plane in planes:
        # Slices are numbered as in the ground truth's file. In `turned`, all three axes run backwards.
        index = {"Axial": 60, "Coronal": 90, "Sagittal": 130}[plane]
        number = index + 1 if case == "amos" else study.truth.shape[PLANES[plane]] - index
        choose(page, plane=plane, fill="This submission", outline="Nothing", opacity="1")
        page.get_by_label(plane, exact=True).fill(str(number))
        pixels = slice_on_screen(page, study.scan, plane)
        look(page, f"images-{case}-{plane}")
        predicted, true, scan = (
            as_radiologists_see(each, plane, index) for each in (study.warped, study.truth, study.scan)
        )
        liver = having(pixels, colour_of(page, LIVER))
        assert overlap(liver, predicted == LIVER) > 0.98
        assert np.corrcoef(pixels[predicted == 0, 0], scan[predicted == 0])[0, 1] > 0.95
        if plane != "Sagittal":  # The liver is on the patient's right, and the spleen on their left.
            spleen = having(pixels, colour_of(page, SPLEEN))
            assert np.nonzero(liver)[1].mean() < liver.shape[1] / 2 < np.nonzero(spleen)[1].mean()

        choose(page, outline="The ground truth")
        page.get_by_role("radio", name="liver").check()
        page.get_by_label("Fill only the differences").check()
        page.get_by_label(plane, exact=True).fill(str(number))
        pixels = slice_on_screen(page, study.scan, plane)
        look(page, f"images-{case}-{plane}-differences")
        assert overlap(having(pixels, BLUE), (predicted == LIVER) & (true != LIVER)) > 0.95
        assert overlap(having(pixels, YELLOW), (predicted != LIVER) & (true == LIVER)) > 0.95
        page.get_by_label("Fill only the differences").uncheck()
        choose(page, fill="Nothing")
        outline = having(np.asarray(slice_on_screen(page, study.scan, plane)), colour_of(page, LIVER))
        full = np.asarray(Image.open(io.BytesIO(page.locator("canvas").screenshot())).convert("RGB"), int)
        assert_outlines(having(full, colour_of(page, LIVER)), true == LIVER, study.scan, plane)
        page.get_by_role("radio", name="All").check()


@pytest.mark.slow
def test_a_real_label_map_lies_over_its_scan_as_radiologists_see_it(study, new_page):
    check_orientation(study.log_in(new_page()), study, "amos", ["Axial"])
