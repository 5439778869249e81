"""Identifiers. They must be unique, not secret, and the system's generator would give up the GIL for each one."""

import os
import random
import re
from base64 import urlsafe_b64decode, urlsafe_b64encode

from meerkatctl.core.schedules.identifiers import RUN_ID

_random = random.Random()
os.register_at_fork(after_in_child=_random.seed)
_BASE_32 = b"abcdefghijklmnopqrstuvwxyz234567" * 8

# A run's identifier is 96 bits: its schedule's key, the length of that schedule's history, and a random part.
_KEY_BITS, _ORDINAL_BITS, _RANDOM_BITS = 38, 20, 38
_ALL_BITS = 2**96
_MIXER = 0x9E3779B97F4A7C15F39CC061  # odd, so that multiplying by it can be undone. It makes similar ids look unlike
_UNMIXER = pow(_MIXER, -1, _ALL_BITS)


def new_id(prefix: str) -> str:
    """Eighty random bits, in letters and digits that are easy to type."""
    return f"{prefix}_{_random.randbytes(16).translate(_BASE_32).decode()}"


def new_run_id(schedule_key: int, rows_so_far: int) -> str:
    """It says where its history row will be, so that finding the row needs no index."""
    place = schedule_key % 2**_KEY_BITS << _ORDINAL_BITS | rows_so_far % 2**_ORDINAL_BITS
    while True:
        number = place << _RANDOM_BITS | _random.getrandbits(_RANDOM_BITS)
        text = urlsafe_b64encode((number * _MIXER % _ALL_BITS).to_bytes(12)).decode()
        if not text.startswith("-"):  # a shell command would take it for a flag
            return text


def place_of_run(run_id: str) -> tuple[int, int] | None:
    """Its schedule's key, and an ordinal after which its row comes."""
    if not re.fullmatch(RUN_ID, run_id):
        return None
    number = int.from_bytes(urlsafe_b64decode(run_id)) * _UNMIXER % _ALL_BITS
    key, ordinal = divmod(number >> _RANDOM_BITS, 2**_ORDINAL_BITS)
    return key, ordinal


def new_stamp() -> int:
    """What tells one write of a row from any other."""
    return _random.getrandbits(62)


def new_session_id(holder: str) -> str:
    return f"{new_id('ses')}_{holder}"
