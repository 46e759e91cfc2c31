from contextlib import ExitStack, closing

import pytest

from forwarding.clusters import Cluster
from harness.web import Api
from security.conftest import (  # noqa: F401
    authority,
    certificate,
    far_host,
    secret_file,
    users_file,
)


@pytest.fixture
def visit():
    """Makes Apis, and closes them."""
    with ExitStack() as stack:
        yield lambda *arguments, **options: stack.enter_context(closing(Api(*arguments, **options)))


@pytest.fixture
def start_cluster(new_group, etcd):
    """Takes the number of nodes of each broker group. All groups have the topic."""
    return lambda *sizes, **flags: Cluster(new_group, {**etcd.flags, **flags}, sizes)


@pytest.fixture
def start_pair(new_group):
    """A master and its slave, without etcd."""

    def start(**flags):
        group = new_group(**flags)
        master = group.add().start()
        slave = group.add(slave_of=master.address).start()
        group.settle()
        return master, slave

    return start
