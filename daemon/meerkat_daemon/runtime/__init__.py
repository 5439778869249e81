"""Starting, wiring and stopping a daemon."""
