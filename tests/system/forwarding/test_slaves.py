"""A slave passes requests to its master, and they wait through an election."""

import select
from contextlib import closing, suppress

import pytest

from forwarding.clusters import READER_PATH, TOPIC, TOPIC_PATH
from harness import consumers, control, producers, requests
from harness.codes import Request, Response
from harness.credentials import Caller
from harness.load import numbered
from harness.records import bodies
from harness.timing import DAY, MINUTE, wait_for

COMMIT = 8


@pytest.mark.io
def test_a_slave_takes_sends_pulls_and_offsets_in_order(start_pair):
    master, slave = start_pair()
    client = slave.client()
    client.create_topic(TOPIC)
    sent = [*numbered(2000, 1000), bytes(3_000_000)]

    answers = client.call_all(requests.send(TOPIC, body) for body in sent)

    assert [answer.ok().number("queueOffset") for answer in answers] == list(range(len(sent)))
    assert bodies(client.contents(TOPIC)) == sent
    client.commit("readers", TOPIC, 7)
    assert master.client().committed("readers", TOPIC) == client.committed("readers", TOPIC) == 7
    assert client.status()["timers"]["pending"] == 0
    assert client.ask(Request.DUE_PLACE).json()["role"] == "slave"


def test_a_slave_passes_on_pops_and_the_checks_of_transactions(start_pair):
    _, slave = start_pair(transaction_timeout="100ms")
    client = slave.client()
    client.create_topic(TOPIC)
    producers.begin(client, producers.half(TOPIC, "shop", b"paid"))

    asked, _ = producers.next_check(client)
    client.post(asked.end(COMMIT, one_way=True))

    [popped] = consumers.pop_at_least(client, TOPIC, "readers", 1)
    assert popped.record.body == b"paid"
    client.call(popped.ack()).ok()


def test_a_one_way_send_arrives_though_its_client_leaves_at_once(start_pair):
    master, slave = start_pair()
    master.client().create_topic(TOPIC)
    request = requests.send(TOPIC, b"bye")
    request.flag = 2

    with closing(slave.client()) as client:
        client.post(request)

    assert bodies(master.client().receive(TOPIC, 1)) == [b"bye"]


def test_a_slave_answers_over_http_and_its_reports_are_its_own(start_pair, visit):
    _, slave = start_pair()
    api = visit(slave)
    key_path = f"{TOPIC_PATH}/timers/a%2Fb%20%C3%A9"

    api.put(key_path, delay="1h", body="é\0").ok()

    assert api.get(key_path).ok()["key"] == "a/b é"
    assert [t["body"] for t in api.get(f"{TOPIC_PATH}/timers?bodies=true").ok()["timers"]] == [
        "é\0"
    ]
    assert api.raw("HEAD", key_path).status == 200
    api.patch(key_path, fire=True).ok()
    [message] = api.post(f"{READER_PATH}/receive", wait="20s").ok()["messages"]
    assert api.delete(f"{READER_PATH}/receipts/{message['receipt']}").status == 204
    api.delete(key_path).refused("not_pending")
    assert (api.get("/health").status, api.get("/health/master").status) == (200, 503)
    assert api.get("/v1/cluster").ok()["role"] == "slave"


def is_in_sync(api):
    with suppress(ConnectionError):
        return api.get("/v1/cluster").ok()["inSync"]


def test_the_master_judges_the_caller_by_its_own_users(
    new_group, users_file, secret_file, tmp_path, visit
):
    stricter = tmp_path / "stricter.yml"
    stricter.write_text(users_file.read_text().replace("orders=PUB", "invoices=PUB"))
    stricter.chmod(0o600)
    group = new_group(secret_file=secret_file)
    master = group.add(users_file=stricter).start()
    slave = group.add(users_file=users_file, slave_of=master.address).start()
    wait_for(lambda: is_in_sync(visit(slave, "boss")), "the slave")

    with closing(Caller(slave, "boss")) as boss, closing(Caller(slave, "shop")) as shop:
        boss.create_topic(TOPIC)
        assert shop.send(TOPIC).code == Response.NO_PERMISSION
        assert shop.send("invoices").code == Response.NO_PERMISSION
    with closing(Caller(slave)) as stranger:
        assert stranger.send(TOPIC).code == Response.NO_PERMISSION
        assert stranger.ask(21110).code == Response.NO_PERMISSION
    visit(slave, "shop").post(f"{TOPIC_PATH}/messages").refused("forbidden", "shop")
    visit(slave).post(f"{TOPIC_PATH}/messages").refused("unauthorized")
    assert visit(slave, "boss").get(TOPIC_PATH).ok()["messages"] == 0


def test_requests_wait_for_the_next_master_and_keep_their_order(start_pair, visit):
    master, slave = start_pair()
    client, api = slave.client(), visit(slave)
    client.create_topic(TOPIC)
    client.call(requests.heartbeat("worker", "readers", {TOPIC: "*"})).ok()
    pull = requests.pull(TOPIC, wait_ms=MINUTE, count=1)
    client.post(pull)
    assert client.members("readers") == ["worker"]
    master.kill()
    slave.await_place(lambda place: "trouble" in place)
    early, late = (
        [requests.send(TOPIC, b"%s %d" % (w, n)) for n in range(50)] for w in (b"a", b"b")
    )

    client.post(*early)
    api.begin("PUT", f"{TOPIC_PATH}/timers/k", b'{"delay":"1h"}')
    assert client.route(TOPIC), "what needs no master does not wait"
    slave.command(Request.DUE_PROMOTE).ok()
    client.post(*late)

    assert [client.answer(r).ok().number("queueOffset") for r in early + late] == list(range(100))
    assert b"a 0" in client.answer(pull).ok().body
    assert client.members("readers") == ["worker"]
    api.finish().ok()


def test_a_request_that_the_master_never_answers_is_unconfirmed(start_pair, visit):
    master, slave = start_pair(failover_timeout="20s")
    client, api = slave.client(), visit(slave)
    client.create_topic(TOPIC)
    send = requests.send(TOPIC)
    master.freeze()

    api.begin("POST", f"{TOPIC_PATH}/messages", b"{}")
    client.post(send)
    assert not select.select([client.socket, api.connection.sock], [], [], 0.5)[0]
    master.kill()
    master.frozen = False

    answer = client.answer(send)
    assert (answer.code, answer.fields["reason"]) == (Response.SYSTEM_ERROR, "unconfirmed")
    api.finish().refused("no_answer", "may or may not")


def test_with_no_master_for_long_a_request_is_refused(start_pair, visit):
    master, slave = start_pair()
    master.kill()
    api = visit(slave)
    api.begin("POST", f"{TOPIC_PATH}/messages", b"{}")

    answer = slave.client().send(TOPIC)

    assert (answer.code, answer.fields["reason"]) == (Response.UNAVAILABLE, "not_master")
    assert answer.fields["redirectAddress"] == master.address
    reply = api.finish()
    reply.refused("not_master", master.address)
    assert (reply.headers["Retry-After"], reply.headers["Connection"]) == ("1", "close")


def test_a_switchover_fails_and_reorders_no_forwarded_send(group):
    master = group.master()
    near, successor = group.others(master)
    client = near.client()
    client.create_topic(TOPIC)
    sent = []

    for target in (successor, near, master):
        current = group.settle()
        current.command(Request.DUE_SWITCH_OVER, node=target.address).ok()

        def send_more(target=target):
            sent.extend(requests.send(TOPIC, b"%d" % (len(sent) + n)) for n in range(20))
            client.post(*sent[-20:])
            return target.place()["serving"]

        wait_for(send_more, "the switchover")
        send_more()

    assert [client.answer(r).ok().number("queueOffset") for r in sent] == list(range(len(sent)))


def test_a_client_that_does_not_read_holds_up_no_other(start_pair):
    master, slave = start_pair()
    client = slave.client()
    client.create_topic(TOPIC)
    client.send(TOPIC, bytes(200_000)).ok()
    deaf = slave.client()
    pulls = [requests.pull(TOPIC) for _ in range(300)]

    deaf.post(*pulls)

    client.send(TOPIC, TIMER_DELAY_MS=DAY, DUE_KEY="k").ok()
    assert control.was_pending(client, control.cancel(TOPIC, "k"))
    assert all(deaf.answer(pull).code in (0, Response.PULL_AGAIN) for pull in pulls)
    assert master.client().pending(TOPIC) == 0


def test_a_master_of_the_last_release_is_named_in_a_refusal(new_group, released, visit):
    group = new_group()
    master = group.add()
    master.executable = released / "duemq"
    master.start()
    slave = group.add(slave_of=master.address).start()
    group.settle()

    answer = slave.client().send(TOPIC)

    assert (answer.code, answer.fields["reason"]) == (Response.UNAVAILABLE, "not_master")
    assert answer.remark.startswith("not the master")
    assert answer.fields["redirectAddress"] == master.address
    visit(slave).get("/v1/topics").refused("not_master", master.address)


def test_the_link_between_nodes_has_tls_if_they_enforce_it(
    new_group, authority, certificate, secret_file, visit
):
    flags = {"tls": "enforcing", "tls_cert_file": certificate, "tls_ca_file": authority.file}
    group, context = new_group(secret_file=secret_file, **flags), authority.trust()
    master = group.add()
    slave = group.add(slave_of=master.address)
    for node in group.nodes:
        node.dial = lambda node=node, **_: Caller(node, tls=context)
        node.start()
    group.settle()
    body = "x" * 1_000_000

    visit(slave, tls=context).put(f"{TOPIC_PATH}/timers/k", delay="1h", body=body).ok()

    with closing(slave.dial()) as client:
        assert control.shown(client, TOPIC, key="k").record.body == body.encode()
    visit(slave).get(TOPIC_PATH).refused("forbidden", "TLS")


def test_a_master_that_cannot_keep_up_stops_the_slave_from_reading(start_pair):
    master, slave = start_pair(failover_timeout="1m")
    client = slave.client()
    client.create_topic(TOPIC)
    flood = b"".join(client.encode(requests.send(TOPIC, bytes(100_000))) for _ in range(500))
    master.freeze()

    written = 0
    while written < len(flood) and select.select([], [client.socket], [], 1)[1]:
        written += client.socket.send(flood[written : written + 16384])

    assert written < len(flood) // 2
    master.thaw()
    client.socket.sendall(flood[written:])
    client.send(TOPIC).ok()
    assert client.max_offset(TOPIC) == 501
