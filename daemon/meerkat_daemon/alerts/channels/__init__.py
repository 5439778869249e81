"""Where an alert's messages go: a route, or an Apprise URL."""
