"""The emission, as the sum of each kind's log-likelihood:

    log p(observations | cell) = sum over kinds of log p(that kind's evidence | cell)

A kind is an `Emission`, which makes a likelihood: a named tuple of arrays and numbers that the pass
is compiled for. Its methods take the place of the four functions below, of which it needs only
`add_log_likelihood`. Each kind has `MEMORY` numbers of its own for a stay, at first all zero.
"""

import math
from functools import reduce
from typing import Any, NamedTuple, Protocol

from radiofix.kernels.arrays import Codes, Floats, Singles
from radiofix.kernels.compiled import by_kind
from radiofix.tracker.observations import Evidence, Ticks

MEMORY = 8
VECTOR = 32  # Loops run over whole vectors, because a remainder is several times slower.

Likelihood = Any


class Emission(Protocol):
    def observe(self, levels: Evidence) -> Evidence:
        """Return this kind's evidence, given each anchor's mean level at each tick."""

    def likelihood(self, evidence: Evidence, ticks: Ticks) -> Likelihood:
        """Return the likelihood of that evidence, for one thread's use."""


class Tick(NamedTuple):
    number: int
    second: float  # the whole one that it is in
    is_lost: bool  # The belief has failed to explain the evidence, and part of it starts afresh.


class Candidates(NamedTuple):
    """The cells to be judged. The arrays after `cell` repeat the last, up to a whole vector."""

    cell: Codes
    x: Singles  # from the state space's origin
    y: Singles
    z: Singles
    storey: Singles
    outside: Singles  # 1 or 0


class Proposal(NamedTuple):
    """Where a belief should start: within reach of a point. The probes are judged at each tick."""

    x: float
    y: float
    reach_m: float
    probes: Codes


@by_kind
def add_log_likelihood(
    likelihood: Likelihood, tick: Tick, cells: Candidates, memory: Floats, out: Singles
) -> None:
    """Add log p(the tick's evidence | cell), less any constant, to `out` for each candidate."""


@by_kind
def propose(likelihood: Likelihood, tick: int, no_probes: Codes) -> Proposal:
    return Proposal(0.0, 0.0, math.inf, no_probes)


@by_kind
def update(
    likelihood: Likelihood, tick: Tick, cells: Candidates, belief: Singles, memory: Floats
) -> None:
    """Learn from the posterior of each candidate, once all kinds have been added."""


@by_kind
def describe(likelihood: Likelihood, memory: Floats, estimate: Floats) -> None:
    """Write what this kind knows of an estimate, such as the error that persists."""


class Sum(NamedTuple):
    """One kind, and the rest."""

    first: Likelihood
    rest: Likelihood

    def add_log_likelihood(
        self, tick: Tick, cells: Candidates, memory: Floats, out: Singles
    ) -> None:
        add_log_likelihood(self.first, tick, cells, memory, out)
        add_log_likelihood(self.rest, tick, cells, memory[MEMORY:], out)

    def propose(self, tick: int, no_probes: Codes) -> Proposal:
        proposal = propose(self.first, tick, no_probes)
        return proposal if len(proposal.probes) else propose(self.rest, tick, no_probes)

    def update(self, tick: Tick, cells: Candidates, belief: Singles, memory: Floats) -> None:
        update(self.first, tick, cells, belief, memory)
        update(self.rest, tick, cells, belief, memory[MEMORY:])

    def describe(self, memory: Floats, estimate: Floats) -> None:
        describe(self.first, memory, estimate)
        describe(self.rest, memory[MEMORY:], estimate)


def summed(likelihoods: list[Likelihood]) -> Likelihood:
    return reduce(lambda rest, first: Sum(first, rest), reversed(likelihoods))
