"""Deflate64, xz and bzip2. test_bundle.py also runs its tests of every format on them."""

import bz2
import lzma
import random
import struct
import tarfile
import tracemalloc
import zlib

import pytest

from evaluation.intake import open_bundle
from tests.evaluation.intake.archives.deflate64_zips import deflate64, zip_of_streams, zipped_with_deflate64
from tests.evaluation.intake.test_bundle import contents, flipped, refusal
from tests.support.files import tarred, write, zipped

FILES = {"a.txt": b"first", "b.bin": random.Random(0).randbytes(20_000)}
TAR = tarred(FILES)
COMPRESSORS = {"xz": lambda data: lzma.compress(data, preset=0), "bz2": bz2.compress}
each_compression = pytest.mark.parametrize("suffix", COMPRESSORS)


def copies(*matches):
    """Write by hand a last block with fixed codes (RFC 1951, 3.2.6) that only copies earlier bytes.

    Deflate64 gives the length code 285 sixteen extra bits, and adds the distance codes 30 and 31.
    """
    bits = "1" + "10"
    for length, distance in matches:
        code, base, extra = (0, 1, 0) if distance == 1 else (31, 49_153, 14)
        bits += "11000101" + f"{length - 3:016b}"[::-1]
        bits += f"{code:05b}" + f"{distance - base:014b}"[::-1][:extra]
    bits += "0000000"
    return int(bits[::-1], 2).to_bytes((len(bits) + 7) // 8, "little")


def stored_block(data):
    return struct.pack("<BHH", 0, len(data), len(data) ^ 0xFFFF) + data


def test_lengths_and_distances_beyond_plain_deflate(tmp_path):
    start = random.Random(1).randbytes(60_000)
    expected = start + start[:50_000] + start[49_999:50_000] * 65_538
    stream = stored_block(start) + copies((50_000, 60_000), (65_538, 1))
    assert contents(write(tmp_path / "run.zip", zip_of_streams({"a": (stream, expected)}))) == {"a": expected}


def peak_and_lasting_bytes(action):
    tracemalloc.start()
    try:
        action()
        lasting, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    return peak, lasting


def test_deflate64_bomb_stops_at_its_declared_size(tmp_path):
    stream = stored_block(b"x") + copies(*[(65_538, 1)] * 3_000)  # 197 MB.
    path = write(tmp_path / "run.zip", zip_of_streams({"bomb": (stream, b"x" * 100)}))
    assert "bomb is damaged (it is larger than the zip declares)" in refusal(path).message
    assert peak_and_lasting_bytes(lambda: refusal(path))[0] < 60 * 10**6


def test_reading_deflate64_keeps_none_of_its_input_in_memory(tmp_path):
    path = write(tmp_path / "run.zip", zipped_with_deflate64({"a": random.Random(2).randbytes(1_000_000)}))
    with open_bundle(path) as bundle:
        assert peak_and_lasting_bytes(bundle.digest)[1] < 100_000


@pytest.mark.parametrize(
    ("stream", "claimed", "words"),
    [
        (deflate64(b"first"), b"other", "its checksum is wrong"),
        (deflate64(b"first"), b"first and more", "its checksum is wrong"),
        (deflate64(FILES["b.bin"])[:9_000], FILES["b.bin"], "is cut off"),
        (b"", b"first", "is cut off"),
        (b"\x07", b"first", "its compressed data is invalid"),
    ],
    ids=["other", "shorter", "cut", "nothing", "invalid"],
)
def test_damaged_deflate64_entry_is_refused(tmp_path, stream, claimed, words):
    assert words in refusal(write(tmp_path / "run.zip", zip_of_streams({"a": (stream, claimed)}))).message


@each_compression
def test_several_streams_and_padding_are_one_tar(tmp_path, suffix):
    parts = (COMPRESSORS[suffix](part) for part in (TAR[:100], TAR[100:9_000], b"", TAR[9_000:]))
    assert contents(write(tmp_path / "upload", bytes(4).join(parts) + bytes(70_000))) == FILES


@pytest.mark.parametrize("name", ["a.tar.xz", "a.txz", "a.tar.bz2", "a.tbz2", "a.TBZ"])
def test_inside_a_zip_it_is_a_folder(tmp_path, name):
    inner = COMPRESSORS["xz" if "xz" in name else "bz2"](TAR)
    found = contents(write(tmp_path / "run.zip", zipped({name: inner})))
    assert found == {f"{name}/{entry}": data for entry, data in FILES.items()}


@each_compression
def test_cut_off_anywhere_or_damaged_is_refused(tmp_path, suffix):
    data, path = COMPRESSORS[suffix](TAR), tmp_path / f"run.tar.{suffix}"
    for length in (12, 40, len(data) // 2, len(data) - 12, len(data) - 1):
        assert refusal(write(path, data[:length])).code == "cut-off"
    for position in (len(data) // 2, len(data) - 3):
        assert refusal(write(path, flipped(data, position))).code in ("damaged", "compression")


@each_compression
@pytest.mark.parametrize("text", [b"{}", b"{}" * 1_000])
def test_compressed_file_that_is_no_tar_is_named(tmp_path, suffix, text):
    error = refusal(write(tmp_path / f"answers.json.{suffix}", COMPRESSORS[suffix](text)))
    assert error.message.startswith(f"answers.json.{suffix} is a .{suffix} file with no tar archive inside.")


def with_dictionary(exponent):
    """Declare a dictionary of 2**exponent bytes in the header of the first block."""
    data = bytearray(COMPRESSORS["xz"](TAR))
    assert data[12:16] == b"\x02\x00\x21\x01"
    data[16] = 2 * (exponent - 12)
    data[20:24] = struct.pack("<I", zlib.crc32(data[12:20]))
    return data


def test_xz_dictionary_is_bounded(tmp_path):
    assert contents(write(tmp_path / "run.tar.xz", with_dictionary(28))) == FILES
    error = refusal(write(tmp_path / "run.tar.xz", with_dictionary(29)))
    assert error.message.startswith("run.tar.xz needs more than 300 MB of memory to unpack.")


@each_compression
def test_entry_that_would_unpack_too_slowly_is_refused_by_its_header(tmp_path, suffix):
    huge = tarfile.TarInfo("huge")
    huge.size = 4 * 10**9 + 1
    error = refusal(write(tmp_path / "upload", COMPRESSORS[suffix](huge.tobuf() + bytes(100_000))))
    assert error.message.startswith("upload holds more than 4 GB in xz or bzip2")


@each_compression
def test_work_that_yields_no_bytes_is_bounded_too(tmp_path, suffix):
    compress = COMPRESSORS[suffix]
    path = write(tmp_path / "upload", compress(TAR) + compress(b"") * 20)
    assert contents(path, slow_streams=20) == FILES
    assert "more than 19 xz or bzip2 streams" in refusal(path, slow_streams=19).message
    padded = write(path, compress(TAR) + bytes(3 * 10**6))
    assert "more than 2 MB in xz or bzip2" in refusal(padded, slow_bytes=2 * 10**6).message
