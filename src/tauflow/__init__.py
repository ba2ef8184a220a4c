"""Learn delay dynamical systems from measured time series."""

import lazy_loader

# The public names are listed in __init__.pyi and imported on first use, so that the command line
# starts without NumPy or Numba.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
