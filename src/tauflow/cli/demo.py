"""``tauflow demo``: the whole job, on a series whose answer is known."""

import click

import tauflow

from .. import plotting
from ..files import new_folder, write_csv

_TRAINING, _STEPS, _NOISE = 3000, 400, 0.05


@click.command()
@click.option(
    "-o", "--output", metavar="FOLDER", help="A new folder for the files. By default, tauflow-demo."
)
def demo(output: str | None) -> None:
    """Write a noisy Mackey-Glass series, fit it, forecast it and draw the result."""
    folder = new_folder(output, "tauflow-demo")
    system, data = tauflow.systems.mackey_glass(), folder / "mackey_glass.csv"
    clean = system.generate(_TRAINING + _STEPS)
    noisy = system.generate(_TRAINING + _STEPS, noise=_NOISE)
    write_csv(data, {"time": range(_TRAINING), "x": noisy[:_TRAINING]})
    click.echo(f"Wrote {data}: the Mackey-Glass equation with delay 17, and {_NOISE:.0%} noise.")

    (record,) = tauflow.read(data)
    model = tauflow.fit(record, progress=True)
    model.save(folder / "mackey_glass.tauflow")
    click.echo(model)
    forecast = model.forecast(record, _STEPS)
    write_csv(folder / "forecast.csv", forecast.columns())

    figure = plotting.new_figure(11, 7)
    panels = figure.subplot_mosaic([["forecast", "forecast"], ["delays", "errors"]])
    ahead = panels["forecast"]
    ahead.plot(forecast.time, clean[_TRAINING:], "k--", linewidth=1, label="truth", zorder=3)
    forecast.plot(ahead).set(title="Forecast", xlim=(_TRAINING - 250, _TRAINING + _STEPS))
    model.discovery.plot(panels["delays"]).set_title("Evidence for the delay")
    model.plot(panels["errors"]).set_title("Error by lead")
    plotting.save_figure(figure, folder / "demo.png")
    click.echo(f"Wrote the model, the forecast and the picture {folder / 'demo.png'}.")
