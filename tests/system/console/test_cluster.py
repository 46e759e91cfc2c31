"""The console on a slave, through a failover, and with two broker groups."""

import json

import pytest

from client.shell import Duectl
from console.scenes import TIMERS, dead_keys, kill, schedule_orders, without_keep_alive
from harness.timing import wait_for

HEALTH = "/v1/cluster/health"


def test_the_verdict_of_any_node_is_that_of_duectl(group, visit):
    master = group.master()
    dead, slave = group.others(master)

    def agree_on(word):
        verdict = visit(slave).get(HEALTH).ok()
        expected = json.loads(Duectl(slave.address).start("health", "--json").communicate()[0])
        blamed = [
            [problem.split(": ")[0] for problem in each["problems"]] for each in (verdict, expected)
        ]
        return verdict["health"] == expected["health"] == word and blamed[0] == blamed[1]

    wait_for(lambda: agree_on("OK"), "both to say OK")
    dead.freeze()
    wait_for(lambda: agree_on("WARNING"), "both to warn")
    dead.thaw()
    dead.kill()
    master.kill()
    wait_for(lambda: agree_on("CRITICAL"), "both to say CRITICAL")


def test_nodes_with_users_and_tls_are_asked_too(
    new_broker, visit, users_file, secret_file, authority, certificate
):
    flags = {"tls": "enforcing", "tls_cert_file": certificate, "tls_ca_file": authority.file}
    flags |= {"users_file": users_file, "secret_file": secret_file}
    master = new_broker(**flags).start()
    slave = new_broker(slave_of=master.address, **flags).start()

    def is_whole(node):
        verdict = visit(node, "shop", tls=authority.trust(certificate)).get(HEALTH).ok()
        return verdict["health"] == "OK" and len(verdict["nodes"]) == 2

    wait_for(lambda: is_whole(master), "the master to find both nodes healthy")
    wait_for(lambda: is_whole(slave), "the slave to find the same")


def test_it_works_on_a_slave_and_through_a_failover(browser, group, visit):
    master = group.master()
    slave = group.others(master)[0]
    schedule_orders(visit(master), 3)
    visit(master).put(f"{TIMERS}/tick", every="100ms").ok()
    browser.open(slave)
    browser.see("Healthy", "Pending 4", "a slave of", "Lateness <")
    browser.open(slave, "timers?topic=orders")
    browser.click("Cancel", "order-0")
    browser.confirm("Cancel timer", "Cancelled order-0")
    browser.click("Cluster")
    browser.see(f"{master.address} master Serving", f"{slave.address} this node slave In sync")

    master.kill()

    browser.see(f"{master.address} Unreachable", f"{master.address}: unreachable")
    group.master(other_than=master)
    browser.see("Warning", "master Serving")
    browser.picture("failover")
    browser.open(slave, "timers?topic=orders")
    browser.click("Cancel", "order-1")
    browser.confirm("Cancel timer", "Cancelled order-1")
    visit(slave).get(f"{TIMERS}/order-1").refused("not_pending")


def test_it_shows_two_groups_as_one_and_says_when_one_is_missing(browser, start_cluster, visit):
    cluster = start_cluster(1, 1)
    near, far = cluster.masters()
    api = without_keep_alive(visit(near))
    schedule_orders(api, 60)
    kill(api, "billing", *"abcdefgh")
    assert all(cluster.keys())

    browser.open(near)
    browser.see("Pending 60", "orders 60")
    browser.click("orders")
    browser.click("Next")
    browser.see("60 timers · Page 2 of 2", "order-59")
    assert browser.text("td.main").split() == [f"order-{n}" for n in range(50, 60)]
    browser.open(near, "groups?group=billing")
    browser.see("8 dead letters")
    browser.click("Select all on this page")
    browser.click("Select h")
    browser.click("Discard 7 selected")
    browser.confirm("Discard", "Discarded 7")
    assert dead_keys(api, "billing") == ["h"]

    far.kill()

    browser.click("Overview")
    browser.see("Critical", "broker-b: no master takes sends", "Incomplete: a master is missing")
    browser.see("Incomplete: no answer from broker-b")
    browser.picture("missing-group")


@pytest.mark.long
def test_it_shows_the_progress_of_a_rebalance(browser, start_cluster, visit):
    cluster = start_cluster(1)
    (first,) = cluster.masters()
    schedule_orders(visit(first), 40)
    second = cluster.add_group().master()
    browser.open(first, "cluster")
    browser.see("No keys are moving", "broker-b joined")

    second.freeze()
    visit(first).post("/v1/cluster/rebalance").ok()

    browser.see("Under way")
    browser.picture("rebalance")
    second.thaw()
    browser.see("No keys are moving", "broker-b balanced")
    moved = len(cluster.keys()[1])
    assert moved
    browser.see(f"broker-b balanced 0 {moved} 0 {moved}")
