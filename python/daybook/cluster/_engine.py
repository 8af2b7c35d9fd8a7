"""The interface that a cluster backend implements."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Sequence
from typing import TypeAlias

TaskRequest: TypeAlias = tuple[str, bytes]
"""A task's name, such as `download-2023`, and the argument of `run_task`."""
TaskResults: TypeAlias = Generator[bytes | None, None, None]


class Engine(ABC):
    """A backend that runs serialized tasks on workers."""

    @abstractmethod
    def start(self, requests: Sequence[TaskRequest]) -> TaskResults:
        """Runs each of `requests` at least once, and yields the results in the same order.

        While it waits it yields None a few times a second, so that the job can be cancelled.
        Closing the generator cancels the requests that have not run.
        """
