"""How fast radiofix is beside its peers: python -m benchmarks.speed [NAME...] [--write]"""

from benchmarks import tables
from benchmarks.timings import fingerprints, gp, lateration, reading, report, scaling, tracker

if __name__ == "__main__":
    tables.main(
        __doc__,
        [
            tracker.tracker_command_speed,
            tracker.tracker_store_speed,
            lateration.lateration_speed,
            gp.gp_speed,
            fingerprints.fingerprint_speed,
            fingerprints.calibration_cost,
            reading.csv_speed,
            report.report_cost,
            scaling.scaling,
        ],
    )
