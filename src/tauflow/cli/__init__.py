"""The command line.

Each command is one module, which imports NumPy and the rest lazily so that
``tauflow --help`` answers at once.
"""

import atexit
import gc
import io
import sys
import warnings
from typing import Any

import click

from ..errors import TauflowError
from .analyze import analyze
from .backtest import backtest
from .delays import delays
from .demo import demo
from .export import export
from .fit import fit
from .forecast import forecast
from .inspect import inspect
from .links import links
from .plan import plan
from .process import process
from .report import report
from .reproduce import reproduce
from .segment import segment
from .simulate import simulate
from .smooth import smooth
from .update import update


class _Refusal(click.ClickException):
    exit_code = 2


def _show_warning(message: Warning | str, *place: Any, **more: Any) -> None:
    click.echo(f"Warning: {message}", err=True)


class _Commands(click.Group):
    """Turns bad input and file errors into one message, with no traceback."""

    def invoke(self, ctx: click.Context) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):
            # Redirected output is UTF-8, as files are. A terminal escapes what it cannot show.
            encoding = None if sys.stdout.isatty() else "utf-8"
            sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")
        try:
            with warnings.catch_warnings():
                warnings.showwarning = _show_warning
                result = super().invoke(ctx)
            sys.stdout.flush()
            return result
        except TauflowError as error:
            raise _Refusal(str(error)) from None
        except BrokenPipeError:
            raise  # As after `| head`: click leaves quietly.
        except OSError as error:
            message = f"{error.filename}: {error.strerror}" if error.filename else str(error)
            raise _Refusal(message) from None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="tauflow", prog_name="tauflow")
def main() -> None:
    """Learn delay dynamical systems from measured time series."""
    # On the way out, Python would spend a third of a second collecting the libraries' objects.
    atexit.register(gc.freeze)


_MODELLING = (delays, links, fit, update, forecast, backtest, smooth, segment, analyze, report)
for _command in (inspect, simulate, demo, *_MODELLING, process, plan, export, reproduce):
    main.add_command(_command)
