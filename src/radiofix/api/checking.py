"""What is wrong with a site, or with the anchors behind some readings."""

from collections.abc import Mapping
from itertools import compress
from os import PathLike
from pathlib import Path

from radiofix.api.inputs import SiteSource
from radiofix.batch.shards import Stays
from radiofix.checks import faults, moves
from radiofix.checks.accuracy import AccuracyMap, weak_spots
from radiofix.checks.findings import Checkup, Finding, anchors_named
from radiofix.checks.plan import placement_mistakes, plan_mistakes
from radiofix.errors import quietly
from radiofix.io.files import FilePath, Sources
from radiofix.io.output import check_output
from radiofix.io.readings import NoKnownAnchor, UnknownAnchors, read_readings
from radiofix.io.sites.site_file import read_site
from radiofix.io.tables.times import DateOrder, ReadOptions, TimeUnit
from radiofix.site.layout import Layout
from radiofix.site.walkable import Walkable
from radiofix.tracker.anchor_status import activity_of, in_hindsight
from radiofix.tracker.hmm import Hmm


def check(
    readings: Sources | None = None,
    *,
    site: SiteSource,
    output: FilePath | None = None,
    time_unit: TimeUnit | None = None,
    date_order: DateOrder | None = None,
    columns: Mapping[str, str] | None = None,
) -> Checkup:
    """Find mistakes in a site and, given ordinary traffic, faulty or misplaced anchors.

    `output` is a .png, .svg or .pdf file for a picture of the accuracy to expect.
    """
    plan = read_site(site)
    folder = Path(site).parent if isinstance(site, str | PathLike) else None
    images = [folder / floor.image.file for floor in plan.floors if folder and floor.image]
    if output is not None:
        from radiofix.api import pictures  # matplotlib is slow to load.

        check_output(output, [site, readings, images], pictures.PICTURE_SUFFIXES)
    layout = Layout.of(plan)
    walkable = Walkable(layout)
    findings = [*placement_mistakes(layout), *plan_mistakes(layout, walkable, folder)]
    notes: list[str] = []
    if readings is not None:
        ids = layout.anchor_ids
        options = ReadOptions(plan.timezone, time_unit, date_order, columns or {}, ids)
        found, notes = _anchor_faults(layout, readings, options)
        findings += found
    maps = [AccuracyMap.of(layout, walkable, floor) for floor in range(len(layout.floor_ids))]
    spots = tuple(weak_spots(layout, maps))
    if output is not None:
        from radiofix.plots.plan import draw_accuracy

        pictures.saved(draw_accuracy(plan, maps, spots), output)
    return Checkup(
        findings=tuple(findings),
        expected_error_m={own.floor_id: round(own.mean_m, 1) for own in maps},
        weak_spots=spots,
        notes=tuple(notes),
    )


def _anchor_faults(
    layout: Layout, sources: Sources, options: ReadOptions
) -> tuple[list[Finding], list[str]]:
    """Return the findings, and notes on what could not be checked."""
    unknown = UnknownAnchors(layout.anchor_ids, quiet=True)
    try:
        recording = read_readings(sources, options, unknown, align_clocks=False)
    except NoKnownAnchor:
        findings = list(faults.strangers(unknown.readings, layout.anchor_ids))
        return findings, ["None of the site's anchors is in the readings, so none was checked."]
    unused = tuple(compress(layout.anchor_ids, recording.heard[0] == 0))
    findings = [*faults.strangers(unknown.readings, unused), *faults.unheard(unused)]
    if recording.untimed_scans:
        return findings, ["Scans without times cannot show a stuck or misplaced anchor."]
    clocks, recording = faults.wrong_clocks(recording)
    hmm, (epochs, activity) = Hmm.of(layout), activity_of(recording, len(layout.anchor_ids))
    with quietly():  # The findings say what the tracker would warn of.
        status, accused = in_hindsight(layout, hmm.p, epochs, activity)
    mistimed = {name for found in clocks for name in found.ids}
    findings += clocks
    failing = faults.failing(layout.anchor_ids, activity, status, accused)
    findings += (f for f in failing if f.ids[0] not in mistimed)
    misplaced, judged = moves.moves(hmm.with_signal(status=status), Stays(recording=recording))
    findings += misplaced
    if judged.sum() < moves.FEWEST_ANCHORS:
        return findings, [
            f"The anchors' positions were not checked: that takes {moves.FEWEST_ANCHORS} anchors "
            f"that each hear devices at {moves.FEWEST_PLACES} places or more."
        ]
    named = {name for found in findings for name in found.ids}
    unjudged = [
        a for a, ok in zip(layout.anchor_ids, judged, strict=True) if not (ok or a in named)
    ]
    if unjudged:
        return findings, [f"{anchors_named(unjudged)} heard too little for a check of position."]
    return findings, []
