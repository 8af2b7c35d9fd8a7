"""The Dask engine."""

from collections import deque
from collections.abc import Sequence
from itertools import islice, takewhile
from uuid import uuid4

from distributed import Client, KilledWorker, get_worker

from daybook import _daybook
from daybook.cluster._engine import Engine, TaskRequest, TaskResults
from daybook.errors import ClusterError

_POLL_INTERVAL_SECONDS = 0.2
_GATHER_BATCH_SIZE = 16
# By default Dask spills a worker's results at 60% of its limit, and pauses it at 80%.
_MEMORY_FRACTION = 0.6


class Dask(Engine):
    """Runs tasks on the workers of a Dask client."""

    def __init__(self, client: Client) -> None:
        if not isinstance(client, Client) or client.asynchronous:
            raise TypeError(f"client must be a synchronous distributed.Client, not {client!r}")
        self.client = client

    def start(self, requests: Sequence[TaskRequest]) -> TaskResults:
        job_id = uuid4().hex
        keys = [f"daybook-{name}-{job_id}-{index}" for index, (name, _) in enumerate(requests)]
        futures = deque(self.client.map(run_task, [request for _, request in requests], key=keys))
        try:
            while futures:
                try:
                    # This only waits. On `result`, the timeout would also abort a long transfer.
                    futures[0].exception(timeout=_POLL_INTERVAL_SECONDS)
                except TimeoutError:
                    yield None
                    continue
                later = islice(futures, 1, _GATHER_BATCH_SIZE)
                ready = [futures[0], *takewhile(lambda future: future.status == "finished", later)]
                results = self.client.gather(ready)
                for _ in ready:
                    futures.popleft().release()
                yield from results
        except KilledWorker as error:
            name, _ = requests[keys.index(str(error.task))]
            raise ClusterError(
                f"{error.allowed_failures + 1} workers died while running the task {name}; if "
                "they ran out of memory, give each more of it or fewer threads"
            ) from error
        finally:
            self.client.cancel(list(futures))


def run_task(request: bytes) -> bytes:
    """Runs one task on a worker, within its share of that worker's memory."""
    worker = get_worker()
    limit = worker.memory_manager.memory_limit
    memory = int(limit * _MEMORY_FRACTION / worker.state.nthreads) if limit else None
    return _daybook.run_task(request, memory, worker.local_directory)
