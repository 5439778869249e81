"""The daemon's log: one line an entry, as text or JSON, on standard error."""

import logging

import msgspec

from meerkatctl.core.moments import rfc3339
from meerkatctl.core.text import printable


class _Text(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = f"{_time(record)} {record.levelname.lower():7} {printable(record.getMessage())}"
        return f"{line}\n{self.formatException(record.exc_info)}" if record.exc_info else line


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {"time": _time(record), "level": record.levelname.lower(), "message": printable(record.getMessage())}
        if record.exc_info:
            entry["traceback"] = self.formatException(record.exc_info)
        return msgspec.json.encode(entry).decode()


def configure(log_format: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Json() if log_format == "json" else _Text())
    logging.basicConfig(handlers=[handler], level=logging.WARNING)
    logging.getLogger("meerkat").setLevel(logging.INFO)
    logging.getLogger("psycopg").setLevel(logging.ERROR)


def _time(record: logging.LogRecord) -> str:
    return rfc3339(int(record.created) * 1000)
