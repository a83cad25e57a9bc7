"""fastMRI's files work as published, and HDF5 can neither read the machine's files nor fill memory."""

import struct
import zlib
from contextlib import suppress

import h5py
import numpy as np
import pytest

from evaluation.contract import BadTruth
from evaluation.intake import IntakeError, open_bundle
from evaluation.intake.imaging.hdf5 import open_hdf5
from tests.evaluation.reconstruction.support import PREDICTED, TRUE, errors_of, hdf5
from tests.support.files import tarred, write, zipped

TRUTH = {"file1.h5": hdf5(reconstruction_rss=TRUE)}
NMSE = pytest.approx(np.sum((TRUE - PREDICTED) ** 2) / np.sum(TRUE**2), abs=1e-15)


def huge_kspace(file, key):
    """Declare a k-space of a petabyte, which would fail any attempt to load it."""
    file.create_dataset(key, (2**15, 2**16, 2**16), np.complex64, chunks=(1, 64, 64))


@pytest.mark.parametrize("pack", [None, zipped, tarred])
def test_the_data_sets_files_work_as_published(score, tmp_path, pack):
    def scan(acquisition, patient, **images):
        return hdf5({"acquisition": acquisition, "patient_id": patient}, kspace=huge_kspace, **images)

    truth = {
        "val/file1000000.h5": scan("CORPD_FBK", "7f3a", reconstruction_rss=TRUE),
        # A single-coil file has both images, and is scored against the emulated single coil.
        "val/file1000001.h5": scan("CORPD_FBK", "99c1", reconstruction_esc=TRUE, reconstruction_rss=2 * TRUE),
        "val/file1000002.h5": scan(np.bytes_("CORPDFS_FBK"), "7f3a", reconstruction_rss=PREDICTED),
    }
    sent = dict.fromkeys(
        ["file1000000.h5", "file1000001_v2.h5", "file1000002.h5"], hdf5(reconstruction=PREDICTED)
    )
    if pack:
        sent, truth = write(tmp_path / "sent", pack(sent)), write(tmp_path / "truth", pack(truth))
    result = score(sent, truth, preset="fastmri", threads=2)
    by_acquisition = {name: values["nmse"] for name, values in result.groups["acquisition"].items()}
    assert (by_acquisition, result.problems) == ({"CORPD_FBK": NMSE, "CORPDFS_FBK": 0}, [])
    assert [case.unit for case in result.cases] == ["file1000000", "file1000001", "file1000000"]


def test_both_images_are_cropped_to_the_central_square_of_the_truths_width(score):
    truth = {"file1.h5": hdf5(reconstruction_rss=np.pad(TRUE, [(0, 0), (1, 2), (0, 0)], constant_values=900))}
    sent = {"file1.h5": hdf5(reconstruction=np.pad(PREDICTED, [(0, 0), (6, 7), (2, 3)], constant_values=-5))}
    metrics = score(sent, truth, preset="fastmri").metrics
    assert (metrics["nmse"], metrics["psnr"]) == (NMSE, pytest.approx(30.799280, abs=5e-7))
    [(_, message)] = errors_of(score(sent, truth))
    assert "is 8×25×17 (slices × height × width), but this case needs 8×15×12" in message


@pytest.mark.parametrize(
    ("image", "options"),
    [
        (PREDICTED.astype(">i2"), {}),
        (PREDICTED.astype(np.float16)[:, np.newaxis], {}),
        (PREDICTED, {"chunks": (3, 5, 7)}),
        (PREDICTED, {"compression": "gzip", "shuffle": True, "fletcher32": True}),
        (PREDICTED, {"compression": "lzf", "chunks": (1, 12, 12), "maxshape": (None, 12, 12)}),
        (PREDICTED.astype(np.int8), {"compression": "lzf", "chunks": (1, 1, 12)}),  # These cannot shrink.
    ],
)
def test_the_usual_ways_to_store_an_array_give_the_same_score(score, image, options):
    sent = {"file1.h5": hdf5(options=options, reconstruction=image)}
    assert score(sent, TRUTH, preset="fastmri").metrics["nmse"] == NMSE


def test_a_file_may_begin_with_other_data_as_matlabs_do(score):
    sent = {"file1.h5": bytes(512) + hdf5(reconstruction=PREDICTED)}
    assert score(sent, TRUTH, preset="fastmri").metrics["nmse"] == NMSE


def test_ground_truth_without_a_true_image_is_refused(rubric_of, score):
    truth = {"file1.h5": hdf5(kspace=huge_kspace, reconstruction=TRUE)}
    with pytest.raises(BadTruth, match=r"or reconstruction_rss\. It holds kspace, reconstruction"):
        rubric_of(truth)
    sent = {"file1.h5": hdf5(reconstruction=PREDICTED)}
    assert score(sent, truth, hdf5_dataset="reconstruction", metrics=["nmse"]).metrics == {"nmse": NMSE}


def test_a_mask_comes_from_its_own_file_and_is_never_the_sampling_mask(score):
    truth = {"file1.h5": hdf5(reconstruction_rss=TRUE, mask=np.arange(12) > 5)}
    sent = {"file1.h5": hdf5(reconstruction=PREDICTED)}
    assert score(sent, truth).metrics["mae"] == pytest.approx(np.abs(TRUE - PREDICTED).mean())
    masked = score(sent, truth | {"masks/file1.h5": hdf5(mask=TRUE > 20)})
    assert masked.metrics["mae"] == pytest.approx(np.abs(TRUE - PREDICTED)[TRUE > 20].mean())


def test_a_prediction_cannot_point_at_the_ground_truth(score, folder, tmp_path):
    truth = folder(TRUTH)
    path, raw = str(truth / "file1.h5"), write(tmp_path / "raw", TRUE.tobytes())
    layout = h5py.VirtualLayout(TRUE.shape, float)
    layout[:] = h5py.VirtualSource(path, "reconstruction_rss", TRUE.shape)
    link = h5py.ExternalLink(path, "reconstruction_rss")

    def stored_outside(file, key):
        file.create_dataset(key, TRUE.shape, float, external=[(str(raw), 0, TRUE.nbytes)])

    for entries, words in [
        ({"reconstruction": link}, "only as a link"),
        ({"other": link, "reconstruction": h5py.SoftLink("/other")}, "only as a link"),
        ({"reconstruction": lambda file, key: file.create_virtual_dataset(key, layout)}, "in other files"),
        ({"reconstruction": stored_outside}, "in other files"),
    ]:
        [(code, message)] = errors_of(score({"file1.h5": hdf5(**entries)}, truth))
        assert (code, words in message) == ("encoding", True)


def one_chunk(data):
    def add(file, key):
        dataset = file.create_dataset(key, TRUE.shape, float, chunks=TRUE.shape, compression="gzip")
        dataset.id.write_direct_chunk((0, 0, 0), data)

    return hdf5(reconstruction=add)


def with_a_circle_of_free_blocks():
    data = bytearray(hdf5(reconstruction=PREDICTED))
    first_free_block, heap = struct.unpack_from("<QQ", data, data.index(b"HEAP") + 16)
    struct.pack_into("<Q", data, heap + first_free_block, first_free_block)
    return bytes(data)


def unwritten(shape=TRUE.shape, **options):
    return hdf5(reconstruction=lambda file, key: file.create_dataset(key, shape, float, **options))


@pytest.mark.parametrize(
    ("sent", "words"),
    [
        (b"", "file1.h5 is empty"),
        (b"\x93NUMPY" * 200, "is not an HDF5 file"),
        (hdf5(reconstruction=PREDICTED)[:-50], "is cut off"),
        (hdf5(recon=PREDICTED), "has no array named reconstruction. It holds recon"),
        (hdf5(reconstruction=lambda file, key: file.create_group(key)), "as a group"),
        (hdf5(reconstruction=PREDICTED + 0j), "save the magnitude"),
        (hdf5(reconstruction=np.stack([PREDICTED] * 2, -1)), "in the shape 8×12×12×2"),
        (hdf5(reconstruction=PREDICTED[:7]), "needs 8 slices whose sides are from 12 to 48"),
        (hdf5(reconstruction=PREDICTED[:, :11]), "needs 8 slices whose sides are from 12 to 48"),
        (hdf5(reconstruction=PREDICTED * np.nan), "holds NaN"),
        (hdf5(options={"scaleoffset": 2}, reconstruction=PREDICTED), "other than gzip or LZF"),
        (with_a_circle_of_free_blocks(), "its list of names has no end"),
        (unwritten(), "is cut off"),
        (unwritten(chunks=True), "is cut off"),
        (unwritten((8, 4096, 4096), chunks=True), "sides are from 12 to 48"),
        (unwritten((8, 10**6, 10**6), chunks=True), "over the limit"),
        (unwritten(chunks=(8, 5000, 5000), maxshape=(8, None, None)), "in chunks of 8×5000×5000"),
        (one_chunk(zlib.compress(bytes(10**7))), "does not have the size that it declares"),
        (one_chunk(zlib.compress(bytes(10))), "does not have the size that it declares"),
        (one_chunk(bytes(10**5)), "a chunk is larger than it declares"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unusable_file_makes_the_submission_invalid(score, sent, words):
    [(_, message)] = errors_of(score({"file1.h5": sent}, TRUTH, preset="fastmri"))
    assert words in message


def test_a_zipped_file_is_not_unpacked_past_the_limit(tmp_path):
    with (
        open_bundle(write(tmp_path / "a.zip", zipped(TRUTH))) as bundle,
        pytest.raises(IntakeError, match="over the limit of 1 kB"),
        open_hdf5(bundle, "file1.h5", max_copy_bytes=1000),
    ):
        pass


@pytest.mark.parametrize("options", [{}, {"compression": "gzip"}])
def test_a_damaged_file_raises_nothing_but_an_intake_error(tmp_path, options):
    random, whole = np.random.default_rng(0), hdf5(options=options, reconstruction=PREDICTED)
    read = 0
    for _ in range(200):
        data = np.frombuffer(whole, np.uint8).copy()
        data[random.integers(0, 1600, 3)] = random.integers(0, 256, 3)
        with (
            suppress(IntakeError),
            open_bundle(write(tmp_path / "a.h5", data.tobytes())) as bundle,
            open_hdf5(bundle, "a.h5", max_copy_bytes=0) as file,
        ):
            file.array("reconstruction").read(slice(12), slice(12))
            read += 1
    assert 0 < read < 200
