"""Timing rules that the tests of the lifecycle share."""

from meerkatctl.core.values.moments import rfc3339
from tests.support.clock import START

HOURLY, EACH_MINUTE, NOW = {"every": "PT1H"}, {"cron": "* * * * *"}, {"at": rfc3339(START)}
