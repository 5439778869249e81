"""The two planes: authenticate, decode, call, encode."""
