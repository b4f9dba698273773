"""One random stream for each part, so that asking for more people changes nothing else."""

from enum import IntEnum

import numpy as np

from radiofix.errors import InputError


class Stream(IntEnum):
    SITE = 1
    RADIO = 2
    ROADMAP = 3
    SURVEY = 4
    VISITOR = 5
    PASSER = 6
    ROUTE = 7


def generator(seed: int, stream: Stream, index: int = 0) -> np.random.Generator:
    if seed < 0:
        raise InputError(f"The seed is {seed}. Give a whole number, 0 or more.")
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(int(stream), index)))
