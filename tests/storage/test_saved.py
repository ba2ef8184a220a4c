"""Files that earlier releases wrote, beside what those releases made of them."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from saved_models import FOLDERS, MAKERS, computed

import tauflow
from tauflow.storage.schema import FIELDS

FINDINGS = json.loads(Path(__file__).with_name("findings_of_version_1.json").read_text())


@pytest.mark.parametrize(
    "path", sorted(FOLDERS[1].rglob("*.tauflow")), ids=lambda p: f"{p.parent.name}/{p.stem}"
)
def test_an_old_file_computes_what_it_did_when_written(path):
    model = tauflow.load(path)
    found, expected = computed(model), np.array(json.loads(path.with_suffix(".json").read_text()))
    if not isinstance(model, tauflow.Model):
        assert found == pytest.approx(expected, rel=1e-6, abs=1e-9)
        return
    found, expected = found.reshape(3, -1), expected.reshape(3, -1)
    width = expected[2] - expected[1]
    # Between two draws of 320 paths, an edge differs by 0.06 widths, the width by 8 %, and a mean
    # by up to 0.025 widths.
    assert (np.abs(found - expected)[1:] < 0.22 * width).all()
    assert np.mean((found[2] - found[1]) / width) == pytest.approx(1, abs=0.25)
    assert (np.abs(found - expected)[0] < 0.05 * width).all()


def leaves(value, path=""):
    if isinstance(value, dict):
        return {
            k: v for key, item in value.items() for k, v in leaves(item, f"{path}.{key}").items()
        }
    if isinstance(value, list | tuple | np.ndarray):
        return leaves(dict(enumerate(value)), path)
    return {path: value}


@pytest.mark.parametrize("name", FINDINGS)
def test_a_file_of_version_1_keeps_its_members_and_findings(name):
    model = tauflow.load(FOLDERS[1] / f"{name}.tauflow")
    assert leaves(model.to_dict()) == pytest.approx(leaves(FINDINGS[name]), nan_ok=True)


@pytest.mark.parametrize("name", MAKERS)
def test_an_upgraded_file_loses_nothing_when_it_is_saved_again(name, tmp_path):
    old = tauflow.load(FOLDERS[1] / f"{name}.tauflow")
    tauflow.save(old, tmp_path / "first")
    tauflow.save(new := tauflow.load(tmp_path / "first"), tmp_path / "second")
    assert (tmp_path / "first").read_bytes() == (tmp_path / "second").read_bytes()
    assert np.array_equal(computed(new), computed(old))


def test_every_kind_occurs_in_some_file_of_the_present_version():
    text = "".join(path.read_text() for path in FOLDERS[max(FOLDERS)].glob("*.tauflow"))
    assert set(re.findall(r'"kind": "(\w+)"', text)) == set(FIELDS)
