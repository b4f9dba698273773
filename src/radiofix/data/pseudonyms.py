"""Devices under keyed hashes. Without the key, an address cannot be found by trying them all."""

import hashlib
import os
import re
import secrets
from pathlib import Path

from radiofix.data.ids import id_key
from radiofix.errors import InputError, log

KEY_VARIABLE = "RADIOFIX_KEY"
_SHORTEST_KEY = 16
_RANDOMISED, _FIXED, _OTHER = "random-", "fixed-", "id-"


def pseudonym(device: str, key: bytes) -> str:
    """Return a name that tells only whether the address was randomised."""
    kind = {True: _RANDOMISED, False: _FIXED, None: _OTHER}[is_randomised(device)]
    return kind + hashlib.blake2b(id_key(device).encode(), key=key, digest_size=10).hexdigest()


def is_pseudonym(device: str) -> bool:
    return bool(re.fullmatch(f"({_RANDOMISED}|{_FIXED}|{_OTHER})[0-9a-f]{{20}}", device))


def is_randomised(device: str) -> bool | None:
    """Whether an address, or a pseudonym's, is locally administered. None for any other id."""
    if is_pseudonym(device):
        return None if device.startswith(_OTHER) else device.startswith(_RANDOMISED)
    address = id_key(device)
    return bool(int(address[:2], 16) & 2) if re.fullmatch("[0-9a-f]{12}", address) else None


def load_key(path: Path | None = None) -> bytes:
    """Return the key from the environment, or else from a file: by default, this user's own."""
    from platformdirs import user_config_path

    secret = os.environ.get(KEY_VARIABLE) or kept_secret(
        path or user_config_path("radiofix") / "key"
    )
    if len(secret) < _SHORTEST_KEY:
        raise InputError(f"The key needs {_SHORTEST_KEY} characters or more. Set {KEY_VARIABLE}.")
    return hashlib.blake2b(secret.encode()).digest()


def kept_secret(path: Path) -> str:
    """Return the secret in a file that only this user can read, making it at first use."""
    try:
        if not path.exists() or not path.stat().st_size:
            path.parent.mkdir(0o700, parents=True, exist_ok=True)
            with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600), "w") as file:
                file.write(secrets.token_hex(32))
            log.info(f"Made {path}. Keep it secret.")
        return path.read_text().strip()
    except OSError as error:
        raise InputError(f"Cannot keep a secret in {path}: {error.strerror}.") from None
