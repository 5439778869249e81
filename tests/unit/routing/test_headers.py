from meerkatctl.core.routing.headers import expand


def test_known_references_are_expanded_once_and_the_rest_is_kept():
    assert expand("$a ${a}b $a-b $$a $nope ${ $", {"a": "$x"}.get) == "$x $xb $a-b $a $nope ${ $"
