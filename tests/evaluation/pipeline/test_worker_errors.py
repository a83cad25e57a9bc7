"""A full disk or a lack of memory on the worker never makes a submission invalid, or lowers its score."""

import errno
import itertools
from pathlib import Path

import numpy as np
import openpyxl
import pydicom
import pytest
from PIL import ImageFile
from pydicom.data import get_testdata_file
from pydicom.pixels.decoders import rle

from evaluation.intake import open_bundle, read_table
from evaluation.intake.imaging.dicom import decode_pixels, read_dicom
from evaluation.intake.imaging.images import read_image
from tests.support.files import gz, tarred, write, write_folder, zipped
from tests.support.images import noise, saved
from tests.support.scoring import score

ANSWERS = {"answers.csv": b"id,answer\nq1,yes\n", "README": bytes(300_000)}


def raising(error):
    def fail(*arguments, **options):
        raise error

    return fail


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("run.tar.gz", gz(tarred(ANSWERS))),
        ("run.zip", zipped({"inner.zip": zipped(ANSWERS)})),
        ("run.zip", zipped({"inner.tgz": gz(tarred(ANSWERS))})),
    ],
    ids=["tar.gz", "zip in zip", "tar.gz in zip"],
)
def test_a_disk_that_fills_at_any_point_of_unpacking_gives_no_result(tmp_path, monkeypatch, name, data):
    truth = write_folder(tmp_path / "truth", {"questions.csv": ANSWERS["answers.csv"]})
    run, really_open = write(tmp_path / name, data), Path.open

    def score_with_room_for(count):
        writes = itertools.count()

        def open_unless_full(path, mode="r", *arguments, **options):
            if mode[0] != "r" and next(writes) == count:
                refused.append(count)
                raise OSError(errno.ENOSPC, "No space left on device")
            return really_open(path, mode, *arguments, **options)

        monkeypatch.setattr(Path, "open", open_unless_full)
        try:
            return score(run, truth, kind="vqa").metrics["accuracy"]
        except OSError as error:
            return errno.errorcode[error.errno]

    refused = []
    outcomes = [score_with_room_for(count) for count in range(20)]
    assert 0 < len(refused) < 20
    assert outcomes == ["ENOSPC"] * len(refused) + [1] * (20 - len(refused))


@pytest.mark.parametrize("error", [MemoryError(), OSError("out of memory when reading image file")])
def test_an_image_is_not_blamed_for_a_lack_of_memory(tmp_path, monkeypatch, error):
    path = write(tmp_path / "a.png", saved(noise(0)))
    monkeypatch.setattr(ImageFile.ImageFile, "load", raising(error))
    with open_bundle(path) as files, pytest.raises(MemoryError):
        read_image(files, "a.png")


def test_a_workbook_is_not_blamed_for_a_lack_of_memory_that_openpyxl_wraps(tmp_path, monkeypatch):
    def load_workbook(*arguments, **options):
        openpyxl.descriptors.base._convert(type("Huge", (), {"__init__": raising(MemoryError())}), "text")

    openpyxl.Workbook().save(tmp_path / "a.xlsx")
    monkeypatch.setattr(openpyxl, "load_workbook", load_workbook)
    with open_bundle(tmp_path / "a.xlsx") as files, pytest.raises(MemoryError):
        read_table(files, "a.xlsx", columns=["id"])


@pytest.mark.parametrize(
    "allocate", [lambda *_: bytearray(2**60), lambda *_: np.empty(2**60, np.uint8)], ids=["python", "numpy"]
)
def test_a_dicom_file_is_not_blamed_for_its_decoders_lack_of_memory(tmp_path, monkeypatch, allocate):
    dataset = pydicom.dcmread(get_testdata_file("CT_small.dcm", download=False))
    dataset.compress(pydicom.uid.RLELossless, encoding_plugin="pydicom")
    dataset.save_as(tmp_path / "a.dcm")
    with open_bundle(tmp_path / "a.dcm") as files:
        dataset = read_dicom(files, "a.dcm", pixels=True)
    assert decode_pixels(dataset, "a.dcm").shape == (128, 128)
    monkeypatch.setattr(rle, "_rle_decode_frame", allocate)
    with pytest.raises(MemoryError):
        decode_pixels(dataset, "a.dcm")
