"""Rewrite a document of version 1, which named classes and their fields, as one of version 2."""

import base64
import re
from typing import Any

import numpy as np

from tauflow.compose.archive import ARCHIVE_ROWS
from tauflow.storage.records import written

Record = dict[str, Any]

# The others became their names in lower case, with underscores between the words.
_RENAMED = {
    "Model": "single_model",
    "Ensemble": "mixture",
    "Coupling": "link",
    "Link": "tap",
    "Evidence": "scan",
    "Conventions": "reading_options",
    "Embedding": "random_units",
    "ORNN": "ordinary_network",
    "TDNN": "time_delay_network",
    "MLP": "perceptron",
    "Step": "step_kernel",
    "Exponential": "exponential_kernel",
    "Gamma": "gamma_kernel",
    "Example": "example_equations",
}
_INTERRUPTED = "The fit was interrupted, so this is the best model found until then."
_NO_OPTIONS = {"kind": "reading_options", "time": [], "group": [], "missing": []}


def upgraded(value: Any) -> Any:
    if isinstance(value, list):
        return [upgraded(item) for item in value]
    if not isinstance(value, dict):
        return value
    if (name := value["kind"]) == "array":
        return {"shape": value["shape"], "data": value["data"]}
    fields = {key: upgraded(item) for key, item in value["fields"].items()}
    if name == "dict":
        return fields
    kind = _RENAMED.get(name) or re.sub(r"(?<=.)([A-Z])", r"_\1", name).lower()
    return _reshaped(fields | {"kind": kind})


def _reshaped(record: Record) -> Record:
    match record["kind"]:
        case "single_model":
            record |= {"forecaster": record.pop("ensemble"), "delays": record.pop("discovery")}
            record["forecaster"]["archive"] = _archive(record)
            record["interrupted"] = _INTERRUPTED in record["notes"]
        case "grouped_model":
            del record["estimates"]
            record["interrupted"] = _INTERRUPTED in record["notes"]
        case "regime_model":
            del record["estimates"]
        case "drift_model":  # Its notes follow from its parts.
            del record["estimates"], record["notes"]
        case "mixture":
            screens, fallback = record.pop("contaminated"), record["fallback"]
            record["members"] = [_member(old, screens) for old in record["members"]]
            record["filler"] = _member(record["filler"], screens)["forecaster"]
            record["fallback"] = fallback and _member(fallback, screens)["forecaster"]
            record["widening"] = _array([record["widening"]])
            record.pop("wary", None)  # Every mixture now is.
        case "extent":
            record["equations"] = record.pop("room") > 1
        case "scaling" if record["season"] is None:  # `_member` takes any other season out.
            del record["season"]
        case "lag_network":
            record |= {"taps": _taps(record.pop("links"))}
            record |= {"linear_taps": _taps(record.pop("linear_links"))}
            record |= {"hidden_states": record.get("hidden_states", 0), "smooth_inputs": 0}
        case "terms":
            record["taps"] = record.pop("echoes")
        case "layout":
            record.setdefault("conventions", _NO_OPTIONS)
    return record


def _member(old: Record, screens: bool) -> Record:
    """Unfold a member into a forecaster of forecasters."""
    scaling, window, errors = old["scaling"], old["window"], old.get("usual_errors")
    season, training = scaling.pop("season", None), "exact" if window else "latent"
    dynamics = {key: old[key] for key in ("network", "scheme", "noise", "scale", "rest", "draws")}
    dynamics |= {
        "kind": "dynamics",
        "training": "washed" if old["kind"] == "washed_member" else training,
        "steps": max(window, 1),
        "output_noise": old.get("output_noise", 0),
        "screens": screens,
        "standardised": bool(_values(scaling["centre"]).any()),
    }
    inner = {
        "kind": "network_forecaster",
        "dynamics": dynamics,
        "pace": errors and errors["shape"][0],
        "run_errors": old.get("run_errors"),
    }
    if season:
        inner = {"kind": "seasonal", "inner": inner, "season": season}
    return {
        "kind": "member",
        "forecaster": {"kind": "transformed", "inner": inner, "scaling": scaling},
        "share": old["share"],
        "steady": old.get("longest_forecast") is None,
        "by_lead": _array([1.0]),
    }


def _archive(model: Record) -> Record:
    """Only the end of the training data was kept."""
    series = _values(model["recent"])[-ARCHIVE_ROWS:]
    gaps = [_array(np.empty(0)) for _ in model["delays"]["layout"]["signal_names"]]
    rows = {"series": _array(series), "gaps": gaps, "lengths": [len(series)]}
    return {"kind": "archive", **rows, "clocks": [0], "periods": []}


def _taps(links: list[Record]) -> Record:
    rows = [
        [k["column"], k["lag"], -1 if k["delay"] is None else k["delay"], k["span"], k["change"]]
        for k in links
    ]
    return _array(np.reshape(rows, (-1, 5)))


def _array(values: Any) -> Record:
    return written(np.array(values, dtype=float))


def _values(array: Record) -> np.ndarray:
    return np.frombuffer(base64.b64decode(array["data"]), "<f8").reshape(array["shape"])
