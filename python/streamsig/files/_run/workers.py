"""Where features are computed: here, or on a Dask cluster."""

import logging
import operator
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Any
from uuid import uuid4

from streamsig._utils.extras import needs

Task = Callable[[], Any]
Run = Callable[[Iterable[Task]], Iterator[Any]]

_WAIT_SECONDS, _POLL_SECONDS = 30, 1
_LOG = logging.getLogger("streamsig")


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
        _wait_for_a_worker(client)
        try:
            yield partial(_run_on, client, min(max_pending, 2 * sum(client.nthreads().values())))
        except (distributed.KilledWorker, distributed.CancelledError) as error:
            raise OSError(f"the cluster could not finish: {error}") from error


def _run_on(client: Any, max_pending: int, tasks: Iterable[Task]) -> Iterator[Any]:
    pending: deque[Any] = deque()
    for task in tasks:
        pending.append(client.submit(operator.call, task, key=f"streamsig-{uuid4()}"))
        if len(pending) >= max_pending:
            yield _result(client, pending.popleft())
    while pending:
        yield _result(client, pending.popleft())


def _result(client: Any, future: Any) -> Any:
    """Dask itself would wait for ever once all workers have left."""
    while True:
        with suppress(TimeoutError):
            return future.result(timeout=_POLL_SECONDS)
        if future.done():
            return future.result()
        _wait_for_a_worker(client)


def _wait_for_a_worker(client: Any) -> None:
    if client.nthreads():
        return
    _LOG.warning("The cluster has no workers. Waiting up to %g s for one.", _WAIT_SECONDS)
    try:
        client.wait_for_workers(1, timeout=_WAIT_SECONDS)
    except TimeoutError as error:
        raise OSError(
            f"the cluster has had no workers for {_WAIT_SECONDS} s; start some"
        ) from error
