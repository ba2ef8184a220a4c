import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from click.testing import CliRunner
from saved_models import FIRST

import tauflow
from tauflow.cli import main
from tauflow.reporting.delays import delay_section
from tauflow.reporting.exponents import exponent_section
from tauflow.reporting.feedback import feedback_curve
from tauflow.reporting.forecasts import forecast_section
from tauflow.reporting.residuals import one_step_errors

HOSTILE = '<script>alert(1)</script> $\\frac{$ & "{{ 7*7 }}"'


def page_of(model, data, folder, **options):
    tauflow.report(model, data, folder / "page.html", **options)
    return parsed(folder / "page.html")


def parsed(path):
    return BeautifulSoup(path.read_text("utf-8"), "html.parser")


def section(page, heading):
    return page.find("h2", string=heading).parent


def autoregression(count, seed=0):
    y = np.random.default_rng(seed).standard_normal(count)
    for t in range(1, count):
        y[t] += 0.8 * y[t - 1]
    return y


@pytest.fixture(scope="module")
def chaotic():
    table = pd.DataFrame({HOSTILE: tauflow.systems.mackey_glass().generate(700, noise=0.01)})
    return tauflow.fit(table, dt=1.0, continuous=True, effort=0.2), table


@pytest.fixture(scope="module")
def chaotic_page(chaotic, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "page.html"
    tauflow.report(*chaotic, path)
    return path


def test_findings_come_first_and_every_section_has_a_picture(chaotic_page):
    page = parsed(chaotic_page)
    first, *middle, _, last = page.find_all("section")
    assert float(first.text.split("after a delay of ")[1].split()[0]) == pytest.approx(17, abs=0.1)
    assert "Chaotic" in first.text
    assert "better than a linear" in first.text
    assert len(middle) == 7
    assert all(part.img for part in middle)
    assert len(section(page, "Measured and learned attractors").find_all("img")) == 3
    assert "tauflow.report(model, data, 'page.html')" in last.text


def test_page_is_self_contained_and_names_stay_text(chaotic_page):
    page = parsed(chaotic_page)
    assert HOSTILE in page.h1.text
    assert HOSTILE in page.img["alt"]
    assert not page.find_all(["script", "link", "iframe", "object"])
    tags = page.find_all(True)
    addresses = [tag[key] for tag in tags for key in ("src", "srcset", "href") if tag.has_attr(key)]
    assert all(address.startswith(("data:image/png;", "#")) for address in addresses)


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on PATH")
@pytest.mark.parametrize("width", [360, 1200])
def test_chromium_shows_every_picture_within_the_screen(chaotic_page, width, tmp_path):
    # The page allows no script, so it is measured from a frame around it.
    shutil.copy(chaotic_page, tmp_path / "page.html")
    (tmp_path / "frame.html").write_text(
        f"""<iframe src="page.html" width="{width}" onload="
        const page = this.contentDocument, root = page.documentElement;
        document.querySelector('pre').textContent = JSON.stringify({{
          overflow: root.scrollWidth - root.clientWidth,
          images: [...page.images].map(i => [i.naturalWidth, i.naturalHeight, i.width])}})
        "></iframe><pre></pre>"""
    )
    flags = (
        "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
        "--disable-component-update --disable-sync --allow-file-access-from-files --dump-dom"
    )
    flags += " --no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    profile, address = f"--user-data-dir={tmp_path / 'profile'}", (tmp_path / "frame.html").as_uri()
    command = ["chromium", *flags.split(), profile, address]
    shown = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    measured = json.loads(BeautifulSoup(shown, "html.parser").pre.text)
    natural_width, natural_height, shown_width = np.array(measured["images"]).T
    assert measured["overflow"] == 0
    assert len(natural_width) == len(parsed(chaotic_page).find_all("img"))
    assert natural_width.min() > 0
    assert shown_width.min() > 250
    assert (natural_width[0] / natural_height[0] > 3) == (width > 600)


def test_feedback_curve_is_that_of_mackey_and_glass(chaotic):
    values = np.linspace(0.5, 1.25, 20)
    curve = feedback_curve(chaotic[0].subject, HOSTILE, HOSTILE, 17.0, values)
    truth = 0.2 * values / (1 + values**10)
    np.testing.assert_allclose(curve - curve.mean(), truth - truth.mean(), atol=0.003)


def test_feedback_of_a_map_is_in_the_users_units():
    rng = np.random.default_rng(0)
    u, y = 10 * rng.standard_normal(400), np.zeros(400)
    for t in range(5, 400):
        y[t] = 0.5 * y[t - 1] + 0.3 * u[t - 5] + 0.01 * rng.standard_normal()
    model = tauflow.fit(y, dt=2.0, inputs=u, width=0, continuous=False, effort=0.1)
    low, high = feedback_curve(model.subject, "u", "x", model.input_delays[0], np.array([0.0, 1.0]))
    assert high - low == pytest.approx(0.3 / 2.0, rel=0.05)


def test_residuals_are_those_of_the_public_forecast():
    y = autoregression(200)
    model = tauflow.fit(y, width=0, delays=[], latent=False, effort=0.1)
    errors = one_step_errors(model, tauflow.as_records(y)[0])[-5:, 0]
    expected = [y[t] - model.forecast(y[:t], 1).mean[0] for t in range(195, 200)]
    np.testing.assert_allclose(errors, expected, atol=1e-6)


def test_held_out_examples_are_near_the_end_of_the_data_and_survive_saving(chaotic, tmp_path):
    model, table = chaotic
    model.save(tmp_path / "model")
    validation = tauflow.load(tmp_path / "model").validation
    measured, mean, lower, upper = validation.examples[-1, ..., 0]
    values = table[HOSTILE].tolist()
    end = values.index(measured[-1]) + 1
    assert len(values) - end < 10
    np.testing.assert_array_equal(measured, values[end - len(measured) : end])
    assert np.isnan(mean).sum() == len(mean) - validation.horizon
    assert (lower < upper)[-validation.horizon :].all()
    assert 0.7 < validation.coverage <= 1


def test_sections_that_do_not_apply_say_why(tmp_path):
    u, y = autoregression(120, 1), autoregression(120)
    y[40:44] = np.nan
    model = tauflow.fit(y, inputs=u, width=0, delays=[], input_delays=[], effort=0.1)
    page = page_of(model, y[:15], tmp_path, inputs=u[:15])
    for heading, reason in (
        ("Measured and learned attractors", "driven from outside"),
        ("The learned feedback", "no delay"),
        ("Residuals", "Fewer than 20 samples"),
    ):
        assert reason in section(page, heading).text
        assert not section(page, heading).img
    with pytest.raises(tauflow.DataError, match="lack the model's inputs"):
        tauflow.report(model, y, tmp_path / "page.html")
    with pytest.raises(tauflow.DataError, match="'x' has no values"):
        tauflow.report(model, y * np.nan, tmp_path / "page.html", inputs=u)
    with pytest.raises(tauflow.TauflowError, match=r"report\(model, data, path\)"):
        tauflow.report(y, model, tmp_path / "page.html")


def test_regimes_are_dated_and_taken_in_turn(tmp_path):
    y = np.random.default_rng(0).standard_normal(120) + np.repeat([0, 8], 60)
    table = pd.DataFrame({"level": y}, pd.date_range("2020-01-01", periods=120))
    page = page_of(tauflow.fit(table, regimes=2, width=0, effort=0.1), table, tmp_path)
    assert "2 regimes, and changes at 2020-03-01." in page.section.text
    assert section(page, "Measured and learned attractors, regime 1").img


@pytest.mark.slow
def test_drift_is_drawn_and_its_forecasts_are_qualified(tmp_path):
    y = np.random.default_rng(0).standard_normal(500)
    for t, pole in enumerate(np.linspace(-0.9, 0.9, 499)):
        y[t + 1] += pole * y[t]
    page = page_of(tauflow.fit(y, regimes="drift", effort=0.1), y, tmp_path)
    assert section(page, "Regimes").img
    assert "The forecasts were given the context" in page.section.text


@pytest.mark.slow
def test_each_group_of_an_old_file_is_drawn(tmp_path):
    model = tauflow.load(FIRST / "grouped.tauflow")
    page = page_of(model, model.recent, tmp_path)
    assert section(page, "Forecasts of held-out data, group 2 of 2 (x2)").img


def test_many_signals_are_summarised_and_the_first_drawn(tmp_path):
    values = np.column_stack([autoregression(80, seed) for seed in range(5)])
    model = tauflow.fit(values, jointly=1, width=0, effort=0.1)
    page = page_of(model, values, tmp_path)
    assert "The first 4 of the 5 signals are drawn." in section(page, "The data").text
    assert "The last held-out forecast of x3" in section(page, "Forecasts of held-out data").text
    assert section(page, "Lyapunov exponents").img
    assert len(section(page, "Residuals").find_all("tr")) == 1 + 5


def test_fitted_equations_show_their_parameters_and_feedback(chaotic, tmp_path):
    y = chaotic[1].to_numpy()[:200]
    equations = tauflow.Equations("x' = a*x(t-tau)/(1 + x(t-tau)^10) - 0.1*x", a=0.22, tau=16.5)
    page = page_of(tauflow.fit(y, dt=1.0, model=equations, effort=0.1), y, tmp_path)
    assert float(page.section.text.split("a = ")[1].split()[0]) == pytest.approx(0.2, abs=0.005)
    assert section(page, "The learned feedback").img


def test_commands(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame({"y": autoregression(60)}).to_csv("my data.csv", index=False)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["/bin/tauflow", *arguments])
        return CliRunner().invoke(main, arguments)

    for arguments in (
        ("fit", "my data.csv", "--width", "0", "-o", "model", "--report", "a.html"),
        ("report", "model", "my data.csv", "-o", "b.html"),
        ("report", "my data.csv", "-o", "c.html"),
    ):
        assert run(*arguments).exit_code == 0
        typed = " ".join(arguments).replace("my data.csv", "'my data.csv'")
        assert parsed(tmp_path / arguments[-1]).find_all("pre")[-1].text == f"tauflow {typed}"
    for arguments, message in (
        (("report", "model", "my data.csv", "-o", "model"), "is an input"),
        (("report", "my data.csv", "-o", "absent/page.html"), "Cannot write"),
        (("report", "my data.csv", "model"), "not a tauflow model"),
        (("report", "model", "model", "model"), "Give one data FILE"),
        (("fit", "my data.csv", "--report", "my data.csv"), "is an input"),
        (("fit", "my data.csv", "-o", "same", "--report", "./same"), "the same file"),
    ):
        result = run(*arguments)
        assert result.exit_code == 2
        assert message in result.stderr


def test_doubling_time_is_in_the_plural(chaotic):
    layout = replace(chaotic[0].layout, unit="day")
    model = SimpleNamespace(lyapunov=chaotic[0].lyapunov, layout=layout)
    assert " days." in exponent_section(model, []).finding


def test_a_random_walk_earns_no_claims_that_a_decaying_series_does():
    def findings(y):
        model, records = tauflow.fit(y, width=0, effort=0.1), tauflow.as_records(y)
        return " ".join(f(model, records).finding for f in (forecast_section, exponent_section))

    walks = [findings(np.random.default_rng(k).standard_normal(300).cumsum()) for k in range(3)]
    for walk in walks:
        assert "do not consistently beat repeating the last value" in walk
        assert "half the variance" not in walk
        assert "die away" not in walk
    assert any("like a random walk" in walk for walk in walks)
    assert "die away" in findings(autoregression(300))


def test_an_absent_delay_is_not_found_and_a_near_miss_is_named(chaotic):
    note = "A delay of 7 came closest, but it was weak."
    found = replace(chaotic[0].discovery, links=(), evidence=(), verdict="none", notes=(note,))
    finding = delay_section(SimpleNamespace(discovery=found, layout=found.layout), []).finding
    assert finding.startswith("The search found no feedback delay")
    assert finding.endswith(note)
