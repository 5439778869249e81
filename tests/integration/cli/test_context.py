from tests.support.waiting import free_port

CREATE = "schedule create job --route svc"


def test_contexts_and_variables_are_never_mixed(sh, monkeypatch):
    context = sh.node.client.context
    sh(f"context add prod --url {context.url} --token - --timezone Asia/Tokyo", stdin=f"{context.token}\n")
    sh(f"context add away --console-url http://127.0.0.1:{free_port()} --console-token x")
    assert context.token not in sh("context list -o json").out
    monkeypatch.delenv("MEERKAT_URL"), monkeypatch.delenv("MEERKAT_TOKEN")
    assert "internal plane" in sh(f"{CREATE} --cron @daily", code=1).err
    assert "JST" in sh(f"--context prod {CREATE} --cron @daily").out
    monkeypatch.delenv("MEERKAT_CONSOLE_URL")
    assert "MEERKAT_CONSOLE_URL is not" in sh("schedule list", code=1).err
    monkeypatch.delenv("MEERKAT_CONSOLE_TOKEN")
    assert len(sh.json("schedule list")) == 1
    sh("context use away")
    sh("schedule list", code=4)
    sh("schedule list --context prod")
    sh("context remove away")
    assert "no daemon is known" in sh("status", code=4).err
