import re

import pytest

from tests.support.generated import PROJECT, generated


def test_generated_files_are_up_to_date():
    assert [path.name for path, text in generated().items() if path.read_text() != text] == [], "run: make generated"


@pytest.mark.parametrize(
    "page", [PROJECT / "README.md", *sorted(PROJECT.glob("docs/*.md"))], ids=lambda page: page.name
)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
