"""Where features are computed: here, or on a Dask cluster."""

import operator
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any
from uuid import uuid4

from streamsig._utils.extras import needs

Task = Callable[[], Any]
Run = Callable[[Iterable[Task]], Iterator[Any]]

_WAIT_SECONDS = 60


@contextmanager
def workers(scheduler: object, max_pending: int) -> Iterator[Run]:
    """A function that runs tasks and gives their results in order."""
    if scheduler is None:
        yield lambda tasks: (task() for task in tasks)
        return
    with needs("dask"):
        import dask
        import distributed

    with ExitStack() as stack:
        # Data travels inside the tasks, so that the scheduler can run a dead worker's again.
        threshold = {"distributed.admin.large-graph-warning-threshold": "1TB"}
        stack.enter_context(dask.config.set(threshold))
        client: Any = scheduler
        if not isinstance(scheduler, distributed.Client):
            client = stack.enter_context(distributed.Client(scheduler, set_as_default=False))  # type: ignore[no-untyped-call]
        client.wait_for_workers(1, timeout=_WAIT_SECONDS)
        try:
            yield partial(_run_on, client, min(max_pending, 2 * sum(client.nthreads().values())))
        except (distributed.KilledWorker, distributed.CancelledError) as error:
            raise OSError(f"the cluster could not finish: {error}") from error


def _run_on(client: Any, max_pending: int, tasks: Iterable[Task]) -> Iterator[Any]:
    pending: deque[Any] = deque()
    for task in tasks:
        pending.append(client.submit(operator.call, task, key=f"streamsig-{uuid4()}"))
        if len(pending) >= max_pending:
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()
