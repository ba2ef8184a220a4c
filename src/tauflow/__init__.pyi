from .errors import DataError as DataError
from .errors import DivergenceError as DivergenceError
from .errors import ModelFileError as ModelFileError
from .errors import TauflowError as TauflowError
