"""Doing a turn once, however often it is delivered."""

import asyncio
from functools import partial
from typing import Self
from uuid import uuid4

from meerkatctl.client.leases import Lease
from meerkatctl.receiver.calls import Call
from meerkatctl.receiver.replies import Deferred, Repeated
from meerkatctl.receiver.stores import DONE, Store

CLAIM = 60  # seconds for which a process that has died keeps others from its turn
RENEWAL = CLAIM / 4


class Claim:
    """A turn that this process holds in the store, renewed until it ends."""

    def __init__(self, store: Store, call: Call, *, is_accepted: bool) -> None:
        self._store, self._turn, self._holder = store, call.turn, f"{call.run} {uuid4().hex}"
        holder = store.claim(self._turn, self._holder, CLAIM)
        if holder == DONE:
            raise Repeated(200, "this turn has been done")
        if holder != self._holder:
            if is_accepted and holder.startswith(f"{call.run} "):
                raise Repeated(202, "this run's work is going on")
            raise Deferred(CLAIM, "an earlier try of this turn is still at work")
        self._lease = Lease(f"turn {call.turn}", partial(store.claim, call.turn, self._holder, CLAIM), RENEWAL)

    def keep(self) -> None:
        self._lease.start()

    def end(self, *, is_done: bool) -> None:
        self._lease.end()
        if is_done:
            self._store.finish(self._turn)
        else:
            self._store.release(self._turn, self._holder)


class Once:
    """The block that `Receiver.once` gives, for `with` or `async with`."""

    def __init__(self, store: Store, call: Call) -> None:
        self._store, self._call = store, call

    def __enter__(self) -> Self:
        self._claim = Claim(self._store, self._call, is_accepted=False)
        self._claim.keep()
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        self._claim.end(is_done=error is None)

    async def __aenter__(self) -> Self:
        self._claim = await asyncio.to_thread(Claim, self._store, self._call, is_accepted=False)
        self._claim.keep()  # not before, or a task that is cancelled meanwhile would hold the turn for ever
        return self

    async def __aexit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        await asyncio.to_thread(self.__exit__, kind, error, trace)
