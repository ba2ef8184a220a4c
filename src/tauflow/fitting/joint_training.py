"""Train the parts of a joint network, each on its own few sources."""

import functools
from collections.abc import Sequence

import numpy as np

from tauflow.arrays import Bools, Floats
from tauflow.discovery.contest import EXACT
from tauflow.discovery.wide import side_by_side
from tauflow.families.networks.targets import Target
from tauflow.families.problem import DECIDED
from tauflow.fitting.stages import Stages
from tauflow.forecasters.dynamics import Dynamics
from tauflow.forecasters.joint_dynamics import JointDynamics, to_learn_from
from tauflow.training.samples import Samples


def trained_jointly(
    targets: Sequence[Target], samples: Samples, screens: Sequence[bool], stages: Stages
) -> tuple[JointDynamics, list[bool]]:
    """Train on the sources as measured, and again once their networks have smoothed them.

    Also says of each signal whether its network explains it.
    """
    groups = tuple(target.signals for target in targets)

    def jobs(estimate: Floats) -> list[tuple[Target, Samples, bool]]:
        return [
            (
                t,
                to_learn_from(samples, t.signals, t.sources, estimate),
                any(screens[k] for k in t.signals),
            )
            for t in targets
        ]

    raw = jobs(samples.states)
    first = stages.run(
        "training a network for each signal",
        functools.partial(_searched, enough=DECIDED),
        lambda k: _searched(raw[k], DECIDED, linear=True),
        raw,
    )
    parts, estimates, _ = zip(*first, strict=True)
    noisy = side_by_side([part.noise.measurement > 0 for part in parts], groups)
    second = stages.run(
        "training them on smoothed sources",
        lambda job: job[1] if job[0] is None else _searched(job[0], 3 * EXACT),
        first.__getitem__,
        [
            (job if _could_gain(job[0], noisy, first[k][2]) else None, first[k])
            for k, job in enumerate(jobs(side_by_side(estimates, groups)))
        ],
    )
    parts, _, left = zip(*second, strict=True)
    sources = tuple(target.sources for target in targets)
    joint = JointDynamics.of_parts(parts, groups, sources, samples.inputs.shape[1])
    explained = [
        np.full(len(group), share < DECIDED and own.network.width > 0)
        for group, own, share in zip(groups, parts, left, strict=True)
    ]
    return joint, side_by_side(explained, groups).tolist()


def _could_gain(target: Target, noisy: Bools, left: float) -> bool:
    smoothed = any(noisy[source] for source in target.sources if source < len(noisy))
    return smoothed or 3 * EXACT < left < DECIDED


def _searched(
    job: tuple[Target, Samples, bool], enough: float, linear: bool = False
) -> tuple[Dynamics, Floats, float]:
    """Return the best network, its estimate of the signal, and what it leaves of a step."""
    target, samples, screens = job
    fit = target.search(samples, enough, linear)
    dynamics = Dynamics.of(
        fit, (target.options.seed, target.signals[0]), screens, standardised=True
    )
    return dynamics, fit.likelihood.samples.states, fit.unexplained
