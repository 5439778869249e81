"""Keeps a daemon as its manifests say while they are edited, for `serve --apply`.

It polls, which also sees a save by rename, a swapped link and a folder that is mounted in a container.
"""

import logging
import time
from dataclasses import replace
from threading import Event

from msgspec import structs

from meerkatctl.cli.framework.manifest_flags import Files, scope_of
from meerkatctl.cli.output.plans import log_plan
from meerkatctl.client import Client
from meerkatctl.client.converging import Convergence
from meerkatctl.core.errors import Invalid, Refusal, Unavailable, Unreachable, problems_of
from meerkatctl.manifests.reading import Manifests, Scope, read_manifests

# In seconds. Half a file can be a sound manifest, so the files must have been still for a while.
_POLL = 0.2
STILL = 0.4
STILL_TO_PRUNE = 3
RETRY = 5

log = logging.getLogger("meerkat")


def watch(files: Files, client: Client, stopped: Event) -> None:
    watcher = Watcher(files, client)
    while not stopped.is_set():
        try:
            watcher.look(time.monotonic())
        except Exception:
            log.exception("the manifests could not be applied; save them again to retry")
        stopped.wait(_POLL)


class Watcher:
    def __init__(self, files: Files, client: Client) -> None:
        self._files, self._client = files, client
        self._stamps: object = None
        self._changed_at = 0.0
        self._due_at: float | None = None
        self._applied: list[Scope] = []  # those that had entries at the last apply

    def look(self, now: float) -> None:
        """Applies the files if they have changed, and have since been still for long enough."""
        if (stamps := self._stamp()) != self._stamps:
            self._due_at = now if self._stamps is None else now + STILL
            self._stamps, self._changed_at = stamps, now
        if self._due_at is None or now < self._due_at:
            return
        self._due_at = None
        try:
            self._apply(now)
        except (Unavailable, Unreachable) as error:
            log.warning("the manifests wait to be applied: %s", error)
            self._due_at = now + RETRY
        except Refusal as refusal:
            for problem in problems_of(refusal):
                log.error("not applied: %s", problem.message)

    def _stamp(self) -> object:
        """A value that changes whenever a file does, or the set of them."""
        try:
            found = {path: path.stat() for path in self._files.paths()}
        except (OSError, Refusal) as error:
            return str(error)
        return {path: (it.st_ino, it.st_size, it.st_mtime_ns, it.st_ctime_ns) for path, it in found.items()}

    def _apply(self, now: float) -> None:
        manifests = self._read()
        wanted = [scope for scope in manifests.scopes if scope.places]
        scopes = [*self._abandoned(wanted), *wanted]
        convergence = Convergence(self._client, replace(manifests, scopes=scopes), prune=True, allow_empty=True)
        if convergence.preview().plan.delete:
            self._check_none_is_emptied(manifests)
            if now < self._changed_at + STILL_TO_PRUNE:
                self._due_at = self._changed_at + STILL_TO_PRUNE
                return
        if self._stamp() != self._stamps:
            return  # they were written meanwhile, as the next look will see
        try:
            convergence.carry_out()
        except (Refusal, Unreachable):
            if convergence.done.changes_anything:
                log_plan(convergence.done, log)
            raise
        self._applied = wanted
        log_plan(convergence.done, log)

    def _read(self) -> Manifests:
        texts = self._files.texts()
        for name, text in texts.items():
            if not text.strip():
                raise Invalid(f"{name} is empty; write a manifest in it, or remove it")
        return read_manifests(texts, scope_of(self._files.meta), variables=self._files.variables())

    def _abandoned(self, wanted: list[Scope]) -> list[Scope]:
        """The scopes that no file fills any more, without their entries, so that they are pruned."""
        kept = [scope.request.scope for scope in wanted]
        gone = [scope for scope in self._applied if scope.request.scope not in kept]
        return [Scope(structs.replace(scope.request, schedules=[]), scope.files) for scope in gone]

    def _check_none_is_emptied(self, manifests: Manifests) -> None:
        filled = {file for scope in self._applied for file, _ in scope.places}
        still_filled = {file for scope in manifests.scopes for file, _ in scope.places}
        emptied = [file for scope in manifests.scopes for file in scope.files if file in filled - still_filled]
        if emptied:
            raise Invalid(
                f"{emptied[0]} has lost all its schedules, as a half-saved file would; if that is meant, run "
                "meerkatctl apply with --prune --allow-empty and save it again"
            )
