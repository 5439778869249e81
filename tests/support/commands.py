"""Command lines that many tests begin with."""

CREATE = "schedule create job --route svc"
