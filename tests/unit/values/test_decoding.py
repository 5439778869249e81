import pytest

from meerkatctl.core.errors import Invalid, Malformed
from meerkatctl.core.values import decoding


@pytest.mark.parametrize("data", [b"", b"{", b"name=x", b'{"a": "\xff"}', b"{} {}", b'{"a": NaN}'])
def test_what_is_not_json_is_malformed(data):
    with pytest.raises(Malformed):
        decoding.check_json(data)


def test_64_levels_pass_and_brackets_in_text_do_not_count():
    deepest = b"[" * 64 + b'"\\"[[[["' + b"]" * 64
    assert decoding.check_json(b"\xef\xbb\xbf" + deepest) == deepest


@pytest.mark.parametrize("depth", [65, 100_000])
def test_deeper_nesting_is_refused(depth):
    with pytest.raises(Invalid, match="64 levels"):
        decoding.check_json(b"[" * depth + b"]" * depth)
