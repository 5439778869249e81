"""Doing a turn once, however often it is delivered."""

import asyncio
from collections.abc import Callable
from contextvars import ContextVar
from functools import partial
from typing import Self
from uuid import uuid4

from meerkatctl.client.leases import Lease
from meerkatctl.receiver.calls import Call
from meerkatctl.receiver.replies import Deferred, Repeated
from meerkatctl.receiver.stores import DONE, Store

CLAIM = 60  # seconds for which a process that has died keeps others from its turn
RENEWAL = CLAIM / 4


Ending = Callable[[bool], None]  # is told whether what the work wrote has been kept

# A framework's adapter sets this, to put off the end of a block until the transaction around it has ended.
after_transaction: ContextVar[Callable[[Ending], None]] = ContextVar("after_transaction", default=lambda end: end(True))


class Claim:
    """This process's hold on a turn in the store. It lapses unless it is renewed."""

    def __init__(self, store: Store, call: Call, *, is_accepted: bool) -> None:
        self._store, self._turn, self._holder = store, call.turn, f"{call.run} {uuid4().hex}"
        self._run, self._is_accepted = call.run, is_accepted
        self.renew = partial(store.claim, call.turn, self._holder, CLAIM)
        self.release = partial(store.release, call.turn, self._holder)
        self._lease = Lease(f"turn {call.turn}", self.renew, RENEWAL)

    def take(self) -> None:
        """Takes the turn, or raises the `Reply` which says that it is done or is another's."""
        holder = self.renew()
        if holder == DONE:
            raise Repeated(200, "this turn has been done")
        if holder != self._holder:
            if self._is_accepted and holder.startswith(f"{self._run} "):
                raise Repeated(202, "this run's work is going on")
            raise Deferred(CLAIM, "an earlier try of this turn is still at work")

    def keep(self) -> None:
        self._lease.start()

    def end(self, *, is_done: bool) -> None:
        self._lease.end()
        if is_done:
            self._store.finish(self._turn)
        else:
            self.release()


class Once:
    """The block that `Receiver.once` gives, for `with` or `async with`."""

    def __init__(self, store: Store, call: Call) -> None:
        self._store, self._call = store, call

    def __enter__(self) -> Self:
        self._take()
        self._claim.keep()
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        claim = self._claim
        if error is None:
            after_transaction.get()(lambda is_kept: claim.end(is_done=is_kept))
        else:
            claim.end(is_done=False)

    async def __aenter__(self) -> Self:
        await asyncio.to_thread(self._take)
        self._claim.keep()  # not before, or a task that is cancelled meanwhile would hold the turn for ever
        return self

    async def __aexit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        await asyncio.to_thread(self.__exit__, kind, error, trace)

    def _take(self) -> None:
        claim = Claim(self._store, self._call, is_accepted=False)
        claim.take()
        self._claim = claim
