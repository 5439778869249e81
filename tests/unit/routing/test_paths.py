from hypothesis import given
from hypothesis import strategies as st

from meerkatctl.core.routing import paths


@given(st.text(alphabet="/%.2eEfFa é?;", max_size=12))
def test_the_path_that_goes_out_is_the_one_that_was_judged(text):
    assert paths.segments(paths.encode(f"/{text}")) == paths.segments(f"/{text}")
