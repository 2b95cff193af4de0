"""What `n_jobs` means."""

from streamsig import _native
from streamsig._utils.checks import as_integer


def as_jobs(n_jobs: int | None) -> int | None:
    """`n_jobs` as the extension takes it."""
    return None if n_jobs is None else as_integer(n_jobs, "n_jobs")


def thread_count(n_jobs: int | None) -> int:
    """The number of threads that `n_jobs` asks for."""
    return _native.thread_count(as_jobs(n_jobs))
