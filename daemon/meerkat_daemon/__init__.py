"""The daemon: both planes and the scheduler, in one process."""
