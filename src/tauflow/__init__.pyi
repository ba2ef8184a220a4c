from .data.reading import read as read
from .data.record import Record as Record
from .data.record import as_records as as_records
from .errors import DataError as DataError
from .errors import DivergenceError as DivergenceError
from .errors import ModelFileError as ModelFileError
from .errors import TauflowError as TauflowError
