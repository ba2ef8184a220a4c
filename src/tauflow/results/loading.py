"""`save` and `load`, with every kind of model bound to the schema."""

from tauflow.results import drift_model, grouped_model, joint_model, process_model, regime_model  # noqa: F401
from tauflow.storage.files import load, save

__all__ = ["load", "save"]
