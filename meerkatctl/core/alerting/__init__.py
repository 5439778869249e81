"""Alerts, the incidents that they raise, and the messages that tell of those."""
