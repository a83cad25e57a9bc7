"""The gzip reader that skips zeros in the checksum accepts and refuses what Python's `gzip` does."""

import gzip
import io
import re
import struct
import tracemalloc
import zlib

import numpy as np
import pytest

from evaluation.intake import IntakeError
from evaluation.intake.errors import report_damage
from evaluation.intake.imaging.sparse_gzip import SparseGzipReader

DATA = bytes(3_000) + b"liver" * 40 + bytes(5_000) + b"\x01" + bytes(2_500)
PLAIN = gzip.compress(DATA, mtime=0)
_WITH_HEADER_CRC = PLAIN[:3] + b"\x02" + PLAIN[4:10]


def reader_of(compressed):
    return SparseGzipReader(io.BufferedReader(io.BytesIO(compressed)))


def nonzero_ranges(data):
    return [match.span() for match in re.finditer(rb"[^\0]+", data)]


def read_sparsely(compressed, size=1_000):
    """Read a stream to its end, and say after each read where its zeros are."""
    reader, parts = reader_of(compressed), []
    with report_damage("a.gz"):
        while data := reader.read(size):
            reader.zero_outside(data, nonzero_ranges(data))
            parts.append(data)
    assert all(len(part) == size for part in parts[:-1])
    return b"".join(parts)


def with_flag(flag, field):
    return PLAIN[:3] + bytes([flag]) + PLAIN[4:10] + field + PLAIN[10:]


STREAMS = {
    "plain": PLAIN,
    "stored": gzip.compress(DATA, 0),
    "a name": with_flag(8, b"a.nii\0"),
    "a very long name": with_flag(8, b"a" * 20_000 + b"\0"),
    "an extra field, as bgzip writes": with_flag(4, b"\x06\0BC\x02\0\0\0"),
    "a comment": with_flag(16, b"hello\0"),
    "a header checksum": with_flag(2, struct.pack("<H", zlib.crc32(_WITH_HEADER_CRC) & 0xFFFF)),
    "several members": b"".join(gzip.compress(part) for part in (DATA[:3_100], b"", DATA[3_100:])),
    "an empty first member": gzip.compress(b"") + PLAIN,
    "padding": PLAIN + bytes(100_000),
}


@pytest.mark.parametrize("size", [1, 1_000, len(DATA), 10**6])
@pytest.mark.parametrize("name", STREAMS)
def test_every_form_of_gzip_is_read(name, size):
    assert read_sparsely(STREAMS[name], size) == gzip.decompress(STREAMS[name]) == DATA


@pytest.mark.parametrize("overhang", range(-2, 11))
def test_the_trailer_may_straddle_two_reads_of_the_input(overhang):
    data = np.random.default_rng(0).bytes(65_535 - 4 - 8 + overhang)
    block = b"\x01" + struct.pack("<HH", len(data), len(data) ^ 0xFFFF) + data
    assert read_sparsely(PLAIN[:10] + block + struct.pack("<II", zlib.crc32(data), len(data))) == data


@pytest.mark.parametrize("row_bytes", [1, 700, 140_000])  # The last is longer than one read of the input.
@pytest.mark.parametrize("members", [1, 2])
@pytest.mark.parametrize("says_where_zeros_are", [True, False])
def test_whole_rows_are_read_wherever_the_input_runs_out(row_bytes, members, says_where_zeros_are):
    data = (np.random.default_rng(0).bytes(100_000) + bytes(40_000)) * 4
    parts = [data] if members == 1 else [data[:200_001], data[200_001:]]
    reader, chunks = reader_of(b"".join(map(gzip.compress, parts))), []
    while chunk := reader.read_rows(280_000, row_bytes):
        if says_where_zeros_are:
            reader.zero_outside(chunk, nonzero_ranges(chunk))
        chunks.append(bytes(chunk))
    assert all(len(chunk) <= 280_000 and len(chunk) % row_bytes == 0 for chunk in chunks)
    assert b"".join(chunks) == data


def test_the_start_of_a_row_that_was_held_back_is_read_and_verified():
    def rest_after_one_row(compressed):
        reader = reader_of(compressed)
        assert reader.read_rows(16_000, 8_000) == DATA[:8_000]
        return reader.read(10) + reader.read(10**6)

    assert rest_after_one_row(PLAIN) == DATA[8_000:]
    with pytest.raises(gzip.BadGzipFile, match="CRC"):
        rest_after_one_row(gzip.compress(DATA[:-1] + b"\x01")[:-8] + PLAIN[-8:])


def test_every_flipped_bit_that_gzip_refuses_is_refused():
    refused = 0
    for bit in range(8 * 10, 8 * len(PLAIN)):
        damaged = bytearray(PLAIN)
        damaged[bit // 8] ^= 1 << bit % 8
        try:
            expected = gzip.decompress(damaged)
        except (EOFError, OSError, zlib.error):
            refused += 1
            with pytest.raises(IntakeError):
                read_sparsely(damaged)
        else:
            assert read_sparsely(damaged) == expected
    assert refused > 7 * (len(PLAIN) - 10)


def test_a_stream_that_ends_anywhere_too_early_is_cut_off():
    for length in range(2, len(PLAIN)):
        with pytest.raises(IntakeError, match="cut off"):
            read_sparsely(PLAIN[:length])


@pytest.mark.parametrize("tail", [b"garbage after the end", PLAIN[:-8] + bytes(8)])
def test_damage_after_the_first_member_is_refused(tail):
    with pytest.raises(IntakeError, match="damaged"):
        read_sparsely(PLAIN + tail)


def test_data_that_is_wrongly_said_to_be_zeros_fails_the_checksum():
    reader = reader_of(PLAIN)
    reader.zero_outside(reader.read(len(DATA)), [(3_000, 3_200)])
    with pytest.raises(gzip.BadGzipFile, match="CRC"):
        reader.read(1)


def test_a_bomb_is_inflated_only_as_far_as_it_is_read():
    reader = reader_of(gzip.compress(bytes(20 * 10**6), 1))
    tracemalloc.start()
    try:
        assert reader.read(1_000) == bytes(1_000)
        assert tracemalloc.get_traced_memory()[1] < 300_000
    finally:
        tracemalloc.stop()
