"""Who does the tracking: this machine, an executor, or a Dask cluster."""

import logging
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import partial
from importlib import metadata
from typing import Any

from radiofix.batch.parallel import Spread, in_parallel, on_executor
from radiofix.errors import InputError, log

CONNECT_WITHIN_S, WORKER_WITHIN_S = 10, 60


@contextmanager
def workers(cluster: str | None, executor: Any) -> Iterator[Spread]:
    """Yield a scheduler's workers, those of an executor or a Dask client, or else the cores."""
    if cluster is not None and executor is not None:
        raise InputError("Give either cluster or executor, not both.")
    if cluster is None:
        yield in_parallel if executor is None else _spread_over(executor)
        return
    try:
        import distributed
    except ImportError:
        raise InputError(
            "--cluster needs Dask. In radiofix's folder, run: pip install '.[cluster]'"
        ) from None
    logging.getLogger("distributed").setLevel(logging.ERROR)
    try:
        client = distributed.Client(cluster, timeout=CONNECT_WITHIN_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {cluster}: {error}") from None
    with client:
        _require_workers(client, cluster)
        try:
            yield _spread_over(client)
        except (distributed.KilledWorker, CancelledError) as error:
            raise InputError(
                f"The cluster at {cluster} did not finish: {str(error) or 'it went away.'}"
            ) from None


def _spread_over(executor: Any) -> Spread:
    is_client = hasattr(executor, "get_executor")
    return partial(on_executor, executor.get_executor(pure=False) if is_client else executor)


def _require_workers(client: Any, cluster: str) -> None:
    if not client.nthreads():
        log.info(f"Waiting up to {WORKER_WITHIN_S} s for a worker to join {cluster}.")
    try:
        client.wait_for_workers(1, timeout=WORKER_WITHIN_S)
    except TimeoutError:
        raise InputError(f"The cluster has no worker. Start one: dask worker {cluster}") from None
    own = _own_version()
    for worker, version in client.run(metadata.version, "radiofix", on_error="return").items():
        if version != own:
            has = f"radiofix {version}" if isinstance(version, str) else "no radiofix"
            raise InputError(f"The worker {worker} has {has}. Install radiofix {own} there.")


def _own_version() -> str:
    return metadata.version("radiofix")
