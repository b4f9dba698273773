"""Start the service, and stop it cleanly."""

import ipaddress
import logging
import os
import signal
import socket
import sys
import threading
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from radiofix.api.simulating import simulate
from radiofix.data.durations import Duration, seconds
from radiofix.data.pseudonyms import kept_secret
from radiofix.errors import InputError, log
from radiofix.io.files import FilePath
from radiofix.io.sites.site_file import read_site
from radiofix.service.demo import DEMO_S, DemoSource
from radiofix.service.engine import Engine
from radiofix.service.site_editing.served_site import ServedSite

TOKEN_VARIABLE = "RADIOFIX_TOKEN"


def serve(
    *,
    site: FilePath | None = None,
    model: FilePath | None = None,
    data: FilePath = "radiofix-data",
    host: str = "127.0.0.1",
    port: int = 8750,
    mqtt: str | None = None,
    keep: Duration | None = None,
    demo: bool = False,
) -> None:
    """Track arriving readings until interrupted. `keep` deletes what was stored longer ago."""
    try:
        import uvicorn

        from radiofix.service.http.app import create_app
        from radiofix.service.mqtt.source import MqttSource
    except ModuleNotFoundError as missing:
        raise InputError(
            f"The service needs {missing.name}. Install the extra: pip install '.[server]'."
        ) from None
    if demo and (site or model):
        raise InputError("--demo has its own site. Leave out --site and --model.")
    if not (demo or site or model):
        raise InputError("Give --site, --model or --demo.")
    keep_s = None if keep is None else seconds(keep, "--keep")
    with ExitStack() as stack:
        listener = stack.enter_context(_listen(host, port))
        folder, made = Path(data), None
        if demo:
            folder = Path(stack.enter_context(TemporaryDirectory()))
            made, site = simulate("store", duration=DEMO_S, output=folder), folder / "site.toml"
        plan = read_site(site) if site else None
        engine = Engine(plan, folder, model=Path(model) if model else None, keep_s=keep_s)
        stack.callback(engine.stop)
        token = os.environ.get(TOKEN_VARIABLE) or kept_secret(folder / "token")
        if mqtt:
            engine.sources.append(MqttSource(mqtt, engine))
        if made:
            engine.sources.append(DemoSource(made.readings, engine))
        engine.start()
        served = stack.enter_context(ServedSite(engine, Path(site) if site else None))
        app = create_app(engine, served, token, is_stopping=lambda: server.should_exit)
        server = uvicorn.Server(
            uvicorn.Config(app, log_level="warning", access_log=False, timeout_graceful_shutdown=1)
        )

        def is_news(_: logging.LogRecord) -> bool:
            """A stop cuts slow calls short, each of which uvicorn would log as a crash."""
            return not server.should_exit

        logging.getLogger("uvicorn.error").addFilter(is_news)
        stack.callback(logging.getLogger("uvicorn.error").removeFilter, is_news)
        # uvicorn raises SIGTERM again when it has finished, which must still unwind this block.
        if threading.current_thread() is threading.main_thread():
            before = signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
            stack.callback(signal.signal, signal.SIGTERM, before)
        _announce(listener, token, folder)
        server.run([listener])


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except (OSError, OverflowError) as error:
        raise InputError(
            f"Cannot listen on {host}:{port}: {error}. Choose another --port."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Connections inherit it.
    return listener


def _announce(listener: socket.socket, token: str, folder: Path) -> None:
    """Show the token only to someone who is watching: a log is kept, and read by others."""
    host, port = listener.getsockname()[:2]
    url = f"http://{f'[{host}]' if ':' in host else host}:{port}/"
    if sys.stderr.isatty():
        print(f"Open {url}#token={token}", file=sys.stderr)
    else:
        where = TOKEN_VARIABLE if os.environ.get(TOKEN_VARIABLE) else folder / "token"
        print(f"Open {url} with the token in {where}", file=sys.stderr, flush=True)
    if not ipaddress.ip_address(host).is_loopback:
        log.warning(
            "Other machines can connect, and the token travels in the clear. Put TLS in front."
        )
