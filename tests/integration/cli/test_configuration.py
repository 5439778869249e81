def test_roots_work(sh, service):
    sh("role add admin --implies fetch,purge")
    sh("tenant add acme --timezone Europe/Paris --hours 'mon-wed 8:00-18:00'")
    add = f"route add shop --upstream {service.url} --endpoint 'DELETE /a/**=purge' --identity jwt --timeout 5s"
    sh(add), sh(add)
    assert "--replace" in sh(f"route add shop --upstream {service.url}/moved", code=1).err
    route = sh.json("route update shop --max-concurrent 8 --unset timeout")
    assert (route["endpoints"], route["identity"], route["maxConcurrent"], route.get("timeout")) == (
        [{"method": "DELETE", "path": "/a/**", "roles": ["purge"]}], "jwt", 8, None,
    )  # fmt: skip
    assert "hunter2" not in sh("secret set key hunter2", code=2).err
    assert "did you mean 'shop'" in sh("secret set key --route shpo", stdin="one\r\n").err
    assert sh.json("secret set key", stdin="two\n")["routes"] == ["shpo"]
    assert sh("token create ci --route shop --expires-in 1d").out.startswith("mk_")
    assert sh.json("retention 90d") == {"retentionDays": 90}
    for noun, name, sign in [
        ("role", "admin", "admin,fetch,purge"),
        ("secret", "key", "shpo"),
        ("tenant", "acme", "MON,TUE,WED 08:00-18:00"),
        ("route", "shop", "jwt"),
        ("token", "ci", "routes=shop"),
    ]:
        assert sign in sh(f"{noun} list").out
        sh(f"{noun} {'revoke' if noun == 'token' else 'delete'} {name} --yes")
        assert sign not in sh(f"{noun} list").out
    assert sh.json("audit -n 1")[0]["action"] == "token.revoke"
