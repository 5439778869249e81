"""A handler decodes a request, calls a service and encodes the answer."""
