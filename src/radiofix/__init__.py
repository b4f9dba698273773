"""Indoor positions from WiFi and Bluetooth signal strengths.

The public names are listed in `__init__.pyi`. They load on first use, so that `radiofix --help`
does not wait for numba and polars.
"""

from lazy_loader import attach_stub

__getattr__, __dir__, __all__ = attach_stub(__name__, __file__)
