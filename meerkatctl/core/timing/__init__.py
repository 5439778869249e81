"""Cron expressions, recurrence rules, calendars, and the turns that a rule owes."""
