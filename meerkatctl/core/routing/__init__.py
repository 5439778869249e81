"""Routes and the front door: where a call goes, whether it may, and how many at once."""
