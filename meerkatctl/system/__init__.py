"""Files, processes, the log and the HTTP call, for the daemon and the client alike."""
