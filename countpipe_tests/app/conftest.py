import pytest

from countpipe_tests.support.app import Person
from countpipe_tests.support.browser import browser_page


@pytest.fixture(scope="module")
def browser():
    with browser_page() as page:
        yield page.context.browser


@pytest.fixture
def visit(browser):
    """Opens an address in a new tab of one browser. No tab may raise an error or ask for anything elsewhere."""
    contexts, people, elsewhere = [], [], []

    def open_tab(url, **device):
        if not contexts or device:
            contexts.append(browser.new_context(**{"viewport": {"width": 1280, "height": 760}} | device))
            contexts[-1].set_default_timeout(120_000)
            contexts[-1].on("request", lambda request: request.url.startswith(url) or elsewhere.append(request.url))
        people.append(Person(contexts[-1].new_page()))
        people[-1].page.goto(url)
        return people[-1]

    yield open_tab
    for context in contexts:
        context.close()
    assert [error for person in people for error in person.errors] + elsewhere == []
