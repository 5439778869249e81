"""How long a client goes on trying while the daemon is away, and how long it pauses between tries."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Self

from meerkatctl.core.errors import Unavailable, Unreachable

_PAUSES = (0.2, 0.2, 0.4, 1)  # seconds, by the number of failures in a row


@dataclass
class Patience:
    """Put each try in a `with` block of this. It swallows the daemon's absence until one of its limits is reached.

    The limits count from the last try that succeeded. Between tries, wait for `pause`, or let `attempts` do so.
    """

    seconds: float = math.inf
    tries: float = math.inf
    gives_up: Callable[[], bool] = lambda: False
    on_away: Callable[[Exception], object] = lambda error: None  # called once for each outage
    clock: Callable[[], float] = time.monotonic

    def __post_init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        """Notes that the daemon has answered. Only a try that lasts, such as a stream, needs to call it."""
        self._failures, self._deadline = 0, self.clock() + self.seconds

    @property
    def pause(self) -> float:
        return _PAUSES[min(self._failures, len(_PAUSES) - 1)]

    def attempts(self, stopped: threading.Event | None = None) -> Iterator[Self]:
        """Yields itself after each pause, until `stopped` is set. The first comes at once."""
        stopped = stopped or threading.Event()
        while not stopped.is_set():
            yield self
            stopped.wait(self.pause)

    def __enter__(self) -> None:
        pass

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> bool:
        if error is None:
            self.reset()
            return False
        self._failures += 1
        is_spent = self._failures >= self.tries or self.clock() >= self._deadline or self.gives_up()
        if is_spent or not isinstance(error, Unreachable | Unavailable):
            return False
        if self._failures == 1:
            self.on_away(error)
        return True
