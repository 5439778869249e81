"""The channels that alerts' messages go through."""
