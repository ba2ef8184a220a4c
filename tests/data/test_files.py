import csv
import errno

import numpy as np
import pytest

from tauflow import TauflowError
from tauflow.files import check_writable, replace_atomically, write_csv


def test_an_interrupted_write_leaves_the_earlier_file(tmp_path):
    def interrupt():
        with replace_atomically(path) as file:
            file.write(b"new")
            raise KeyboardInterrupt

    path = tmp_path / "model"
    path.write_bytes(b"old")
    with pytest.raises(KeyboardInterrupt):
        interrupt()
    assert path.read_bytes() == b"old"
    assert list(tmp_path.iterdir()) == [path]


def test_a_full_disk_names_the_file_and_leaves_the_earlier_one(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    (path := tmp_path / "out.csv").write_text("old")
    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(OSError, match=r"No space.*out\.csv"):
        write_csv(path, {"x": [1]})
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_permissions_and_links_are_as_after_an_ordinary_write(tmp_path):
    plain, new, link = (tmp_path / name for name in ("plain", "new", "link"))
    plain.touch()
    write_csv(new, {"x": [1]})
    assert new.stat().st_mode == plain.stat().st_mode
    plain.chmod(0o640)
    link.symlink_to(plain)
    write_csv(link, {"x": [2]})
    assert (plain.read_text(), plain.stat().st_mode & 0o777) == ("x\n2\n", 0o640)


def test_bad_output_paths_are_refused(tmp_path):
    source = tmp_path / "data.csv"
    source.touch()
    (tmp_path / "alias").symlink_to(source)
    for name, message in [("alias", "is an input"), ("", "is a folder"), ("no/a", "Cannot write")]:
        with pytest.raises(TauflowError, match=message):
            check_writable(tmp_path / name, inputs=[source, None, "-"])


def test_text_is_never_a_formula_and_numbers_are_exact(tmp_path):
    write_csv(tmp_path / "out.csv", {"=1+1": np.array([-1 / 3]), "a,b": np.array(["@x"])})
    rows = list(csv.reader((tmp_path / "out.csv").read_text().splitlines()))
    assert rows == [["'=1+1", "a,b"], [repr(-1 / 3), "'@x"]]
