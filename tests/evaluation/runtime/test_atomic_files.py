"""A file appears whole or not at all, and no temporary file stays behind."""

import stat

import pytest

from evaluation.runtime.atomic_files import atomic_write, sync_folder


@pytest.mark.parametrize("durable", [False, True])
def test_the_old_content_stays_until_the_block_ends(tmp_path, durable):
    path = tmp_path / "file"
    path.write_bytes(b"old")
    with atomic_write(path, durable=durable) as stream:
        stream.write(b"new")
        stream.flush()
        assert path.read_bytes() == b"old"
    sync_folder(tmp_path)
    assert path.read_bytes() == b"new"
    assert list(tmp_path.iterdir()) == [path]


def test_an_error_leaves_no_file(tmp_path):
    def write_half():
        with atomic_write(tmp_path / "file") as stream:
            stream.write(b"half")
            raise OSError("The disk is full")

    with pytest.raises(OSError, match="full"):
        write_half()
    assert not list(tmp_path.iterdir())


def test_without_overwrite_the_first_writer_to_finish_wins(tmp_path):
    path = tmp_path / "file"
    with atomic_write(path, overwrite=False) as slow:
        slow.write(b"slow")
        with atomic_write(path, overwrite=False) as fast:
            fast.write(b"fast")
    assert path.read_bytes() == b"fast"
    assert list(tmp_path.iterdir()) == [path]


def test_a_private_file_is_private_while_it_is_written(tmp_path):
    with atomic_write(tmp_path / "key", mode=0o600):
        (draft,) = tmp_path.iterdir()
        assert stat.S_IMODE(draft.stat().st_mode) == 0o600
    assert stat.S_IMODE((tmp_path / "key").stat().st_mode) == 0o600


def test_a_symbolic_link_is_replaced_and_its_target_is_untouched(tmp_path):
    target, link = tmp_path / "target", tmp_path / "link"
    target.write_bytes(b"old")
    link.symlink_to(target)
    with atomic_write(link) as stream:
        stream.write(b"new")
    assert (target.read_bytes(), link.read_bytes(), link.is_symlink()) == (b"old", b"new", False)
