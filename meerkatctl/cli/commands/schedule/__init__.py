"""meerkatctl schedule."""
