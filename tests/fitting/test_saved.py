import json
import re

import pytest
from saved_models import FOLDER, MAKERS, computed

import tauflow
from tauflow.fitting.storage import _KINDS


@pytest.mark.parametrize("name", MAKERS)
def test_an_old_file_computes_what_it_did_when_written(name):
    model = tauflow.load(FOLDER / f"{name}.tauflow")
    expected = json.loads((FOLDER / f"{name}.json").read_text())
    assert computed(model) == pytest.approx(expected, rel=1e-6, abs=1e-9)


def test_every_kind_occurs_in_some_file():
    text = "".join((FOLDER / f"{name}.tauflow").read_text() for name in MAKERS)
    assert set(re.findall(r'"kind": "(\w+)"', text)) == {*_KINDS, "array", "dict"}
