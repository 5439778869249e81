"""Where a run can go other than to a route, and which node can take it there."""
