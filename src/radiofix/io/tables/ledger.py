"""What became of an input: each row, column and reading is used, or else counted and named."""

from collections import Counter
from collections.abc import Collection, Hashable, Iterator
from dataclasses import dataclass, field
from logging import DEBUG, WARNING
from typing import Literal, NamedTuple, Self

from radiofix.errors import counted, log

Unit = Literal["row", "column", "reading"]

_NAMED = 8
_MOST_TOLD = 200  # Ids that keep changing must fill neither a stream's log nor its memory.


class Reason(NamedTuple):
    unit: Unit
    text: str  # follows "3 rows" or "2 columns"
    level: int = WARNING


@dataclass(slots=True)
class Ledger:
    """Whoever drops something enters it here. `close` refuses an account that does not balance."""

    given: Counter[Unit] = field(default_factory=Counter)
    used: Counter[Unit] = field(default_factory=Counter)
    aside: Counter[Reason] = field(default_factory=Counter)
    _first: dict[Reason, str] = field(default_factory=dict)
    _columns: dict[Reason, dict[str, None]] = field(default_factory=dict)
    _notes: dict[Hashable, tuple[int, dict[str, str]]] = field(default_factory=dict)

    def set_aside(self, reason: Reason, count: int, first: str) -> None:
        if count:
            self.aside[reason] += count
            self._first.setdefault(reason, first)

    def leave_out(self, reason: Reason, columns: Collection[str], source: str) -> None:
        if columns:
            self.set_aside(reason, len(columns), source)
            self._columns.setdefault(reason, {}).update(dict.fromkeys(columns))

    def note(self, topic: Hashable, source: str, text: str, level: int = WARNING) -> None:
        """Record a decision. Of those on one topic, the first is told and the others counted.

        A topic that is a frozenset is news to a stream while any member is.
        """
        self._notes.setdefault(topic, (level, {}))[1].setdefault(source, text)

    def add(self, other: "Ledger") -> Self:
        self.given.update(other.given)
        self.used.update(other.used)
        for reason, count in other.aside.items():
            self.set_aside(reason, count, other._first[reason])
        for reason, columns in other._columns.items():
            self._columns.setdefault(reason, {}).update(columns)
        for topic, (level, texts) in other._notes.items():
            for source, text in texts.items():
                self.note(topic, source, text, level)
        return self

    def close(self, told: set[Hashable] | None = None) -> None:
        """Check the balance, and log what is not among the topics that were `told` before."""
        settled = self.used.copy()
        for reason, count in self.aside.items():
            settled[reason.unit] += count
        if settled != self.given:
            raise RuntimeError(f"Read {dict(self.given)}, but accounted for {dict(settled)}.")
        self.tell(set() if told is None else told)

    def tell(self, told: set[Hashable]) -> None:
        for topic, level, message in self._messages():
            topics = topic if isinstance(topic, frozenset) else {topic}
            is_news = not told >= topics and (topics is not topic or len(told) < _MOST_TOLD)
            log.log(level if is_news else DEBUG, message)
            told.update(topics if is_news else ())

    def _messages(self) -> Iterator[tuple[Hashable, int, str]]:
        for topic, (level, texts) in self._notes.items():
            first, *others = texts.values()
            more = f" So too {counted(len(others), 'other table')}." if others else ""
            yield topic, level, first + more
        for reason, count in self.aside.items():
            first = self._first[reason]
            if names := self._columns.get(reason):
                what = f"{counted(len(names), 'column')} {reason.text}: {quoted(names)}"
                yield reason, reason.level, f"{first}: left out {what}."
            else:
                what = f"{counted(count, reason.unit)} {reason.text}"
                where = f"the first at {first}" if count > 1 else f"at {first}"
                yield reason, reason.level, f"Set aside {what}, {where}."


def quoted(names: Collection[str]) -> str:
    shown = ", ".join(repr(name[:40]) for name in list(names)[:_NAMED])
    return shown + (f" and {len(names) - _NAMED:,} more" if len(names) > _NAMED else "")
