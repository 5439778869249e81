"""meerkatctl calls your HTTP endpoints later. The Python SDK is `meerkatctl.client`."""

__version__ = "0.1.0"
