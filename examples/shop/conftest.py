from meerkatctl.testing import meerkat  # noqa: F401
