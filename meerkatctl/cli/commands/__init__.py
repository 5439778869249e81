"""One module a noun. Only the one that is asked for is imported."""
