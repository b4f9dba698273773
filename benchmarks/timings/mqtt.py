"""Messages a second from a publisher, through Mosquitto, into the service's store."""

import json
import multiprocessing
import re
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.datasets.archives import MissingData
from benchmarks.tables import Table
from tests.service.mqtt.mosquitto import MOSQUITTO, Mosquitto, connected
from tests.service.process import Service, wait_for

_ANCHORS, _DEVICES = 8, 50
# ESPresense or our own JSON, QoS, readings a message, messages.
_CASES = {
    "ESPresense v3, QoS 0": (True, 0, 1, 15_000),
    "JSON, one reading, QoS 1": (False, 1, 1, 5_000),
    "JSON, 100 readings, QoS 1": (False, 1, 100, 500),
}


def mqtt_speed() -> Table:
    """A burst for 50 devices and 8 anchors, timed until all is on disk, while it is tracked."""
    if not MOSQUITTO:
        raise MissingData("Mosquitto is not installed")
    table = []
    with TemporaryDirectory() as scratch:
        site = Path(scratch, "anchors.csv")
        rows = (f"a{n},{n // 2 * 4},{n % 2 * 8}\n" for n in range(_ANCHORS))
        site.write_text("id,x,y\n" + "".join(rows))
        broker = Mosquitto(Path(scratch), "max_queued_messages 0")
        with (
            ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as publisher,
            broker,
            Service(site, Path(scratch, "data"), "--mqtt", broker.url) as service,
        ):

            def metric(name: str) -> int:
                text = service.http.get("/metrics").text
                return int(re.findall(rf"\nradiofix_{name} (\d+)", text)[0])

            def burst(espresense: bool, qos: int, size: int, count: int) -> float:
                total = metric("mqtt_readings_total") + size * count
                sent = publisher.submit(_publish, broker.port, espresense, qos, size, count)
                began = sent.result()
                wait_for(lambda: metric("mqtt_readings_total") >= total)
                return time.time() - began

            wait_for(lambda: metric("mqtt_connected"))
            burst(False, 1, 100, 10)
            wait_for(lambda: metric("devices"))  # The tracker has loaded its kernels.
            for name, (espresense, qos, size, count) in _CASES.items():
                rate = count / burst(espresense, qos, size, count)
                table.append(
                    {
                        "": name,
                        "Messages": f"{count:,}",
                        "Messages a second": f"{rate:,.0f}",
                        "Readings a second": f"{rate * size:,.0f}",
                    }
                )
    return table


def _publish(port: int, espresense: bool, qos: int, size: int, count: int) -> float:
    """Send as fast as possible, and return when that began."""
    readings = [
        {
            "device": f"d{n // _ANCHORS % _DEVICES}",
            "anchor": f"a{n % _ANCHORS}",
            "rssi": -55 - n % 29,
        }
        for n in range(size * count)
    ]
    if espresense:
        where = "espresense/devices/{device}/{anchor}".format_map
        messages = [(where(r), {"id": r["device"], "rssi": r["rssi"], "raw": 2}) for r in readings]
    else:
        messages = [
            ("radiofix/readings", readings[n : n + size]) for n in range(0, size * count, size)
        ]
    with connected(port) as client:
        began = time.time()
        for topic, content in messages:
            last = client.publish(topic, json.dumps(content), qos)
        last.wait_for_publish(60)
    return began
