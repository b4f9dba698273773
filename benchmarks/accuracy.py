"""How accurate radiofix is: python -m benchmarks.accuracy [NAME...] [--write]"""

from benchmarks import tables
from benchmarks.experiments import (
    captures,
    checks,
    compound_paper,
    fingerprints,
    lateration_paper,
    steps,
    tracker,
    visits,
)

if __name__ == "__main__":
    papers = (lateration_paper, compound_paper)
    modules = (tracker, fingerprints, steps, *papers, captures, checks, visits)
    tables.main(__doc__, [each for module in modules for each in module.EXPERIMENTS])
