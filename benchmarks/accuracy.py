"""How accurate radiofix is: python -m benchmarks.accuracy [NAME...] [--write]"""

from benchmarks import tables
from benchmarks.experiments import compound_paper, fingerprints, lateration_paper, steps, tracker

if __name__ == "__main__":
    modules = (tracker, fingerprints, steps, lateration_paper, compound_paper)
    tables.main(__doc__, [each for module in modules for each in module.EXPERIMENTS])
