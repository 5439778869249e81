"""For an application's tests: a real daemon on a clock that the test moves, and signed calls without one.

To have the `meerkat` fixture, put `pytest_plugins = ["meerkatctl.testing"]` in the top conftest.py, or import it.
"""

from meerkatctl.testing.calls import SignedCalls
from meerkatctl.testing.daemon import Meerkat
from meerkatctl.testing.fixtures import meerkat, meerkat_start

__all__ = ["Meerkat", "SignedCalls", "meerkat", "meerkat_start"]
