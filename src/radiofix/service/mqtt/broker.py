"""Where the MQTT broker is, and how to be let in."""

import os
import re
import ssl
from urllib.parse import parse_qsl, unquote, urlsplit

from radiofix.errors import InputError

_PORTS = {"mqtt": 1883, "mqtts": 8883}
# The URL may hold a password, so no error quotes any part of it.
_FORM = (
    "The MQTT URL must be like mqtt://HOST, or mqtts://USER:PASSWORD@HOST:PORT?ca=FILE&name=NAME."
    " Percent-encode any / ? # in the password, or put it in RADIOFIX_MQTT_PASSWORD."
)


class Broker:
    """`name` is this service's client id, and the first level of the topics that it writes."""

    def __init__(self, url: str) -> None:
        try:
            parts = urlsplit(url)
            port, self.host = parts.port, (parts.hostname or "").encode("idna").decode()
            options = dict(parse_qsl(parts.query, strict_parsing=True))
        except ValueError:
            raise InputError(_FORM) from None
        stray = parts.path.strip("/") or parts.fragment or options.keys() - {"ca", "name"}
        if parts.scheme not in _PORTS or not self.host or port == 0 or stray:
            raise InputError(_FORM)
        if "ca" in options and parts.scheme != "mqtts":
            raise InputError("The MQTT URL has ca= but would not use TLS. Start it with mqtts://.")
        self.port, self.name = port or _PORTS[parts.scheme], options.get("name", "radiofix")
        if not re.fullmatch(r"[A-Za-z0-9_-]{1,23}", self.name):
            raise InputError("In the MQTT URL, name= takes up to 23 letters, digits, - and _.")
        password = unquote(parts.password or "") or os.environ.get("RADIOFIX_MQTT_PASSWORD")
        if password and not parts.username:
            raise InputError("An MQTT password needs a user: write mqtt://USER@HOST.")
        self.login = unquote(parts.username or "") or None, password or None
        self.tls = _verifying(options.get("ca")) if parts.scheme == "mqtts" else None

    def __str__(self) -> str:
        return f"the MQTT broker at {self.host}:{self.port}"


def _verifying(ca_file: str | None) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=ca_file)
    except (OSError, ValueError):
        raise InputError("In the MQTT URL, ca= must name a file of PEM certificates.") from None
