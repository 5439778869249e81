"""The command line. One module a noun."""
