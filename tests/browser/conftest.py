from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from tests.browser import chromium
from tests.needs import missing
from tests.web.serving import live

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    if not chromium.find():
        missing("chromium is not on PATH")
    with chromium.launched() as browser:
        yield browser


@pytest.fixture
def page(browser):
    """Fails its test on a script's error, or a breach of the Content-Security-Policy."""
    with browser.new_context(viewport={"width": 1440, "height": 1000}) as context:
        page, faults = context.new_page(), []
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
        yield page
    assert not faults


@pytest.fixture
def start():
    """Starts a replica, with no token unless one is given. `start.close()` stops them all."""
    with ExitStack() as replicas:

        def start(token=None, **settings):
            replica = replicas.enter_context(live(token=token, **settings))
            replica.url = str(replica.http.base_url)
            return replica

        start.close = replicas.close
        yield start
