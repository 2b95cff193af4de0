"""One BLAS thread for small matrices, on which waking more made fits up to ten times slower."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock

import scipy.linalg  # noqa: F401  # the controller sees only libraries that are loaded
from threadpoolctl import ThreadpoolController

_THREADED_SIZE = 1000
_BLAS = ThreadpoolController().select(user_api="blas")
# A limit may hold for the whole process, and only the thread that set it can lift it. So one
# thread at a time has a limit, and the others leave BLAS as they find it.
_owner = Lock()


@contextmanager
def blas_threads_for(size: int) -> Iterator[None]:
    """Wrap linear algebra on matrices whose shorter side is `size`."""
    # Restoring a limit that someone else set would make it outlast them.
    limited = all(library.num_threads == 1 for library in _BLAS.lib_controllers)
    if size >= _THREADED_SIZE or limited or not _owner.acquire(blocking=False):
        yield
        return
    try:
        with _BLAS.limit(limits=1):
            yield
    finally:
        _owner.release()
