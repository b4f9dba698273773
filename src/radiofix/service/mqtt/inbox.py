"""Readings that have come over MQTT and wait to be stored, in bounded memory."""

import threading
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import polars as pl

from radiofix.io.messages import Reading

MAX_WAITING = 100_000
_BATCH = 5_000


class Delivery(NamedTuple):
    """One message. Its sender waits for `acknowledge`, if there is one."""

    readings: list[Reading]
    acknowledge: Callable[[], None] | None

    @property
    def size(self) -> int:
        return len(self.readings) or 1


class Inbox:
    """A queue for one thread to fill and another to store."""

    def __init__(self) -> None:
        self._deliveries: deque[Delivery] = deque()
        self._batch: list[Delivery] = []
        self._room = threading.Condition()
        self._awaited = threading.Event()
        self._closed = False
        self.waiting = 0

    def put(self, delivery: Delivery) -> bool:
        """When full, hold up a message that will be acknowledged, and refuse any other."""
        with self._room:
            while self.waiting >= MAX_WAITING and delivery.acknowledge and not self._closed:
                self._room.wait()
            if self.waiting >= MAX_WAITING or self._closed:
                return False
            self._deliveries.append(delivery)
            self.waiting += delivery.size
        if delivery.acknowledge:
            self._awaited.set()
        return True

    def gather(self, seconds: float) -> None:
        """Let a batch build up, unless a broker waits: it sends only a few unacknowledged."""
        if self.waiting < _BATCH:
            self._awaited.wait(seconds)
        self._awaited.clear()

    def store(self, submit: Callable[[pl.DataFrame], object]) -> int:
        """Submit a batch, acknowledge it and count its readings. If `submit` raises, it stays."""
        size = sum(delivery.size for delivery in self._batch)
        while self._deliveries and size < _BATCH:
            self._batch.append(self._deliveries.popleft())
            size += self._batch[-1].size
        if readings := [reading for delivery in self._batch for reading in delivery.readings]:
            submit(pl.DataFrame(list(zip(*readings, strict=True)), Reading._fields, orient="col"))
        for delivery in self._batch:
            if delivery.acknowledge:
                delivery.acknowledge()
        self._batch.clear()
        with self._room:
            self.waiting -= size
            self._room.notify()
        return len(readings)

    def close(self) -> None:
        with self._room:
            self._closed = True
            self._room.notify()
