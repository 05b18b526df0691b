import errno

import pytest

from visionop.files.atomic import atomic_write, unused_path


def test_a_failed_write_keeps_the_old_file_and_names_it(tmp_path):
    path = tmp_path / "weights"
    path.write_text("old")
    with pytest.raises(OSError, match=r"No space.*weights"), atomic_write(path) as file:
        file.write(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "old"


def test_unused_path_counts_upward(tmp_path):
    for expected in ["a.png", "a-2.png", "a-3.png"]:
        path = unused_path(tmp_path / "a.png")
        path.touch()
        assert path.name == expected
