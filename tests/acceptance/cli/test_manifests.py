from tests.support.process import command


def test_a_manifest_is_written_as_utf_8_in_any_locale(tmp_path):
    (tmp_path / "crontab").write_text("@daily curl -d café🙂 http://orders.internal/close\n", encoding="utf-8")
    printed = command(tmp_path, "import", "crontab", tmp_path / "crontab", LC_ALL="C", PYTHONIOENCODING="ascii")
    assert "café🙂" in printed.stdout


def test_a_json_manifest_is_refused_as_json(tmp_path):
    (tmp_path / "jobs.json").write_text("// the jobs\n{}")
    assert "not JSON" in command(tmp_path, "validate", tmp_path / "jobs.json", code=1).stderr
