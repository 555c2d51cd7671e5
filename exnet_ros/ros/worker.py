"""A thread that always works on the newest frame."""

import threading
from collections.abc import Callable
from typing import Any


class Worker:
    """Holds one waiting frame at most, so that nothing queues. Each camera has its own."""

    def __init__(self, name: str, work: Callable[[Any, float], None]) -> None:
        self.busy_since: float | None = None  # when the frame in hand arrived
        self._work = work
        self._waiting: tuple[Any, float] | None = None
        self._stopping = False
        self._changed = threading.Condition()
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)
        self._thread.start()

    def offer(self, frame: Any, arrived_at: float) -> bool:
        """Returns whether the frame displaced one that was still waiting."""
        with self._changed:
            displaced, self._waiting = self._waiting, (frame, arrived_at)
            self._changed.notify()
        return displaced is not None

    def stop(self) -> None:
        """Finish the frame in hand and drop the waiting one."""
        with self._changed:
            self._stopping = True
            self._changed.notify()
        self._thread.join()

    def _run(self) -> None:
        while True:
            with self._changed:
                while self._waiting is None and not self._stopping:
                    self._changed.wait()
                if self._stopping or self._waiting is None:
                    return
                (frame, self.busy_since), self._waiting = self._waiting, None
            self._work(frame, self.busy_since)
            self.busy_since = None
