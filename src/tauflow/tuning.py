"""The constants of weighing and of bands that data have set: see `benchmarks/tuning.py`."""

from dataclasses import dataclass


@dataclass
class Tuning:
    sharpness: float = 3.0
    """A weight falls with this power of the square error. More would chase chance."""
    doubt: float = 4.0
    """With so many independent origins, what errors say of weights and bands counts for half."""
    networks: float = 1.5
    """All the networks' prior, in learners. They meet fewer origins, and were chosen on those."""
    freshness: float = 30.0
    """How much more an error since the fit says than one before it."""
    straying: float = 3.0
    """A member this many times the typical square distance from the rest counts for half."""
    nonlinear_gain: float = 0.05
    """Nats a sample over a linear model, for which networks get a full search."""
    negligible: float = 0.005
    """A member with less of the weight is left out, since each costs time at every forecast."""
    caution: float = 2.0
    """Few origins hide the errors of estimation, so a band's logarithm grows by this over them."""
    hindsight: float = 0.08
    """The final members learn from the held-out samples too, so that logarithm falls by this."""
    volatility_memory: float = 15.0
    """The steps whose errors tell how large the next ones will be."""
    volatility_share: float = 0.8
    """How far those errors decide, against all the earlier ones."""


TUNING = Tuning()
