"""Runs one fixed command for each run. A schedule gives it data, and never chooses it."""

import os
from collections.abc import Sequence
from functools import partial
from tempfile import TemporaryFile

from meerkatctl.client.listening.output import Output
from meerkatctl.client.listening.run import Run
from meerkatctl.core.outcomes import Outcome
from meerkatctl.core.values import scrubbing
from meerkatctl.system.children import Child
from meerkatctl.system.shortage import is_shortage, wait_out_shortage

TRY_LATER = 75  # EX_TEMPFAIL


def run_command(command: Sequence[str], run: Run, _body: object, *, keep_output: bool = False) -> Outcome:
    """Its output goes with the run's last report, unless it succeeds. With `keep_output` it goes in any case."""
    output = Output(run)
    outcome = wait_out_shortage(partial(_run, command, run, output), run.stopped)
    if outcome is None:
        return Outcome("failed", "the listener stopped before it could start the command")
    output.flush()
    if keep_output or outcome.kind != "done":
        run.output = output.kept()
    return outcome


def _run(command: Sequence[str], run: Run, output: Output) -> Outcome:
    # A file, not a pipe: a command that never reads its input must not block the writer.
    with TemporaryFile() as body:
        body.write(run.payload()[0])
        body.seek(0)
        try:
            child = Child(command, _variables(run), body, output.hear)
        except OSError as error:
            if is_shortage(error):
                raise
            return Outcome("failed", scrubbing.safe_detail(f"cannot start {command[0]}: {error.strerror}"))
    while (code := child.process.poll()) is None:
        if run.stopped.wait(0.05):
            child.end()
            child.wait()  # for its last words
            return Outcome("failed", "the listener stopped, and ended the command")
    detail = scrubbing.safe_detail(child.wait(output.secrets))
    if code == 0:
        return Outcome("done", "exit 0")
    return Outcome("deferred" if code == TRY_LATER else "failed", detail)


def _variables(run: Run) -> dict[str, str]:
    job = {
        "": run.schedule_id,
        "_NAME": run.given.name,
        "_TURN": run.turn_id,
        "_RUN": run.id,
        "_ATTEMPT": str(run.attempt),
        "_DUE": run.due,
        "_SINCE": run.since or "",
        "_ROLES": ",".join(run.roles),
        "_PATH": run.path,
        "_TENANT": run.given.tenant_id or "",
        "_FLOW": run.flow or "",
    }
    trace = {"TRACEPARENT": run.traceparent} if run.traceparent else {}
    return os.environ | trace | {f"MEERKAT_JOB{name}": value for name, value in job.items()}
