import re

import pytest

from tests.support.generated import PROJECT, generated
from tests.support.sdk_reference import public_names


def test_generated_files_are_up_to_date():
    assert [path.name for path, text in generated().items() if path.read_text() != text] == [], "run: make generated"


@pytest.mark.parametrize(
    "page", sorted([*PROJECT.glob("*.md"), *PROJECT.glob("docs/**/*.md")]), ids=lambda page: page.name
)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_every_public_name_of_the_sdk_has_a_docstring():
    lacking = []
    for _, name, value, members in public_names():
        lacking += [name] * (not vars(value).get("__doc__", value.__doc__) or value.__doc__.startswith(f"{name}("))
        lacking += [f"{name}.{word}" for word, member in members.items() if not member.__doc__]
    assert lacking == []


def test_the_readme_leads_to_every_page():
    readme = (PROJECT / "README.md").read_text()
    assert [page for page in PROJECT.glob("docs/**/*.md") if f"({page.relative_to(PROJECT)}" not in readme] == []
