"""The daemon's log: one line an entry, as text or JSON, on standard error."""

import logging

import msgspec

from meerkat_daemon.events import RunsEnded
from meerkatctl.core.explaining import views
from meerkatctl.core.schedules.identifiers import row_id
from meerkatctl.core.schedules.state import TROUBLE
from meerkatctl.core.values.moments import rfc3339
from meerkatctl.core.values.text import escaped_json, printable
from meerkatctl.system import log_writer


class _Text(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = f"{_time(record)} {record.levelname.lower():7} {printable(record.getMessage())}"
        return f"{line}\n{self.formatException(record.exc_info)}" if record.exc_info else line


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {"time": _time(record), "level": record.levelname.lower(), "message": printable(record.getMessage())}
        if record.exc_info:
            entry["traceback"] = self.formatException(record.exc_info)
        return _encode(entry)


def configure(log_format: str) -> None:
    handler, formatter = log_writer.Handler(), _Json() if log_format == "json" else _Text()
    handler.setFormatter(formatter)
    log_writer.STDERR.format_notice = lambda text: formatter.format(
        logging.makeLogRecord({"msg": text, "levelname": "WARNING"})
    )
    logging.captureWarnings(True)
    logging.basicConfig(handlers=[handler], level=logging.WARNING)
    logging.getLogger("meerkat").setLevel(logging.INFO)
    logging.getLogger("psycopg").setLevel(logging.ERROR)


def _time(record: logging.LogRecord) -> str:
    return rfc3339(int(record.created) * 1000)


def write_ended_runs(log_format: str, event: RunsEnded) -> None:
    """Logs a line for each run, in one write. It bypasses `logging`, where a line would cost half as much as a call."""
    time, lines = rfc3339(event.rows[0][1].ended_at // 1000 * 1000), []
    for schedule, row in event.rows:
        level, spec = "warning" if row.state in TROUBLE else "info", schedule.spec
        if log_format == "json":
            entry = {"time": time, "level": level, "message": "run ended", "route": spec.destination}
            view = views.run_view(schedule.id, spec.name, spec.destination, spec.tenant_id, row)
            view.answer = None  # the history keeps it, and can erase it
            lines.append(_encode(entry | {"run": view}))
        else:
            lines.append(
                f"{time} {level:7} run ended state={row.state} name={_encode(spec.name)} route={spec.destination} "
                f"row={row_id(schedule.id, row.ordinal)} run={row.run_id or '-'} attempt={row.attempt} "
                f"traceId={views.trace_id_of(schedule.id, row) or '-'} "
                f"late={row.late}ms took={row.ended_at - row.started_at}ms detail={_encode(row.detail)}"
            )
    text = "\n".join(lines) + "\n"
    log_writer.STDERR.write((text if text.isascii() else escaped_json(text)).encode())


def _encode(value: object) -> str:
    return msgspec.json.encode(value).decode()
