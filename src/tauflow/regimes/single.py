"""Hold a division into regimes against the best single model.

Experts are simple, so several may share out the phases of one complicated motion, such as a
laser's bursts. A network that follows the whole of it has no such need.
"""

from dataclasses import replace

import numpy as np

from tauflow.discovery.structures import Structures
from tauflow.parallel import parallel_map
from tauflow.regimes.search import Division, RegimeSearch
from tauflow.training.lag_training import train_both_ways
from tauflow.training.trainer import Trained, evidences

_ROWS, _ITERATIONS = 2000, 50
_LUCK = 20.0  # Nats by which two trainings of one network may differ.
_LOG_ROOT_TWO_PI = 0.9189  # A network's likelihood leaves it out, and an expert's does not.


def beats_one_network(search: RegimeSearch, division: Division) -> bool:
    """Say whether the experts beat it, or else copies of it that learn one regime each."""
    samples, response = search.fitter.samples[-_ROWS:], search.fitter.response
    channels, onsets = samples.states.shape[1], (0,) * samples.inputs.shape[1]
    shapes = Structures(channels, len(samples), response, int(samples.position.max()) // 5, onsets)
    labels = division.beliefs.probabilities[-_ROWS:].argmax(axis=1)
    switches = int(np.count_nonzero(np.diff(labels)))
    price = switches * (1 + np.log(len(labels) / max(switches, 1)))
    if not (first := train_both_ways(shapes.embeddings()[1], samples, _ITERATIONS)):
        return True
    experts = np.choose(labels, [fit.scores[-_ROWS:, 0] for fit in division.fits])
    scored = samples.scored(first.likelihood.setting.reach)
    if (
        not switches
        or (experts + channels * _LOG_ROOT_TWO_PI) @ scored - price > evidences([first])[0]
    ):
        return True

    # It is a real rival, so it deserves the effort that its copies will get.
    wide = shapes.embedding(12, max(round(0.35 * response), 1))
    others = first.on(samples, _ITERATIONS), train_both_ways(wide, samples, 2 * _ITERATIONS)
    fits = [first, *filter(None, others)]
    single = fits[int(evidences(fits).argmax())]

    def gain(regime: int) -> float:
        stays = replace(samples, unknown=samples.unknown | (labels != regime))
        own: Trained | None = single.on(stays, _ITERATIONS // 2)
        if own is None:
            return 0.0
        rows = stays.scored(own.likelihood.setting.reach)
        gains = single.likelihood.row_values() - own.likelihood.row_values()
        return float(gains @ rows - own.posterior.complexity)

    gains = parallel_map(gain, np.unique(labels).tolist())
    return bool(sum(gains) + single.posterior.complexity > price + _LUCK)
