"""A delay reads between samples. Where they are too sparse for that, rows are added."""

from dataclasses import replace

import numpy as np
lazy from scipy.interpolate import make_interp_spline

from tauflow.engine.taps import Lag, Source
from tauflow.training.latent import Latent
from tauflow.training.samples import Samples

_MIDPOINT_ERROR = 35 / 32768  # Of eight-point interpolation, over the eighth difference.


def too_sparse(latent: Latent) -> bool:
    """Say whether the error of a delayed reading rivals what averaging leaves of the noise."""
    taps, samples = latent.setting.system.dynamics.taps, latent.samples
    delayed = [tap.channel for tap in taps if tap.source is Source.STATE and tap.reading != Lag()]
    inside = samples.position[8:] > latent.setting.reach + 8
    differences = np.diff(samples.states, 8, axis=0)[inside]
    if not len(differences):
        return False
    error = _MIDPOINT_ERROR * np.quantile(np.abs(differences), 0.7, axis=0)
    # Process noise is rough by itself, and no grid would smooth it.
    noise = np.maximum(latent.noise.measurement / np.sqrt(len(samples)), latent.noise.process / 8)
    return bool((error > np.maximum(noise, 1e-5 * samples.states.std(axis=0)))[delayed].any())


def halved(latent: Latent) -> Latent:
    """Put an unmeasured row between every two."""
    setting, scheme = latent.setting, latent.setting.scheme
    taps = setting.system.dynamics.taps
    held = [tap.channel for tap in taps if tap.source is Source.HELD_INPUT]
    samples = Samples.join([_halved(part, held) for part in latent.samples.recordings()])
    scheme = replace(scheme, dt=scheme.dt / 2, substeps=max(scheme.substeps // 2, 1))
    process = np.maximum(latent.noise.process, latent.noise.measurement / 100)
    noise = replace(latent.noise, process=process)
    return latent.at(replace(setting, scheme=scheme), latent.parameters, samples, noise)


def _halved(samples: Samples, held: list[int]) -> Samples:
    rows = np.arange(2 * len(samples) - 1)
    before, after, new = rows // 2, (rows + 1) // 2, (rows % 2 == 1)[:, None]
    inputs = (samples.inputs[before] + samples.inputs[after]) / 2
    inputs[:, held] = samples.inputs[before][:, held]
    spline = make_interp_spline(rows[::2], samples.states, min(3, len(samples) - 1))
    return replace(
        samples,
        measured=np.where(new, np.nan, samples.measured[before]),
        states=spline(rows),
        inputs=inputs,
        unknown=samples.unknown[before] | samples.unknown[after],
        position=rows,
        clock=rows,
        counts=np.where(new, 1.0, samples.counts[before]),
        offsets=np.where(new, 0.0, 2 * samples.offsets[before]),
    )
