from contextlib import suppress

import pytest

from meerkatctl.client import NotFound, Unavailable, Unreachable
from meerkatctl.client.patience import Patience


def test_only_an_unbroken_absence_uses_patience_up():
    now, outages = [0], []
    patience = Patience(60, on_away=outages.append, clock=lambda: now[0])
    for now[0], error in [(10, Unreachable("a")), (50, Unavailable("b")), (55, None), (114, Unreachable("c"))]:
        with patience:
            if error:
                raise error
    assert list(map(str, outages)) == ["a", "c"]
    now[0] = 115
    with pytest.raises(Unreachable), patience:
        raise Unreachable


def test_a_refusal_is_raised_at_once():
    with pytest.raises(NotFound), Patience():
        raise NotFound("no such thing")


def test_pauses_grow_to_a_second_whatever_the_failure():
    patience, pauses = Patience(), []
    for error in (Unreachable(), NotFound(""), Unreachable(), Unreachable()):
        with suppress(NotFound), patience:
            raise error
        pauses.append(patience.pause)
    assert pauses == [0.2, 0.4, 1, 1]
