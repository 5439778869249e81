"""Text, JSON, durations, moments and zones, as people write them."""
