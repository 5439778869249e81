"""The rules. No I/O and no clock: `now` is an argument, in milliseconds since the epoch."""
