"""What the API says of a schedule: how it stands, what comes next, and why."""
