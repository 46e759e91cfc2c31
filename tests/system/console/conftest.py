import shutil
from contextlib import closing

import pytest

from console.browser import Browser
from console.proxy import Proxy
from console.scenes import without_keep_alive
from forwarding.conftest import start_cluster, visit  # noqa: F401
from security.conftest import authority, certificate, secret_file, users_file  # noqa: F401


@pytest.fixture(scope="session")
def chromium(tmp_path_factory):
    if not shutil.which("chromium") or not shutil.which("chromedriver"):
        pytest.skip("THE CONSOLE WAS NOT TESTED: chromium and chromedriver are not on the PATH")
    opened = Browser(tmp_path_factory.mktemp("profile"))
    yield opened
    opened.driver.quit()


@pytest.fixture
def browser(chromium):
    """Fails the test if a script throws, or breaks the Content-Security-Policy."""
    yield chromium
    assert chromium.reset() == []


@pytest.fixture
def server(new_broker):
    return new_broker(callback_hosts="127.0.0.1").start()


@pytest.fixture
def api(server, visit):  # noqa: F811
    return without_keep_alive(visit(server))


@pytest.fixture
def proxy(server):
    with closing(Proxy(server)) as opened:
        yield opened
