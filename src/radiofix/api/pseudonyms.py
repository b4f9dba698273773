"""Tables with pseudonyms in place of their devices."""

from collections.abc import Iterable, Iterator

import polars as pl

from radiofix.batch.spill import Partitions
from radiofix.data.pseudonyms import is_randomised, load_key, pseudonym
from radiofix.io.output import gathered

_ROWS_AT_ONCE = 1_000_000
_DIGITS_IGNORED = 18  # The first two of a hash's twenty digits make 256 even partitions.


def under_pseudonyms(parts: Iterable[pl.DataFrame], *, reorder: bool) -> Iterator[pl.DataFrame]:
    """Replace each device by its pseudonym, and add whether its address was randomised.

    Devices in the order of their addresses would give those away a little, so `reorder` puts them
    in that of their pseudonyms.
    """
    key = load_key()
    renamed = (_renamed(table, key) for table in parts)
    return _by_device(renamed) if reorder else renamed


def _renamed(table: pl.DataFrame, key: bytes) -> pl.DataFrame:
    devices, device = table["device"].unique().to_list(), pl.col("device")
    return table.with_columns(
        device.replace_strict(
            devices, [pseudonym(d, key) for d in devices], return_dtype=pl.String
        ),
        randomised=device.replace_strict(
            devices, list(map(is_randomised, devices)), return_dtype=pl.Boolean
        ),
    )


def _by_device(parts: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    partitions = Partitions[str, pl.DataFrame]()
    for table in gathered(parts, _ROWS_AT_ONCE):
        for (name,), partition in table.group_by(
            pl.col("device").str.head(-_DIGITS_IGNORED).alias("")
        ):
            partitions.put(str(name), partition, rows=len(partition))
    yield table.head(0)  # It has the columns, also when there are no rows.
    for name in sorted(partitions.rows):
        yield pl.concat(partitions[name]).sort("device", maintain_order=True)
