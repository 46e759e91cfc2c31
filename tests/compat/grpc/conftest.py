import itertools
from contextlib import ExitStack, closing

import pytest

from harness import sdks
from harness.sdk_application import SdkApplication


def pytest_generate_tests(metafunc):
    """A test runs with each SDK. Unless it is marked every_sdk, all but Python's runs are long."""
    if "language" not in metafunc.fixturenames:
        return
    if chosen := metafunc.definition.get_closest_marker("sdk"):
        metafunc.parametrize("language", chosen.args, indirect=True)
    else:
        marks = () if metafunc.definition.get_closest_marker("every_sdk") else pytest.mark.long
        others = [pytest.param(language, marks=marks) for language in sdks.LANGUAGES[1:]]
        metafunc.parametrize("language", ["python", *others], indirect=True)


@pytest.fixture
def language(request):
    chosen = request.param
    if chosen == "go" and (reason := sdks.why_go_is_unusable()):
        pytest.skip(f"THE GO SDK NOT TESTED: {reason}")
    return chosen


@pytest.fixture
def start_sdk(language, tmp_path, new_broker, new_group):
    """Starts applications on the test's SDK, given a server and perhaps a user and a password.
    They end before any server does."""
    numbers = itertools.count(1)
    with ExitStack() as stack:

        def start(server, *login, authority=None):
            folder = tmp_path / f"{language}-{next(numbers)}"
            application = SdkApplication(language, server.address, folder, login, authority)
            return stack.enter_context(closing(application))

        yield start


@pytest.fixture
def app(broker, start_sdk):
    """An application with a producer for the topic "orders", which does not exist yet."""
    return start_sdk(broker).start_producer("orders")
