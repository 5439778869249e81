from meerkatctl.core.routing.headers import expand


def test_references():
    assert expand("$a ${a}b $a-b $$a $nope ${ $", {"a": "$x"}.get) == "$x $xb $a-b $a $nope ${ $"
