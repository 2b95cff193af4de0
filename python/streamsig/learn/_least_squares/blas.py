"""One BLAS thread for small matrices, on which waking more made fits up to ten times slower."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from threading import Lock

import scipy.linalg  # noqa: F401  # the controller sees only libraries that are loaded
from threadpoolctl import ThreadpoolController

_THREADED_SIZE = 1000
_CONTROLLER = ThreadpoolController()
# The limit is global, so the first user sets it and the last lifts it.
_lock, _limit, _users = Lock(), ExitStack(), 0


@contextmanager
def blas_threads_for(size: int) -> Iterator[None]:
    """Wrap linear algebra on matrices whose shorter side is `size`."""
    global _users
    if size >= _THREADED_SIZE:
        yield
        return
    with _lock:
        if not _users:
            _limit.enter_context(_CONTROLLER.limit(limits=1, user_api="blas"))
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _limit.close()
