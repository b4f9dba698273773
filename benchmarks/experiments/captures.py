"""Captures: agreement with TShark, two real clocks, and what bad clocks cost a track."""

import csv
from pathlib import Path

import numpy as np
import polars as pl

import radiofix
from benchmarks.datasets.archives import folder_of
from benchmarks.tables import Table
from radiofix.clocks.estimation import estimate_clocks
from radiofix.io.captures import frames
from radiofix.io.captures.pcap import PcapReader
from radiofix.simulation.scenario import Simulation
from tests.io.capture_writer import EPOCH_S, as_captures, read_captures

_LISTING = ".tshark.tsv"


def _decoded(path: Path) -> tuple[np.ndarray, frames.Frames]:
    content = path.read_bytes()
    container = next(PcapReader(path.name).frames([content]))
    return container.time, frames.decode(container.content, container.start, container.size)


def agreement(listing: Path) -> list[bool]:
    """For each frame, whether its time, signal, checksum, sender and sequence are TShark's."""
    time, read = _decoded(listing.with_name(listing.name.removesuffix(_LISTING)))
    rows = csv.DictReader(listing.read_text().splitlines(), delimiter="\t")
    agreed = []
    for row, seconds, status, rssi, sender, sequence, _ in zip(rows, time, *read, strict=True):
        bad = row["radiotap.flags.badfcs"] == "1"
        address = int(sender).to_bytes(6).hex(":") if status == frames.GOOD else ""
        agreed.append(
            abs(seconds - float(row["frame.time_epoch"])) < 5e-7
            and rssi == int(row["radiotap.dbm_antsignal"].split(",")[0] or frames.NO_SIGNAL)
            and bad == (status == frames.BAD_CHECKSUM)
            and (bad or (address, sequence) == (row["wlan.ta"], int(row["wlan.seq"] or -1)))
        )
    return agreed


def captures_beside_tshark() -> Table:
    """Real captures, frame by frame."""
    table = []
    for folder in sorted(path for path in folder_of("captures").iterdir() if path.is_dir()):
        files = [agreement(listing) for listing in folder.glob(f"*{_LISTING}")]
        counts = {"Files": len(files), "Frames": sum(map(len, files))}
        counts["Agree"] = sum(map(sum, files))
        table.append({"Source": f"`{folder.name}`"} | {k: f"{n:,}" for k, n in counts.items()})
    return table


def real_offsets_s(folder: Path) -> np.ndarray:
    """How far the second Brno sniffer is behind the first, as the day starts and as it ends."""
    times, parts = zip(*map(_decoded, sorted(folder.glob("brno_esp32/*.pcap"))), strict=True)
    time, read = np.concatenate(times), frames.Frames(*map(np.hstack, zip(*parts, strict=True)))
    anchor = np.repeat(np.arange(2, dtype=np.int32), [len(each) for each in times])
    clocks = estimate_clocks(time, read.sender, anchor, read.sequence, 2)
    return -clocks.offset_at(1, np.array([time.min(), time.max()]))


def real_clocks() -> Table:
    """Two ESP32 sniffers in one room, for a day."""
    start_s, end_s = real_offsets_s(folder_of("captures"))
    return [{"Start of the day": f"{start_s:.2f} s", "End of the day": f"{end_s:.2f} s"}]


def store_errors_m(store: Simulation, seed: int) -> dict[str, float]:
    """The mean error of one store's traffic, with clocks that are right and up to 5 s apart."""
    ids = [anchor.id for anchor in store.site.anchors]
    drawn_s = np.random.default_rng(seed).uniform(-2.5, 2.5, len(ids))
    # No reader can know what all clocks have in common, so the median clock is the true one.
    offsets_s = dict(zip(ids, (drawn_s - np.median(drawn_s)).tolist(), strict=True))
    files, devices = as_captures(store.readings, offsets_s)
    rows = read_captures(files, ids)
    shifted = pl.col("time") + pl.col("anchor").replace_strict(offsets_s)
    tables = {
        "Table, true clocks": store.readings,
        "Captures, clocks aligned": rows.numbers.with_columns(
            time=pl.col("time") - EPOCH_S,
            device=np.array([devices[name] for name in rows.device.names])[rows.device.codes],
            anchor=np.array(rows.anchors.names)[rows.anchor],
        ),
        "Table, wrong clocks, no packet ids": store.readings.with_columns(shifted).drop("packet"),
    }
    return {
        name: radiofix.score(radiofix.track(table, site=store.site), truth=store.truth).mean
        for name, table in tables.items()
    }


def store_from_captures() -> Table:
    """The simulated store: 85 sniffers, 40 shoppers, 10 minutes."""
    table = []
    for seed in (4, 5):
        store = radiofix.simulate("store", devices=40, duration="10m", seed=seed)
        errors_m = store_errors_m(store, seed)
        table.append({"Seed": str(seed)} | {k: f"{m:.2f} m" for k, m in errors_m.items()})
    return table


EXPERIMENTS = [captures_beside_tshark, real_clocks, store_from_captures]
