from meerkatctl.client import Report, Tenant

SECRET = "s3cr3t-7f1c9a"


def test_a_secret_is_resolved_by_organisation_and_route(node, service):
    client = node.client
    for tenant in ("acme", "other"):
        client.put_tenant(Tenant(id=tenant))
        client.put_secret("key", f"of-{tenant}", tenant=tenant)
    client.put_secret("key", "of-app")
    client.put_secret("shared", "of-all", routes=["svc"])
    client.put_secret("theirs", "of-other", tenant="other")
    client.put_secret("elsewhere", "of-billing", routes=["billing"])
    job = node.create(tenantId="acme", headers={"X-Key": "$key ${shared} $theirs $elsewhere $$key"})
    assert service.call().headers["X-Key"] == "of-acme of-all $theirs $elsewhere $key"
    assert [warning.split()[2] for warning in client.why(job).warnings] == ["theirs", "elsewhere"]


def test_a_secret_is_kept_nowhere(node, service, caplog):
    service.answers((400, {}, f"bad key {SECRET}".encode()), 202)
    node.client.put_secret("key", SECRET)
    job = node.create(headers={"X-Key": "$key"})
    node.rows(job, 1)
    node.client.run(job)
    run = service.call(2).run
    node.client.put_secret("key", "rotated meanwhile")
    node.client.report(job, Report(run=run, state="failed", detail=f"refused {SECRET}"))
    assert [row.detail for row in node.rows(job, 2)] == ["400 Bad Request: bad key [secret]", "refused [secret]"]
    tables = [node.sql(f"SELECT * FROM {table}") for table in ("config", "history", "status", "audit", "schedule")]
    files = [file.read_bytes() for file in node.settings.data_dir.glob("*")]
    assert SECRET not in repr([tables, files, caplog.text, node.root.get("/api/secrets").text])
