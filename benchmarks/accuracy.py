"""How accurate radiofix is: python -m benchmarks.accuracy [NAME...] [--write]"""

from benchmarks import tables
from benchmarks.experiments import lateration_paper, tracker

if __name__ == "__main__":
    tables.main(__doc__, [*tracker.EXPERIMENTS, *lateration_paper.EXPERIMENTS])
