"""This process's memory on Linux: a cap on it, and how far it grows."""

from contextlib import contextmanager
from pathlib import Path


def _status(field):
    return int(Path("/proc/self/status").read_text().split(f"{field}:")[1].split()[0]) * 1024


@contextmanager
def cap_memory(gigabytes):
    """Allow so much more address space than is in use."""
    import resource

    limits = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (_status("VmSize") + (gigabytes << 30), limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, limits)


@contextmanager
def print_growth():
    """Print the megabytes by which the peak comes to exceed what is held now.

    `ru_maxrss` would not do: it starts at the peak of the parent, which is pytest.
    """
    Path("/proc/self/clear_refs").write_text("5")
    before = _status("VmRSS")
    yield
    print((_status("VmHWM") - before) // 10**6)
