"""Delays in short, noisy counts: populations that have one, and look-alikes that have none."""

import itertools
import sys

import numpy as np

import tauflow
from benchmarks.common import print_table
from benchmarks.series import Chaotic, chen_rate
from tauflow.discovery.populations.search import find_regulation
from tauflow.parallel import parallel_map
from tauflow.training.samples import Samples

_SETTLING = 100  # Samples.


def nicholson(rng, rows):
    """Adults lay eggs that mature after a delay, with random births and deaths (Wood 2010)."""
    days, fecundity, deaths = rng.integers(10, 25), rng.uniform(3, 7), rng.uniform(0.12, 0.25)
    births_shape, deaths_shape = rng.uniform(0.5, 1.3) ** -2, rng.uniform(0.3, 0.7) ** -2
    adults = [500] * (days + 1)
    for _ in range(2 * rows):
        parents, luck = adults[-1 - days], rng.gamma(births_shape, 1 / births_shape)
        born = rng.poisson(fecundity * parents * np.exp(-parents / 600) * luck)
        survival = np.exp(-deaths * rng.gamma(deaths_shape, 1 / deaths_shape))
        adults.append(born + rng.binomial(adults[-1], survival))
    return np.array(adults[::2]), (days + 0.5) / 2


def delayed_ricker(rng, rows):
    lag = rng.integers(5, 12)
    rate, noise, logs = rng.uniform(1.4, 1.9) / lag, rng.uniform(0.05, 0.15), [0.0] * (lag + 1)
    for _ in range(rows):
        logs.append(logs[-1] + rate * (1 - np.exp(logs[-1 - lag])) + noise * rng.normal())
    return np.exp(logs), lag + 0.5


def skewed_autoregression(rng, rows):
    radius, angle, logs = rng.uniform(0.7, 0.96), 2 * np.pi / rng.uniform(8, 40), [0.0, 0.0]
    for _ in range(rows):
        logs.append(2 * radius * np.cos(angle) * logs[-1] - radius**2 * logs[-2] + rng.normal())
    return np.exp(0.8 * np.array(logs) / np.std(logs)), None


def bursts(rng, rows):
    kept, level = rng.uniform(0.5, 0.9), [1.0]
    for _ in range(rows):
        level.append(kept * level[-1] + rng.gamma(0.4))
    return np.array(level), None


def epidemic(rng, rows):
    """The infected of a stochastic SIRS model."""
    contact, waning = rng.uniform(1.2, 2.5), rng.uniform(0.015, 0.04)
    people, susceptible, infected, cases = 20_000, 7000, 300, []
    for _ in range(4 * rows):
        force = contact * rng.gamma(8, 1 / 8) * (infected + 2) / people
        new = rng.binomial(susceptible, -np.expm1(-force / 4))
        susceptible += rng.binomial(people - susceptible - infected, waning / 4) - new
        infected += new - rng.binomial(infected, 0.15)
        cases.append(infected)
    return np.array(cases[::4]), None


def hopf(rng, rows):
    turn, noise, z, logs = 2 * np.pi / rng.uniform(10, 30), rng.uniform(0.04, 0.15), 1 + 0j, []
    for _ in range(rows):
        z = z * np.exp(0.1 * (1 - abs(z) ** 2) + 1j * turn) + noise * complex(*rng.normal(size=2))
        logs.append(z.real)
    return np.exp(1.3 * np.array(logs)), None


def predator_and_prey(rng, rows):
    """The predators of Rosenzweig and MacArthur's model, whose cycle is far from a sine."""
    step, capacity, noise = rng.uniform(0.1, 0.25), rng.uniform(3, 4), rng.uniform(0.03, 0.1)
    logs, predators = np.zeros(2), []
    for _ in range(8 * rows):
        prey, hunters = np.exp(logs)
        growth = np.array([1 - prey / capacity - hunters / (1 + prey), prey / (1 + prey) - 0.5])
        logs = logs + step * growth + noise * step**0.5 * rng.normal(size=2)
        predators.append(hunters)
    return np.array(predators[::8]), None


def torus(rng, rows):
    angles = np.outer([1, rng.uniform(1.2, 2.7)], np.arange(rows) / rng.uniform(1.5, 4))
    return np.exp([1, rng.uniform(0.4, 0.9)] @ np.sin(angles + rng.uniform(0, 7, (2, 1)))), None


def chen(rng, rows):
    """The third variable of Chen's system, which is never negative."""
    system = Chaotic(chen_rate, (-3.0, 2.0, 20.0), rng.uniform(0.03, 0.08), 1, observed=(2,))
    return system.sample(rows, rng.integers(1000))[:, 0], None


def coloured_noise(rng, rows):
    """Its power falls with the frequency to a power of 0.5 to 2."""
    spectrum = np.fft.rfft(rng.normal(size=4 * rows))
    logs = np.fft.irfft(spectrum / np.arange(1, len(spectrum) + 1) ** rng.uniform(0.25, 1))[:rows]
    return np.exp(0.6 * logs / logs.std()), None


KINDS = {
    "Nicholson's model": nicholson,
    "Ricker's model with a delay": delayed_ricker,
    "Skewed autoregression": skewed_autoregression,
    "Decaying bursts": bursts,
    "Epidemic": epidemic,
    "Hopf oscillator": hopf,
    "Predator and prey": predator_and_prey,
    "Two frequencies": torus,
    "Chen's system": chen,
    "Coloured noise": coloured_noise,
}


def census(kind, rows, seed):
    """Return a series counted with an error of 2 to 10 %, and its delay in samples or None."""
    rng = np.random.default_rng([seed, rows])
    values, delay = kind(rng, rows + _SETTLING)
    return values[-rows:] * np.exp(rng.uniform(0.02, 0.1) * rng.normal(size=rows)), delay


def outcomes(kind, rows, seeds):
    """Count the series in which the true delay is found, to 15 %, and those with a false one."""
    right = false = 0
    for seed in seeds:
        values, delay = census(kind, rows, seed)
        found = tauflow.find_delays(values).delays
        is_right = delay is not None and len(found) == 1 and abs(found[0] / delay - 1) < 0.15
        right, false = right + is_right, false + (len(found) > 0 and not is_right)
    return f"{right} right, {false} false" if delay else f"{false} false"


def thresholds(runs=30, nats=(3, 5, 7, 9, 11, 13)):
    """Show what the laws of regulation alone would find, by the lead that is asked of them."""
    rows = []
    for name, kind in KINDS.items():
        leads, right = np.zeros((2, runs))
        for seed in range(runs):
            values, delay = census(kind, 200, seed)
            if law := find_regulation(Samples.of(values[:, None]), 66):
                leads[seed], right[seed] = (
                    law.lead,
                    bool(delay and abs(law.link.delay / delay - 1) < 0.15),
                )
        rows.append(
            [
                name,
                *(
                    f"{right[leads > n].sum():.0f}, {(1 - right)[leads > n].sum():.0f}"
                    for n in nats
                ),
            ]
        )
    print_table(
        "Right and false delays in the development series", ["Series", *map(str, nats)], rows
    )


def main(runs=30, lengths=(100, 200, 400)):
    # The method was developed on seeds below 100.
    jobs = list(itertools.product(KINDS.values(), lengths))
    cells = iter(
        parallel_map(lambda job: outcomes(*job, range(100, 100 + runs)), jobs, processes=True)
    )
    rows = ([name, *(next(cells) for _ in lengths)] for name in KINDS)
    headings = ["Series", *(f"{n} samples" for n in lengths)]
    print_table(f"Delays found in short counts, of {runs} series each", headings, rows)


if __name__ == "__main__":
    thresholds() if "--thresholds" in sys.argv else main()
