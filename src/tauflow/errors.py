"""The errors that tauflow raises on purpose."""


class TauflowError(ValueError):
    """A request that cannot be met. The message names the cause and the fix."""


class DataError(TauflowError):
    """The data, or an argument that describes them, cannot be used."""


class ModelFileError(TauflowError):
    """A file is not a model that this release can open."""


class DivergenceError(TauflowError):
    """A trajectory ran away, so there is no result to return."""


class FitError(TauflowError):
    """Training did not reach a model that can be trusted, so there is none to return."""


class EquationError(TauflowError):
    """The text or the parameters of equations hold a mistake."""


class StiffnessError(TauflowError):
    """A simulation would need too many steps to finish."""
