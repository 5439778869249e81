"""The scheduler: when to look, what to claim, and who is alive."""
