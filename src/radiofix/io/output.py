"""Writing files: whole or not at all, and never over an input."""

import io
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import BinaryIO

import polars as pl

from radiofix.batch.spill import in_groups
from radiofix.errors import InputError
from radiofix.io.drafts import draft_beside
from radiofix.io.files import FilePath
from radiofix.io.tables.table import escape

Output = FilePath | BinaryIO
TABLE_SUFFIXES = (".csv", ".parquet")
_ISO_8601 = "%Y-%m-%dT%H:%M:%S%.6fZ"
_ROWS_A_CSV_WRITE, _ROWS_A_PARQUET_PART = 100_000, 250_000


def check_output(
    output: Output | None, inputs: Iterable[object], suffixes: tuple[str, ...] = ()
) -> None:
    """Refuse a bad destination before any work is done."""
    if not isinstance(output, str | PathLike):
        return
    path = Path(output)
    if path.is_dir():
        raise InputError(f"The output {path} is a folder. Name a file.")
    if not path.parent.is_dir():
        raise InputError(f"Cannot write {path}: there is no folder {path.parent}.")
    for source in chain.from_iterable(
        each if isinstance(each, list | tuple) else [each] for each in inputs
    ):
        if not isinstance(source, str | PathLike):
            continue
        if _same_file(path, Path(source)):
            raise InputError(f"The output {path} is also an input. Choose another name.")
        if path.exists() and path.resolve().is_relative_to(Path(source).resolve()):
            raise InputError(f"The output {path} is a file of the input folder. Write elsewhere.")
    if suffixes and path.suffix.lower() not in suffixes:
        raise InputError(f"The output {path} must end in {' or '.join(suffixes)}.")


def make_folder(path: FilePath) -> Path:
    try:
        Path(path).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make the folder {path}: {error.strerror}.") from None
    return Path(path)


@contextmanager
def whole_file(path: FilePath) -> Iterator[BinaryIO]:
    """Write beside `path`, and take its place only when all has been written."""
    target = Path(path).resolve()
    try:
        with draft_beside(target) as draft:
            with draft.open("r+b") as file:
                if target.exists():
                    draft.chmod(target.stat().st_mode)  # A private track stays private.
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from None


def write_table(parts: Iterable[pl.DataFrame], output: Output) -> None:
    """Write a table as its parts come: Parquet to a path that ends so, and otherwise CSV."""
    if not isinstance(output, str | PathLike):
        _write_csv(parts, output)
        return
    with whole_file(output) as file:
        if Path(output).suffix.lower() == ".parquet":
            _write_parquet(parts, file)
        else:
            _write_csv(parts, file)


def deliver(parts: Iterable[pl.DataFrame], output: Output | None) -> pl.DataFrame | None:
    """Return a table, or write it if there is somewhere to write."""
    if output is None:
        return pl.concat(parts)
    write_table(parts, output)
    return None


def gathered(parts: Iterable[pl.DataFrame], rows: int) -> Iterator[pl.DataFrame]:
    return (pl.concat(group) for group in in_groups(parts, rows, len))


def _write_parquet(parts: Iterable[pl.DataFrame], file: BinaryIO) -> None:
    groups = gathered(parts, _ROWS_A_PARQUET_PART)
    first = next(groups)
    if len(first) < _ROWS_A_PARQUET_PART:  # That is all, and pyarrow is slow to import.
        first.write_parquet(file)
        return
    from pyarrow.parquet import ParquetWriter  # polars cannot append to a Parquet file.

    with ParquetWriter(file, first.head(0).to_arrow().schema, compression="zstd") as writer:
        for group in chain([first], groups):
            writer.write_table(group.to_arrow())


def _write_csv(parts: Iterable[pl.DataFrame], file: BinaryIO) -> None:
    header = True
    for table in gathered(parts, _ROWS_A_CSV_WRITE):
        table = table.with_columns(map(_escaped, table.select(pl.col(pl.String))))
        for start in range(0, max(len(table), 1), _ROWS_A_CSV_WRITE):
            rows, text = table.slice(start, _ROWS_A_CSV_WRITE), io.BytesIO()
            rows.write_csv(text, include_header=header, datetime_format=_ISO_8601)
            # Through Python's own write, so that a closed pipe is a BrokenPipeError like any other.
            file.write(text.getbuffer())
            header = False


def _escaped(ids: pl.Series) -> pl.Series:
    names = ids.drop_nulls().unique().to_list()
    changes = {name: cell for name in names if (cell := escape(name)) != name}
    return ids.replace(changes) if changes else ids


def _same_file(one: Path, other: Path) -> bool:
    return one.exists() and other.exists() and one.samefile(other)
