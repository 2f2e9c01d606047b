import os
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest

from sapwood._storage.atomic import replacing

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files")


def write(path, data, then=None):
    with replacing(path) as file:
        file.write(data)
        if then:
            raise then


@pytest.mark.parametrize("failure", [ValueError, KeyboardInterrupt])
def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path, failure):
    write(tmp_path / "file", b"old")
    with pytest.raises(failure):
        write(tmp_path / "file", b"new", then=failure)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


def test_an_error_names_the_destination(tmp_path):
    with pytest.raises(FileNotFoundError) as caught:
        write(tmp_path / "absent" / "file", b"new")
    assert caught.value.filename == str(tmp_path / "absent" / "file")


@posix_only
def test_a_private_file_stays_private_and_a_link_stays_a_link(tmp_path):
    file, link = tmp_path / "file", tmp_path / "link"
    file.touch(0o600)
    link.symlink_to(file)
    write(link, b"new")
    assert link.is_symlink()
    assert (file.read_bytes(), stat.S_IMODE(file.stat().st_mode)) == (b"new", 0o600)


@posix_only
def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with ThreadPoolExecutor() as pool:
        received = pool.submit(pipe.read_bytes)
        write(pipe, b"new")
    assert received.result() == b"new"
    assert pipe.is_fifo()
