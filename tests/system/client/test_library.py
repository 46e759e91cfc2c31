"""What libduemq and an import must gather from, or spread over, several broker groups."""

import json
import os
import subprocess
from functools import partial

import pytest

from client.test_groups import A, B, Fleet
from client.test_import import DUE, load
from harness.codes import Request
from harness.paths import program
from harness.ports import LOOPBACK
from harness.timing import PATIENCE_S, wait_for


@pytest.fixture
def fleet(new_group, etcd):
    fleet = Fleet(partial(new_group, callback_hosts=LOOPBACK), etcd)
    fleet.add(A)
    fleet.add(B)
    return fleet


def test_the_calls_that_inspect_and_control_cover_every_broker_group(fleet):
    result = subprocess.run(
        [program("client_tests"), "--filter", "inspecting/*", "--jobs=2"],
        env={**os.environ, "DUEMQ_TEST_PEER": fleet.nodes[A].address},
        capture_output=True,
        text=True,
        timeout=10 * PATIENCE_S,
        check=False,
    )
    assert result.returncode == 0, result.stderr
    assert "Tested: 0 " not in result.stderr

    def count_callbacks(node):
        return len(json.loads(node.client().ask(Request.DUE_CALLBACKS).ok().body)["callbacks"])

    wait_for(
        lambda: all(count_callbacks(node) == 1 for node in fleet.nodes.values()),
        "the callback to reach every group",
    )


def test_a_second_import_finds_the_rows_without_a_key_in_their_groups(fleet):
    text = "due,body\n" + f"{DUE},x\n" * 100

    assert load(fleet.duectl(A), text) == (100, 0, 0)
    assert load(fleet.duectl(B), text) == (0, 0, 100)

    assert all(node.client().status()["timers"]["pending"] > 20 for node in fleet.nodes.values())


def test_an_import_leaves_out_a_group_that_has_been_drained(fleet):
    duectl = fleet.duectl(A)
    load(duectl, "due,body\n" + f"{DUE},before\n" * 20)
    with duectl.start("cluster", "drain", B) as drain:
        assert drain.wait(PATIENCE_S) == 0, drain.communicate()

    assert load(duectl, "due,body\n" + f"{DUE},after\n" * 20) == (20, 0, 0)

    assert fleet.nodes[A].client().status()["timers"]["pending"] == 40
