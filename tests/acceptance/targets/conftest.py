import os
import subprocess
import threading
from contextlib import ExitStack

import pytest

from meerkatctl import Session
from meerkatctl.client import Context, Identity
from tests.support.process import MEERKATCTL
from tests.support.targets import attached
from tests.support.waiting import free_port, until

SCRIPT = 'eval "$(cat)"'  # only a test would: it lets each schedule say what its command should do


@pytest.fixture
def node(start_node, db):
    return start_node(db=db, internal_port=free_port())


@pytest.fixture
def tokens(node):
    return {name: node.client.put_identity(Identity(name=name, mobs=["ops"])).token for name in ("reports", "watcher")}


@pytest.fixture
def listen(node, tokens, tmp_path):
    def start(*arguments, to=node):
        before = attached(node)
        variables = os.environ | {"MEERKAT_URL": to.url, "MEERKAT_TOKEN": tokens["reports"]}
        if not {"--", "--forward"} & set(arguments):
            arguments += ("--", "sh", "-c", SCRIPT)
        child = stack.enter_context(subprocess.Popen([*MEERKATCTL, "listen", *arguments], env=variables, cwd=tmp_path))
        stack.callback(child.kill)
        [child.session] = until(lambda: set(attached(node)) - set(before))
        return child

    with ExitStack() as stack:
        yield start


@pytest.fixture
def attach(node, tokens):
    def start(name, handler, to=node, **options):
        session = Session(name, context=Context(url=to.url, token=tokens[name]), **options)
        (thread := threading.Thread(target=session.serve, args=[handler])).start()
        stack.callback(thread.join)
        stack.callback(session.close)
        assert session.attached.wait(20)
        return session

    with ExitStack() as stack:
        yield start
