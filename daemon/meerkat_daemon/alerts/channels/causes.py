"""Works out why Apprise did not deliver, from its log. Its own words may quote the URL, so they are not passed on."""

import logging
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from meerkatctl.core.outcomes import is_success, with_status_line

NO_ANSWER = "no answer in time"

_STATUS = re.compile(r"(?:error=|failed: )([1-5]\d\d)\b")
_ERROR_CODE = re.compile(r"""Response Details:\s+b'(?:.*"error": ?")?([a-z]{1,20}(?:_[a-z]{1,20}){1,5})["']""")
_SMTP_REPLY = re.compile(r"Socket Exception: (\{)?.*?\(([45]\d\d), b?['\"]")
_NETWORK = {
    "timed out": NO_ANSWER,
    "CERTIFICATE_VERIFY_FAILED": "its certificate is not trusted",
    "Connection refused": "no connection: it was refused; check the URL's host and port",
    "(?i)connection error": "no connection, or it was broken off; check the URL's host and login",
}


class _ThreadLog(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self.lines: list[str] = []
        self._thread = threading.get_ident()

    def emit(self, record: logging.LogRecord) -> None:
        if threading.get_ident() == self._thread and "Payload" not in str(record.msg):  # that is our own text
            self.lines.append(record.getMessage())


@contextmanager
def logged() -> Iterator[list[str]]:
    """Collects what Apprise logs on this thread."""
    logger, handler = logging.getLogger("apprise"), _ThreadLog()
    logger.setLevel(logging.DEBUG)  # a service's answer is logged at no higher level
    logger.addHandler(handler)
    try:
        yield handler.lines
    finally:
        logger.removeHandler(handler)


def cause(lines: list[str], url: str) -> str:
    text = "\n".join(lines)
    if found := _STATUS.search(text):
        code = _ERROR_CODE.search(text)
        return _of_an_answer(int(found[1]), code[1] if code and code[1] not in url.lower() else "")
    if reply := _SMTP_REPLY.search(text):
        return f"the mail server refused {'a recipient' if reply[1] else 'the login or the mail'} with {reply[2]}"
    known = (words for pattern, words in _NETWORK.items() if re.search(pattern, text))
    return next(known, "it did not take the message; check the URL")


def _of_an_answer(status: int, code: str) -> str:
    if is_success(status):
        return code or "it answered, but did not take the message; check the URL"
    if 300 <= status < 400:
        return with_status_line(status, "a redirect is not followed; check the URL and its login")
    return with_status_line(status, code)
