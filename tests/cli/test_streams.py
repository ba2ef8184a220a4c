"""Output to streams that the shell has set up."""

import os

import click
import pytest
from click.testing import CliRunner

from tauflow import TauflowError
from tauflow.cli import main
from tauflow.files import check_writable, write_csv


@pytest.mark.skipif(not os.path.isdir("/dev/fd"), reason="needs /dev/fd")
def test_a_descriptor_is_written_where_it_stands(tmp_path):
    (log := tmp_path / "log").write_text("old\n")
    with log.open("a") as file:
        (link := tmp_path / "stdout").symlink_to(name := f"/dev/fd/{file.fileno()}")
        write_csv(name, {"x": [1]})
        write_csv(link, {"y": [2]})
        file.write("end\n")
        with pytest.raises(TauflowError, match="is an input"):
            check_writable(link, inputs=[log])
    assert log.read_text() == "old\nx\n1\ny\n2\nend\n"


def test_redirected_output_is_utf_8_whatever_the_locale(monkeypatch):
    command = click.Command("headings", callback=lambda: write_csv(None, {"ΔT": [1]}))
    monkeypatch.setitem(main.commands, "headings", command)
    run = CliRunner(charset="cp1252").invoke(main, ["headings"])
    assert run.stdout_bytes.decode().split() == ["ΔT", "1"]
