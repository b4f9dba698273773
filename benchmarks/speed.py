"""How fast radiofix is beside its peers: python -m benchmarks.speed [NAME...] [--write]"""

from benchmarks import tables
from benchmarks.timings import (
    captures,
    everything,
    fingerprints,
    gp,
    large,
    lateration,
    mqtt,
    reading,
    report,
    scaling,
    service,
    store,
    tracker,
)

if __name__ == "__main__":
    tables.main(
        __doc__,
        [
            everything.small_inputs,
            everything.usual_inputs,
            everything.tenfold_inputs,
            large.many_days,
            large.awkward_days,
            large.cluster_speed,
            large.stopping,
            tracker.tracker_command_speed,
            tracker.tracker_store_speed,
            lateration.lateration_speed,
            gp.gp_speed,
            fingerprints.fingerprint_speed,
            fingerprints.calibration_cost,
            reading.csv_speed,
            report.report_cost,
            captures.capture_speed,
            service.service_load,
            store.store_size,
            store.store_export,
            store.store_upgrade,
            mqtt.mqtt_speed,
            scaling.scaling,
        ],
    )
