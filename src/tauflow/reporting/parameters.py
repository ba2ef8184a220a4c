"""The section on the parameters of fitted equations."""

from collections.abc import Sequence

lazy import pandas as pd

from tauflow.data.record import Record
from tauflow.display import figures, listed
from tauflow.families.given.estimates import is_neural
from tauflow.reporting.section import Section
from tauflow.results.model import Model


def parameter_section(model: Model, records: Sequence[Record]) -> Section:
    errors = {name: error for name, error in model.parameter_errors.items() if not is_neural(name)}
    values = [model.parameters[name] for name in errors]
    table = pd.DataFrame({"name": [*errors], "value": values, "standard_error": [*errors.values()]})
    rows = table.to_numpy()
    fitted = [f"{name} = {value:.4g} ± {figures(error)}" for name, value, error in rows if error]
    text = "A standard error of 0 marks a fixed parameter, and inf one that the data leave open."
    return Section([text], (), table, "Parameters", f"{listed(fitted)}." * bool(fitted))
