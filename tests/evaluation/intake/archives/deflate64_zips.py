"""Build zips whose entries are compressed with Deflate64."""

import struct
import zlib

import inflate64

from tests.support.files import zipped

DEFLATE64 = 9


def deflate64(data):
    deflater = inflate64.Deflater()
    return deflater.deflate(data) + deflater.flush()


def zipped_with_deflate64(files):
    return zip_of_streams({name: (deflate64(data), data) for name, data in files.items()})


def zip_of_streams(entries):
    """Write each name's compressed stream, with the size and checksum of the contents that it claims."""
    archive = bytearray(zipped({name: stream for name, (stream, _) in entries.items()}, method=0))
    record = struct.unpack_from("<I", archive, len(archive) - 6)[0]
    for _, contents in entries.values():
        name_length, local_header = struct.unpack_from("<H12xI", archive, record + 28)
        for method_at in (local_header + 8, record + 10):
            struct.pack_into("<H", archive, method_at, DEFLATE64)
            struct.pack_into("<I", archive, method_at + 6, zlib.crc32(contents))
            struct.pack_into("<I", archive, method_at + 14, len(contents))
        record += 46 + name_length
    return bytes(archive)
