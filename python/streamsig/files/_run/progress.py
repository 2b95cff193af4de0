"""A progress bar that counts rows, with their rate."""

from collections.abc import Iterator

import pyarrow as pa
from rich.console import Console
from rich.progress import BarColumn, Progress, ProgressColumn, Task, TimeRemainingColumn
from rich.text import Text

from streamsig.files._run.order import Batches


class _Rate(ProgressColumn):
    def render(self, task: Task) -> Text:
        rate = task.finished_speed or task.speed or 0
        return Text(f"{task.completed:,.0f} rows, {rate:,.0f} rows/s")


class RowProgress(Progress):
    """Shown on standard error, and gone once the work is done."""

    def __init__(self, shown: bool) -> None:
        super().__init__(
            "{task.description}",
            BarColumn(),
            _Rate(),
            TimeRemainingColumn(),
            console=Console(stderr=True),
            transient=True,
            disable=not shown,
            refresh_per_second=4,
        )

    def count(self, batches: Batches, stage: str, total: int | None) -> Iterator[pa.RecordBatch]:
        task = self.add_task(stage, total=total)
        try:
            for batch in batches:
                yield batch
                self.advance(task, len(batch))
        finally:
            self.remove_task(task)
