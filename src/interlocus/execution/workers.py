"""Who does the work: this machine's threads, or a Dask cluster's; and on which device."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator

from interlocus.execution.cluster import on_cluster
from interlocus.execution.threads import Outcome, Task, in_threads


@dataclasses.dataclass
class Fallback:
    """Under `--device auto`, the processor takes over from a card that fails, for the rest of the command."""

    tell: Callable[[str], None]  # is called with the cause
    is_taken: bool = False

    def take(self, cause: str) -> None:
        if not self.is_taken:
            self.is_taken = True
            self.tell(cause)


@dataclasses.dataclass(frozen=True)
class Workers:
    threads: int = 1
    scheduler: str | None = None
    device: str = "cpu"
    fallback: Fallback | None = None

    @property
    def on_card(self) -> bool:
        return self.device == "gpu" and not (self.fallback and self.fallback.is_taken)

    def for_one_task(self, threads: int = 1) -> "Workers":
        """Those within a task that these workers carry out: the same device, and no cluster."""
        if not self.on_card:
            return Workers(threads)
        return Workers(threads, device=self.device, fallback=self.fallback)

    def map(self, work: Callable[[Task], Outcome], tasks: Iterable[Task]) -> Iterator[Outcome]:
        return on_cluster(self.scheduler, work, tasks) if self.scheduler else in_threads(work, tasks, self.threads)
