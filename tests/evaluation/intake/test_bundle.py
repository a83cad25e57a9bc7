import bz2
import hashlib
import lzma
import random
import shutil
import struct
import subprocess
import tarfile
import tempfile
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evaluation.intake import IntakeError, Limits, open_bundle
from tests.evaluation.intake.archives.deflate64_zips import zipped_with_deflate64
from tests.support.files import gz, tarred, write, write_folder, zipped

FILES = {"a.txt": b"first", "sub/b.bin": random.Random(0).randbytes(300_000), "sub/empty": b""}
PACKERS = {
    "run.zip": zipped,
    "run.tar": tarred,
    "run.tar.gz": lambda files: gz(tarred(files)),
    "gnu.tgz": lambda files: gz(tarred(files, format=tarfile.GNU_FORMAT)),
    "run.tar.xz": lambda files: lzma.compress(tarred(files), preset=0),
    "run.tar.bz2": lambda files: bz2.compress(tarred(files)),
    "deflate64.zip": zipped_with_deflate64,
}
each_format = pytest.mark.parametrize("name", PACKERS)


def contents(path, **limits):
    with open_bundle(path, limits=Limits(**limits)) as bundle:
        return {entry.name: read(bundle, entry.name) for entry in bundle.entries}


def read(bundle, name):
    with bundle.open(name) as stream:
        return stream.read()


def refusal(path, **limits):
    with pytest.raises(IntakeError) as caught:
        contents(path, **limits)
    return caught.value


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    """The folder that temporary files go to."""
    folder = tmp_path / "deep" / "scratch"
    folder.mkdir(parents=True)
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


@each_format
def test_entries_open_repeatedly_from_several_threads(tmp_path, name):
    names = list(FILES) * 40
    with open_bundle(write(tmp_path / name, PACKERS[name](FILES))) as bundle, ThreadPoolExecutor(8) as pool:
        assert [(e.name, e.size) for e in bundle.entries] == [(n, len(data)) for n, data in FILES.items()]
        assert list(pool.map(lambda entry: read(bundle, entry), names)) == [FILES[n] for n in names]


@each_format
def test_format_is_detected_by_content(tmp_path, name):
    assert contents(write(tmp_path / "upload", PACKERS[name](FILES))) == FILES


@each_format
def test_folder_and_archive_have_the_digest_of_a_checksum_list(tmp_path, name):
    listing = "".join(f"{hashlib.sha256(data).hexdigest()}  {n}\n" for n, data in FILES.items())
    enclosed = {f"run/{n}": data for n, data in FILES.items()} | {"__MACOSX/run/._a.txt": b"litter"}
    for path in (write_folder(tmp_path / "run", FILES), write(tmp_path / name, PACKERS[name](enclosed))):
        with open_bundle(path) as bundle:
            assert bundle.digest() == hashlib.sha256(listing.encode()).hexdigest()


def test_single_file_goes_by_its_senders_name_and_a_workbook_stays_whole(tmp_path):
    with open_bundle(write(tmp_path / "3fa9", zipped(FILES)), name="answers.xlsx") as bundle:
        assert [entry.name for entry in bundle.entries] == ["answers.xlsx"]


def test_compressed_tar_is_unpacked_once_and_cleared_away(tmp_path, scratch):
    path = write(tmp_path / "run.tar.gz", gz(tarred(FILES)))
    with open_bundle(path) as bundle:
        path.unlink()
        assert read(bundle, "sub/b.bin") == FILES["sub/b.bin"]
    refusal(write(path, gz(tarred(FILES))[:-100]))
    assert list(scratch.iterdir()) == []


@each_format
def test_names_that_lead_outside_write_nothing_there(tmp_path, scratch, name):
    files = {"../up": b"1", "../../far": b"2", f"{tmp_path}/absolute": b"3", "C:\\x\\..\\drive": b"4"}
    path = write(tmp_path / name, PACKERS[name](files))
    with open_bundle(path) as bundle:
        assert {entry.name for entry in bundle.entries} == {
            "up",
            "far",
            f"{tmp_path}/absolute"[1:],
            "x/drive",
        }
        assert [p for p in tmp_path.rglob("*") if p.is_file() and scratch not in p.parents] == [path]


def link(kind, target):
    info = tarfile.TarInfo("link")
    info.type, info.linkname = kind, str(target)
    return info


@pytest.mark.parametrize("kind", [tarfile.SYMTYPE, tarfile.LNKTYPE, tarfile.FIFOTYPE, tarfile.CHRTYPE])
def test_link_out_of_a_tar_is_refused(tmp_path, kind):
    outside = write(tmp_path / "outside", b"kept")
    error = refusal(write(tmp_path / "run.tgz", gz(tarred(FILES, link(kind, outside)))))
    assert (error.code, error.file, outside.read_bytes()) == ("link", "link", b"kept")


def test_link_in_a_zip_is_refused(tmp_path):
    info = zipfile.ZipInfo("link")
    info.external_attr = 0o120777 << 16
    with zipfile.ZipFile(tmp_path / "run.zip", "w") as archive:
        archive.writestr(info, "../outside")
    assert refusal(tmp_path / "run.zip").code == "link"


def test_hard_link_within_a_tar_is_its_file(tmp_path):
    path = write(tmp_path / "run.tar", tarred(FILES, link(tarfile.LNKTYPE, "a.txt")))
    assert contents(path)["link"] == b"first"


@pytest.mark.skipif(not shutil.which("tar"), reason="needs tar")
@pytest.mark.parametrize("option", ["--sparse", "--format=v7"])
def test_sparse_and_old_tars_from_the_tar_program(tmp_path, option):
    with (tmp_path / "holes").open("wb") as file:
        file.seek(1 << 20)
        file.write(b"end")
    subprocess.run(["tar", option, "-czf", "run.tgz", "holes"], cwd=tmp_path, check=True)
    assert contents(tmp_path / "run.tgz") == {"holes": bytes(1 << 20) + b"end"}


def test_loop_of_links_in_a_folder_ends(tmp_path):
    (write_folder(tmp_path, FILES) / "loop").symlink_to(tmp_path)
    assert refusal(tmp_path).code == "too-deep"


def test_zip64_is_read(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(zipfile, "ZIP64_LIMIT", 50)
        data = zipped(FILES)
    assert b"PK\x06\x06" in data
    assert contents(write(tmp_path / "run.zip", data)) == FILES


@pytest.mark.slow
def test_70000_entries_are_read(tmp_path):
    data = zipped({f"{n}.png": b"" for n in range(70_000)}, zipfile.ZIP_STORED)
    with open_bundle(write(tmp_path / "run.zip", data)) as bundle:
        assert len(bundle.entries) == 70_000


def test_names_are_safe_to_print_and_store(tmp_path):
    files = {"a\x1b[2Jb\n.txt": b"", "bad\udcff": b"", "cafe\u0301": b""}
    assert set(contents(write(tmp_path / "run.tar", tarred(files)))) == {
        "a\ufffd[2Jb .txt",
        "bad\ufffd",
        "café",
    }


def with_directory_field(data, offset, layout, value):
    """A zip with one field of its first directory record overwritten."""
    changed = bytearray(data)
    struct.pack_into(layout, changed, data.index(b"PK\x01\x02") + offset, value)
    return bytes(changed)


def flipped(data, position):
    return data[:position] + bytes([data[position] ^ 0xFF]) + data[position + 1 :]


ZIP, TAR = zipped(FILES), tarred(FILES)
BAD = [
    ("run.zip", b"", "is empty"),
    ("run.zip", zipped({}), "holds no files"),
    ("run.zip", zipped({".DS_Store": b"x"}), "holds no files"),
    ("run.zip", b"<html>Sign in to download</html>", "is not a zip or tar archive"),
    ("run.tar.gz", gz(b"only text"), "is not a zip or tar archive"),
    ("run.zip", ZIP[:-30], "is cut off"),
    ("run.zip", ZIP[:1000], "is cut off"),
    ("run.zip", flipped(ZIP, 5000), "sub/b.bin is damaged"),
    ("run.zip", with_directory_field(ZIP, 8, "<H", 1), "is encrypted"),
    ("run.zip", with_directory_field(ZIP, 10, "<H", 98), "is compressed with PPMd"),
    ("run.zip", with_directory_field(ZIP, 20, "<I", 200_000), "entries overlap"),
    ("run.zip", with_directory_field(ZIP, 24, "<I", 6), "a.txt is cut off"),
    ("run.zip", zipped(FILES, zipfile.ZIP_BZIP2), "is compressed with bzip2"),
    ("run.zip", zipped({"a": b"1", "./a": b"2"}), "a is in the archive twice"),
    ("run.7z", b"7z\xbc\xaf\x27\x1c....", "is a 7-Zip archive"),
    ("run.rar", b"Rar!\x1a\x07\x01\x00", "is a RAR archive"),
    ("run.tar", TAR[:5000], "is cut off"),
    ("run.tar", TAR[:1024], "is cut off"),
    ("run.tar", flipped(TAR, 1030), "a header is garbled"),
    ("run.tgz", gz(TAR)[:100_000], "is cut off"),
    ("run.tgz", gz(TAR)[:-3], "is cut off"),
    ("run.tgz", flipped(gz(TAR), 100_000), "is damaged"),
    ("run.zip", zipped({"x" * 1025: b""}), "longer than 1,024 characters"),
    ("run.zip", zipped({"d/" * 33 + "x": b""}), "more than 32 folders deep"),
    ("run.zip", zipped({"a.zip": zipped({"b.zip": ZIP})}), "nested more than 2 archives deep"),
    ("run.zip", zipped({f"{n}.zip": zipped({"a": b""}) for n in range(501)}), "more than 500 archives"),
]


@pytest.mark.parametrize(("name", "data", "words"), BAD, ids=[words for _, _, words in BAD])
def test_bad_archive_is_refused_with_the_cause(tmp_path, name, data, words):
    assert words in refusal(write(tmp_path / name, data)).message


def test_archive_inside_an_archive_is_a_folder(tmp_path):
    path = write(tmp_path / "run.tgz", gz(tarred({"inner.zip": ZIP, "b.tgz": gz(tarred({"x": b"1"}))})))
    assert contents(path) == {f"inner.zip/{n}": data for n, data in FILES.items()} | {"b.tgz/x": b"1"}


@each_format
@pytest.mark.parametrize(("limit", "most"), [("entries", 3), ("unpacked_bytes", 300_005)])
def test_limit_holds_to_the_unit(tmp_path, name, limit, most):
    path = write(tmp_path / name, PACKERS[name](FILES))
    assert contents(path, **{limit: most}) == FILES
    assert "more than" in refusal(path, **{limit: most - 1}).message


def test_expansion_counts_what_is_written_to_disk(tmp_path):
    zeros = {"zeros": bytes(5_000_000)}
    assert contents(write(tmp_path / "run.zip", zipped(zeros)), expansion_floor=0) == zeros
    for name, data in [("run.tgz", gz(tarred(zeros))), ("run.zip", zipped({"a.tar": tarred(zeros)}))]:
        assert refusal(write(tmp_path / name, data), expansion_floor=0).code == "expansion"


SMALL = {"a.txt": b"first" * 20, "d/b": b"second", "é" * 60: b"third"}


@pytest.mark.parametrize("examples", [150, pytest.param(2_000, marks=pytest.mark.long)])
def test_damaged_archive_is_refused_or_read_but_never_crashes(tmp_path_factory, examples):
    @settings(max_examples=examples)
    @given(name=st.sampled_from(list(PACKERS)), data=st.data())
    def holds(name, data):
        packed = bytearray(PACKERS[name](SMALL))
        for position in data.draw(st.lists(st.integers(0, min(len(packed), 4096) - 1), max_size=4)):
            packed[position] = data.draw(st.sampled_from([0, 1, 0x37, 0x80, 0xFF]))
        packed = packed[: data.draw(st.just(len(packed)) | st.integers(0, len(packed)))]
        try:
            found = contents(write(tmp_path_factory.getbasetemp() / name, packed))
        except IntakeError as error:
            found = error
        if isinstance(found, IntakeError):
            assert found.message.isprintable()
        elif name != "run.tar":  # A plain tar has no checksum over its contents.
            assert set(found.values()) <= {*SMALL.values(), b""}

    holds()


def test_oversized_tar_header_is_not_read_into_memory(tmp_path):
    info = tarfile.TarInfo("long")
    info.type, info.size = tarfile.GNUTYPE_LONGNAME, 2 * 10**9
    data = info.tobuf(tarfile.GNU_FORMAT) + bytes(10_000)
    assert "a header is too large" in refusal(write(tmp_path / "run.tgz", gz(data))).message
