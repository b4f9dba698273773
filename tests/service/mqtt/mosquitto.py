"""A real Mosquitto on loopback, and a client that watches it."""

import getpass
import shutil
import socket
import subprocess
from contextlib import contextmanager

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from tests.service.process import wait_for

MOSQUITTO = shutil.which("mosquitto") or shutil.which("mosquitto", path="/usr/sbin:/usr/local/sbin")


def _run(*line, cwd):
    subprocess.run(line, cwd=cwd, check=True, capture_output=True)


def certificates(folder):
    """Make a throwaway `ca.pem`, and with it `server.pem` for 127.0.0.1."""
    new = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
    ca = "-subj /CN=ca -keyout ca.key -out ca.pem -addext keyUsage=keyCertSign"
    server = (
        "-subj /CN=broker -keyout server.key -out server.pem -CA ca.pem -CAkey ca.key"
        " -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
    )
    for options in (ca, server):
        _run(*f"{new} {options}".split(), cwd=folder)


class Mosquitto:
    def __init__(self, folder, *settings, login=None, tls=False):
        with socket.socket() as spare:
            spare.bind(("127.0.0.1", 0))
            self.port = spare.getsockname()[1]
        self.address = f"127.0.0.1:{self.port}"
        self.url = f"mqtt://{self.address}"
        self._folder = folder
        lines = [f"user {getpass.getuser()}", f"listener {self.port} 127.0.0.1", *settings]
        lines.append("password_file passwords" if login else "allow_anonymous true")
        if login:
            _run("mosquitto_passwd", "-b", "-c", "passwords", *login, cwd=folder)
        if tls:
            certificates(folder)
            lines += ["certfile server.pem", "keyfile server.key"]
        (folder / "mosquitto.conf").write_text("\n".join(lines) + "\n")

    def __enter__(self):
        line = [MOSQUITTO, "-c", "mosquitto.conf"]
        self._process = subprocess.Popen(line, cwd=self._folder, stderr=subprocess.DEVNULL)
        wait_for(self._listening)
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()

    def _listening(self):
        assert self._process.poll() is None, "Mosquitto did not start"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


@contextmanager
def connected(port, *topics, session=""):
    """A connected client, whose `heard` lists the (topic, text) that came on `topics`."""
    client = Client(CallbackAPIVersion.VERSION2, session, clean_session=not session)
    heard, ready = [], []
    client.heard = heard
    client.on_message = lambda _, __, m: heard.append((m.topic, m.payload.decode()))
    client.on_subscribe = lambda *_: ready.append(True)
    client.connect("127.0.0.1", port)
    client.loop_start()
    try:
        client.subscribe([(topic, 0) for topic in topics or ["nothing"]])
        wait_for(lambda: ready)
        yield client
    finally:
        client.disconnect()
        client.loop_stop()
