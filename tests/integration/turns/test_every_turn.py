"""No order of outages and commands loses a turn or does its work twice. `make turns` is the long form."""

import os

import pytest

from tests.support.every_turn.rig import Rig
from tests.support.every_turn.story import Story

FIRST_SEED, SEEDS = int(os.environ.get("TURNS_FIRST_SEED", "1")), int(os.environ.get("TURNS_SEEDS", "2"))


@pytest.mark.parametrize("seed", range(FIRST_SEED, FIRST_SEED + SEEDS))
def test_every_turn_is_accounted_for(tmp_path, db, seed):
    with Rig(tmp_path, db) as rig:
        Story(seed, rig).play()
