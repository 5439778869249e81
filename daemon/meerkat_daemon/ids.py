"""Identifiers. They must be unique, not secret, and the system's generator would give up the GIL for each one."""

import os
import random
import string

_random = random.Random()
os.register_at_fork(after_in_child=_random.seed)
_BASE_32 = b"abcdefghijklmnopqrstuvwxyz234567" * 8
_BASE_64 = f"{string.ascii_letters}{string.digits}-_".encode() * 4


def new_id(prefix: str) -> str:
    """Eighty random bits, in letters and digits that are easy to type."""
    return f"{prefix}_{_random.randbytes(16).translate(_BASE_32).decode()}"


def new_run_id() -> str:
    return _random.randbytes(16).translate(_BASE_64).decode()


def new_session_id(holder: str) -> str:
    return f"{new_id('ses')}_{holder}"
