"""The rules. They read nothing but zones and holidays: `now` is an argument, in milliseconds since the epoch."""
