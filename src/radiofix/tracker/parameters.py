"""Every tuned value of the tracker. Kernels take them as an argument, so a sweep compiles once."""

from dataclasses import astuple, dataclass, field, fields
from functools import cached_property
from typing import Any, Self, cast

import numpy as np

# Where a value came from.
TRIALS = "chosen by trial on the office, geo, lib and simulated seeds 1 to 3"
MALLS = "chosen by trial on two folds of the malls"
HOMES = "chosen by trial on simulated homes"
ASSUMED = "a usual size for people, buildings or radios"
COST = "a bound on time or memory"


def _value(default: float, unit: str, source: str) -> Any:
    return field(default=default, metadata={"unit": unit, "source": source})


@dataclass(frozen=True, kw_only=True)
class Parameters:
    """A unit of "1/s" is a chance each second, and "1" a pure number."""

    # The state space. A cell's width lies between two shares of the anchors' spacing.
    finest_cell_m: float = _value(0.4, "m", COST)
    widest_cell_m: float = _value(2.5, "m", TRIALS)
    fewest_cells_a_spacing: float = _value(5, "cells", TRIALS)
    most_cells_a_spacing: float = _value(10, "cells", COST)
    usual_cells: int = _value(4000, "cells", COST)
    most_cells: int = _value(120_000, "cells", COST)
    fingerprint_cell: float = _value(0.12, "the survey's usual errors", MALLS)
    widest_fingerprint_cell_m: float = _value(1.5, "m", MALLS)
    outside_from_m: float = _value(4, "m", TRIALS)
    outside_to_m: float = _value(16, "m", ASSUMED)
    outside_cell_m: float = _value(3, "m", COST)
    prior_outside: float = _value(1, "that of being inside", ASSUMED)
    prior_beyond_anchors: float = _value(0.1, "that among them", TRIALS)

    # The transition by gaits.
    slow_m_s: float = _value(0.4, "m/s", TRIALS)
    brisk_m_s: float = _value(1.2, "m/s", ASSUMED)
    initially_still: float = _value(0.3, "1", TRIALS)
    turn: float = _value(0.03, "1/s", TRIALS)  # by 45 degrees, to each side
    veer: float = _value(0.02, "1/s", TRIALS)  # to any heading
    change_speed: float = _value(0.02, "1/s", TRIALS)
    pause: float = _value(1 / 40, "1/s", TRIALS)
    walk_on: float = _value(1 / 5, "1/s", TRIALS)
    park: float = _value(1 / 50, "1/s", TRIALS)
    unpark: float = _value(1 / 150, "1/s", TRIALS)
    bump: float = _value(0.6, "1", TRIALS)  # what survives of a gait that walks into something
    climb_on_stairs: float = _value(0.1, "1/s", ASSUMED)
    climb_off_stairs: float = _value(1e-4, "1/s", ASSUMED)
    climb_with_no_stairs: float = _value(3e-3, "1/s", TRIALS)
    enter: float = _value(2e-3, "1/s", TRIALS)
    leave: float = _value(2e-4, "1/s", TRIALS)

    # The transition by measured steps, whose heading is off by one of four angles either way.
    heading_error_1_deg: float = _value(5, "degrees", MALLS)
    heading_error_2_deg: float = _value(11, "degrees", MALLS)
    heading_error_3_deg: float = _value(18, "degrees", MALLS)
    heading_error_4_deg: float = _value(28, "degrees", MALLS)
    length_error: float = _value(0.1, "1", MALLS)
    redraw_errors: float = _value(0.03, "1/s", MALLS)
    step_bump: float = _value(0.2, "1", MALLS)
    fastest_m_s: float = _value(2.5, "m/s", ASSUMED)

    # The emission of signal strength.
    softness_per_db: float = _value(0.15, "1/dB", TRIALS)  # of a mean between dB (0) and mW (0.23)
    near_field_m2: float = _value(0.5, "m²", TRIALS)  # The law has a pole at zero distance.
    shadow_lasts_s: float = _value(1.6, "s", TRIALS)
    most_tempering: float = _value(0.7, "1", TRIALS)
    noise_margin: float = _value(1.15, "1", TRIALS)
    skew: float = _value(1.3, "1", TRIALS)  # A fade this much deeper is as likely as a peak.
    outlier_sigmas: float = _value(4, "sigmas", TRIALS)
    silence_weight: float = _value(0.9, "1", TRIALS)
    hearing_width: float = _value(4.4, "sigmas", ASSUMED)  # from never to always heard
    faintest_margin: float = _value(-0.38, "hearing widths", COST)  # 4% of such signals are heard.
    outside_cost: float = _value(0.12, "nats an anchor", TRIALS)
    outer_wall_db: float = _value(8, "dB", ASSUMED)
    centroid_pull: float = _value(0.75, "1/spacing²", TRIALS)
    power_drift_db2_s: float = _value(0.15, "dB²/s", TRIALS)
    power_jitter_db2: float = _value(7, "dB²", TRIALS)

    # The emission of fingerprints. Matches reach far, so that gaps in the survey leave no holes.
    match_reach: float = _value(1.5, "the survey's usual errors", MALLS)
    scan_lasts_s: float = _value(1, "s", MALLS)
    sharpening: float = _value(3.5, "1", MALLS)
    least_match: float = _value(1e-6, "1", ASSUMED)
    other_floor: float = _value(5, "reaches² a storey", TRIALS)
    full_scan: float = _value(0.5, "usual scans", MALLS)

    # The forward-backward pass.
    prune: float = _value(3e-5, "the likeliest cell's belief", COST)
    prune_in_silence: float = _value(100, "times as much", COST)  # The belief spreads far then.
    least_move: float = _value(0.01, "times as much", COST)
    longest_move_s: int = _value(15, "s", COST)  # After more silence, a share starts afresh.
    restart_in_silence_s: float = _value(30, "s", TRIALS)
    restart_at: float = _value(6, "nats", TRIALS)  # by which the probes have beaten the belief
    restart_fades: float = _value(0.1, "nats a tick", TRIALS)
    restart_share: float = _value(0.3, "1", TRIALS)
    restart_spacings: float = _value(4, "spacings", COST)
    restart_least_m: float = _value(30, "m", ASSUMED)
    history_cells: int = _value(400_000, "cells, of 80 bytes", COST)

    # The squared radius: the posterior's variance, and the errors that persist and that it lacks.
    radius_per_variance: float = _value(1.6, "1", TRIALS)
    radius_always_m2: float = _value(1, "m²", TRIALS)
    radius_still_m2: float = _value(6, "m²", TRIALS)
    radius_per_shadow_error: float = _value(4.5, "1", TRIALS)
    fingerprint_radius_per_variance: float = _value(3.5, "1", MALLS)
    fingerprint_radius_always: float = _value(1.3, "the survey's usual errors²", MALLS)
    persists_in_a_walk: float = _value(0.03, "1", TRIALS)
    live_widening: float = _value(1.3, "1", TRIALS)  # A model that is still learning is too sure.
    coast_s: float = _value(3, "s", TRIALS)
    stray_still_m_s: float = _value(0.4, "m/s", TRIALS)  # how fast a silent device gets away
    stray_moving_m_s: float = _value(1.3, "m/s", ASSUMED)
    straight_for_s: float = _value(45, "s", TRIALS)

    # The signal model before anything is known, and how many observations each value is worth.
    pivot_spacings: float = _value(1.5, "spacings", ASSUMED)
    level_dbm: float = _value(-70, "dBm", ASSUMED)
    gain_db2: float = _value(2.5**2, "dB²", TRIALS)
    exponent_variance: float = _value(0.35**2, "1", TRIALS)
    site_exponent_variance: float = _value(0.45**2, "1", TRIALS)
    slab_db: float = _value(12, "dB", ASSUMED)
    slab_db2: float = _value(4.0**2, "dB²", ASSUMED)
    shadow_db2: float = _value(16, "dB²", ASSUMED)
    fading_db2: float = _value(16, "dB²", ASSUMED)
    unknown_power_db2: float = _value(30.0**2, "dB²", ASSUMED)
    usual_power_db2: float = _value(7.0**2, "dB²", ASSUMED)
    hear_rate: float = _value(0.5, "1", ASSUMED)
    ageing_db2: float = _value(0.5, "dB²", ASSUMED)  # by which gains drift until another day
    prior_count: float = _value(20, "observations", TRIALS)
    gain_prior_count: float = _value(10, "anchors", TRIALS)

    # Calibration. Tracked positions soak up shadowing, which then looks smaller than it is.
    rounds: int = _value(3, "rounds of EM", TRIALS)
    steps_a_round: int = _value(3, "Gauss-Newton steps", COST)
    survey_steps: int = _value(8, "Gauss-Newton steps", COST)
    tracked_place_cells: float = _value(4, "cells", TRIALS)
    surveyed_place_cells: float = _value(2, "cells", TRIALS)
    tracked_power_db2: float = _value(3.0**2, "dB²", TRIALS)
    surveyed_power_db2: float = _value(8.0**2, "dB²", TRIALS)
    tracked_least_shadow_db2: float = _value(10, "dB²", TRIALS)
    surveyed_least_shadow_db2: float = _value(4, "dB²", TRIALS)
    least_noise_db2: float = _value(2, "dB²", ASSUMED)
    least_slab_db: float = _value(3, "dB", ASSUMED)
    least_exponent: float = _value(0.8, "1", ASSUMED)
    most_exponent: float = _value(6, "1", ASSUMED)
    fit_outlier_sigmas: float = _value(2.5, "sigmas", TRIALS)
    threshold_quantile: float = _value(0.02, "1", TRIALS)
    threshold_above_db: float = _value(5, "dB", TRIALS)
    threshold_visits: int = _value(30, "visits", TRIALS)  # that show an anchor to be deafer
    deafest_db: float = _value(6, "dB", TRIALS)
    least_hear_rate: float = _value(0.02, "1", ASSUMED)
    most_hear_rate: float = _value(0.8, "1", TRIALS)  # Anchors fail together.
    surest_visit: float = _value(0.97, "1", TRIALS)  # the chance that a strong signal is heard

    # The samples of traffic that are learned from: in a recording, and online.
    sample_per_anchor: int = _value(3000, "readings", COST)
    least_sample: int = _value(60_000, "readings", COST)
    most_sample: int = _value(400_000, "readings", COST)
    excerpt_readings: int = _value(2500, "readings", COST)
    ticks_per_anchor: int = _value(30, "ticks", COST)
    least_ticks: int = _value(1500, "ticks", COST)
    most_ticks: int = _value(20_000, "ticks", COST)
    excerpt_epochs: int = _value(4, "epochs", COST)
    relearn_at_growth: float = _value(0.6, "1", COST)
    relearn_after_ticks: int = _value(300_000, "ticks", COST)
    relearn_after_s: float = _value(3600, "s", COST)
    remember_s: float = _value(86_400, "s", ASSUMED)

    # Which anchors work.
    neighbours: int = _value(4, "anchors", TRIALS)
    witnesses: int = _value(12, "anchors", HOMES)
    missed_to_ignore: float = _value(20, "readings of its neighbours", TRIALS)
    missed_to_name: float = _value(150, "readings of its neighbours", TRIALS)
    due_to_name: float = _value(40, "readings that it should have taken", HOMES)
    witness_distance: float = _value(0.9, "the silent one's distances", HOMES)
    clear_dbm: float = _value(-85, "dBm", HOMES)
    repeats_to_ignore: float = _value(40, "readings", TRIALS)
    lively_db: float = _value(6, "dB", TRIALS)

    @cached_property
    def record(self) -> Self:
        """The same values, in the form that kernels take."""
        layout = np.dtype([(each.name, each.type) for each in fields(self)])
        return cast(Self, np.array([astuple(self)], layout)[0])


DEFAULTS = Parameters()
