"""The verbs of `schedule`, in the order of its help."""

from meerkatctl.cli.commands.schedule import acting, reading, trash, writing
from meerkatctl.cli.framework.declaring import noun

app, verbs = noun("schedule", "Create, list, change, pause, run, delete and restore schedules.")
verbs.registered_commands = [
    command for part in (writing, reading, acting, trash) for command in part.verbs.registered_commands
]
