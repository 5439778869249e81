"""How things stand: status, metrics, the stream of changes, the forecast and why."""
