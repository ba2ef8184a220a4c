"""Files that are damaged, foreign or newer, also under a digest that is right."""

import base64
import contextlib
import copy
import hashlib
import itertools
import json
import warnings

import numpy as np
import pytest
from saved_models import FOLDERS, computed

import tauflow
from tauflow import ModelFileError

PRESENT = FOLDERS[max(FOLDERS)]


def document_of(name, folder=PRESENT):
    return json.loads((folder / f"{name}.tauflow").read_text())


def sealed(document, path):
    digest = hashlib.sha256(json.dumps(document["model"]).encode()).hexdigest()
    path.write_text(json.dumps(document | {"sha256": digest}))
    return path


def array(values):
    values = np.asarray(values, "<f8")
    return {"shape": values.shape, "data": base64.b64encode(values.tobytes()).decode()}


def places(value):
    """Yield each container in a document with each of its keys."""
    keys = range(len(value)) if isinstance(value, list) else value
    for key in keys if isinstance(value, dict | list) and "shape" not in value else ():
        yield value, key
        yield from places(value[key])


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda text: text[: len(text) // 2], "cut short"),
        (lambda text: "time,x\n0,1\n", "not a tauflow model"),
        (lambda text: "", "not a tauflow model"),
        (lambda text: text.replace('"version": 2', '"version": 99'), "version 99.*Upgrade"),
        (lambda text: text.replace('"version": 2', '"version": 1'), "damaged"),
        (lambda text: text.replace('"version": 2', '"version": 0'), "damaged"),
        (lambda text: text.replace('"dt": 1.0', '"dt": 0.6'), "checksum"),
    ],
)
def test_a_bad_file_is_refused(tmp_path, spoil, words):
    (path := tmp_path / "model").write_text(spoil((PRESENT / "plain.tauflow").read_text()))
    with pytest.raises(ModelFileError, match=words):
        tauflow.load(path)


@pytest.mark.parametrize(
    ("name", "kind", "field", "value", "words"),
    [
        ("plain", "scheme", "kind", "path", "'path'.*Upgrade"),
        ("plain", "layout", "later", 1, "'later'.*Upgrade"),
        ("plain", "lag_network", "linear_taps", array([[7, 0, -1, 1, 0]]), "damaged"),
        ("plain", "lag_network", "linear_taps", array([[0, -3, -1, 1, 0]]), "tap is out of range"),
        ("plain", "lag_network", "linear_taps", array([[0.5, 0, -1, 1, 0]]), "tap is out of range"),
        ("plain", "layout", "dt", "1", "layout.dt"),
        ("plain", "layout", "signal_names", ["a", "b"], "size of"),
        ("plain", "member", "share", 7.0, "mixture"),
        ("plain", "mixture", "members", [], "damaged"),
        ("plain", "mixture", "extent", {"kind": "noise"}, "mixture.extent"),
        ("plain", "dynamics", "draws", array(np.zeros((12, 1))), "size of"),
        ("plain", "noise", "process", array([np.nan]), "noise.process"),
        ("plain", "scaling", "spread", array([0.0]), "scaling.spread"),
        ("plain", "link", "source", 3, "delays"),
        ("regimes", "chain", "transitions", array(np.eye(3)), "size of"),
        ("regimes", "terms", "order", 50, "switching"),
        ("grouped", "grouped_model", "channels", [[0], [0]], "damaged"),
        ("joint", "joint_dynamics", "sources", [[], [9]], "damaged"),
        ("joint", "joint_dynamics", "targets", [[0], [0]], "damaged"),
        ("equations", "equations", "text", "x' = __import__('os')", "damaged"),
    ],
)
def test_wrong_contents_are_refused_under_a_right_digest(tmp_path, name, kind, field, value, words):
    document = document_of(name)
    record = next(own for own, key in places(document) if key == "kind" and own[key] == kind)
    record[field] = value
    with pytest.raises(ModelFileError, match=words):
        tauflow.load(sealed(document, tmp_path / "model"))


def spoiled(value, rng):
    if isinstance(value, dict) and "shape" in value:
        old = np.frombuffer(base64.b64decode(value["data"])).reshape(value["shape"])
        options = [
            old[:-1],
            old[..., :-1],
            np.concatenate([old, old]),
            old[None],
            -old,
            np.nan * old,
        ]
        if rng.random() < 0.8:
            return array(options[rng.integers(len(options))])
    options = [None, -1, 0, 3, 1.5, 10**12, float("nan"), "x", [], [1], {}, True]
    options += [value[1:], value + value] * 3 if isinstance(value, list) else []
    return options[rng.integers(len(options))]


KINDS = "seasonal", "hidden_states", "driven_regimes", "drift", "grouped", "fitted_equations"


@pytest.mark.parametrize(
    ("version", "name"),
    [
        *itertools.product(FOLDERS, KINDS),
        (2, "learners"),
        (2, "processes"),
        (2, "rare_events"),
        (2, "process"),
    ],
)
def test_any_one_wrong_value_gives_a_clear_error_or_a_model_that_works(version, name, tmp_path):
    rng, whole, refused = np.random.default_rng(0), document_of(name, FOLDERS[version]), 0
    for _ in range(40):
        document = copy.deepcopy(whole)
        spots = list(places(document["model"]))
        container, key = spots[rng.integers(len(spots))]
        container[key] = spoiled(container[key], rng)
        try:
            model = tauflow.load(sealed(document, tmp_path / "model"))
        except ModelFileError:
            refused += 1
            continue
        with contextlib.suppress(tauflow.TauflowError), warnings.catch_warnings(action="ignore"):
            assert repr(model)
            assert np.isfinite(computed(model)).all()
    assert refused > 20


def test_a_parameter_may_have_a_name_that_the_file_uses(tmp_path):
    tauflow.save(tauflow.Equations("x' = shape - kind*x", shape=1.0, kind=2.0), tmp_path / "model")
    assert tauflow.load(tmp_path / "model").parameters == {"shape": 1.0, "kind": 2.0}
