"""The HTTP port has the main port's rights and TLS, and no web page can drive it."""

import shutil
import ssl

import pytest

from harness import web
from harness.credentials import USERS, reload
from harness.timing import wait_for

TOPIC = "/v1/topics/orders"
PUBLIC = {"/health", "/health/master", "/v1", "/v1/openapi.yaml"}
SENDING = {"send", "schedule", "moveTimer", "cancelTimer", "moveTimerByHandle"}
SENDING |= {"cancelTimerByHandle", "sendMany", "cancelEach", "cancelTimers", "fireTimers"}
READING = {"listTimers", "getTimer", "getTimerByHandle", "receive", "acknowledge", "extend"}
READING |= {"acknowledgeMany", "listDeadLetters", "getHistory"}
READING |= {"cancelTimers", "fireTimers"}  # they search the topic, so they need both rights
ADMINISTERING = {"setTopic", "deleteTopic", "deleteGroup", "controlTopic", "controlGroup"}
ADMINISTERING |= {"putCallback", "changeCallback", "deleteCallback", "rotateCallbackSecret"}
ADMINISTERING |= {"rebalance", "drain"}
ADMINISTERING |= {"resendDeadLetters", "discardDeadLetters"}  # or PUB on the group
BODIES = dict.fromkeys(["moveTimer", "moveTimerByHandle"], b'{"fire":true}')
BODIES |= dict.fromkeys(["sendMany", "cancelEach"], b'{"items":[{"key":"a"},{"key":"b"}]}')
BODIES |= dict.fromkeys(["controlTopic", "controlGroup"], b'{"paused":false}')
BODIES["acknowledgeMany"] = b'{"items":[{"receipt":"1-1-1"}]}'
BODIES["drain"] = b'{"brokerName":"other"}'


def try_all(api, headers=None):
    """The reply to each operation that is not public."""
    names = {"topic": "orders", "group": "readers", "key": "k", "handle": "h", "receipt": "1-1-1"}
    names["name"] = "hook"
    return {
        operation["operationId"]: api.raw(
            method,
            path.format(**names),
            BODIES.get(operation["operationId"]),
            headers,
        )
        for method, path, operation in web.operations()
        if path not in PUBLIC
    }


def with_status(replies, status):
    return {name for name, reply in replies.items() if reply.status == status}


def test_every_operation_needs_the_right_that_it_needs_on_the_main_port(
    new_broker, visit, users_file, secret_file
):
    server = new_broker(users_file=users_file, secret_file=secret_file).start()

    for stranger in (visit(server), visit(server, "boss", "guess"), visit(server, "nobody")):
        for reply in try_all(stranger).values():
            reply.refused("unauthorized")
            assert reply.headers["WWW-Authenticate"].startswith("Basic ")
        assert {stranger.get(path).status for path in PUBLIC} == {200}
    assert with_status(try_all(visit(server, "shop")), 403) == READING | ADMINISTERING
    assert with_status(try_all(visit(server, "billing")), 403) == SENDING | ADMINISTERING
    for admin in (visit(server, "boss"), visit(server, "duemq", secret_file.read_text().strip())):
        assert not {401, 403} & {reply.status for reply in try_all(admin).values()}
    assert "-password" not in server.all_logs


def test_credentials_count_for_one_request_and_follow_a_reload(new_broker, visit, users_file):
    server = new_broker(users_file=users_file).start()
    api = visit(server, "shop")
    api.post(f"{TOPIC}/messages").ok()
    login = api.headers.pop("Authorization")

    api.post(f"{TOPIC}/messages").refused("unauthorized")
    for header in ("Bearer abc", "Basic !!!", "Basic", "Basic Og=="):
        api.raw("GET", "/v1/status", headers={"Authorization": header}).refused("unauthorized")
    api.headers["Authorization"] = login
    api.post(f"{TOPIC}/messages").ok()
    users_file.write_text(USERS.replace("orders=PUB", "other=PUB"))
    reload(server, "reloaded the users")
    api.post(f"{TOPIC}/messages").refused("forbidden", "may not send")


def test_a_waiting_receive_ends_when_its_user_loses_a_right(new_broker, visit, users_file):
    server = new_broker(users_file=users_file).start()
    api, admin = visit(server, "billing"), visit(server, "boss")
    api.begin("POST", f"{TOPIC}/groups/readers/receive", b'{"wait":"30s"}')
    wait_for(lambda: admin.get("/v1/groups/readers").status == 200, "the receive to wait")

    users_file.write_text(USERS.replace("billing-password", "another-password"))
    reload(server, "reloaded the users")

    api.finish().refused("no_answer", "lost a right")


def test_off_loopback_anyone_sends_but_observing_needs_credentials(
    far_host, new_broker, visit, secret_file
):
    server = new_broker(bind=far_host.ip, secret_file=secret_file)
    server.host, server.launcher = far_host.ip, far_host.launcher
    api = visit(server.start())

    api.post(f"{TOPIC}/messages").ok()
    for reply in (api.get("/metrics"), api.get("/v1/status"), api.delete(TOPIC)):
        reply.refused("unauthorized", "off loopback")
    admin = visit(server, "duemq", secret_file.read_text().strip())
    assert admin.metrics()["topics"] == 1

    admin.put(TOPIC, permissions=4).ok()
    api.post(f"{TOPIC}/messages").refused("forbidden", "orders")


def test_tls_shares_the_port_and_can_be_enforced(new_broker, visit, authority, certificate):
    server = new_broker(tls_cert_file=certificate).start()
    body = "x" * 1_000_000
    visit(server, tls=authority.trust()).put(f"{TOPIC}/timers/k", delay="1h", body=body).ok()
    assert visit(server).get(f"{TOPIC}/timers/k").ok()["body"] == body

    server.restart(tls="enforcing")

    assert visit(server, tls=authority.trust()).get(f"{TOPIC}/timers/k").ok()["body"] == body
    visit(server).get(f"{TOPIC}/timers/k").refused("forbidden", "only TLS")
    assert visit(server).get("/health/master").status == 200


def test_without_a_certificate_tls_is_closed(server, visit, authority):
    with pytest.raises((ssl.SSLError, ConnectionError)):
        visit(server, tls=authority.trust()).get("/health")


def test_certificates_of_clients_are_checked_and_ours_is_reloaded(
    new_broker, visit, authority, other_authority, certificate, tmp_path
):
    ours, theirs = shutil.copy(certificate, tmp_path), other_authority.issue("stranger")
    server = new_broker(tls="enforcing", tls_cert_file=ours, tls_ca_file=authority.file)
    server.start(tls_client_cert="require")
    for shown in (None, theirs):
        with pytest.raises((ssl.SSLError, ConnectionError)):
            visit(server, tls=authority.trust(shown)).get("/v1/status")
    before = visit(server, tls=authority.trust(certificate))
    before.get("/v1/status").ok()

    shutil.copy(theirs, ours)
    reload(server, "reloaded the certificates")

    visit(server, tls=other_authority.trust(certificate)).get("/v1/status").ok()
    before.get("/v1/status").ok()


def test_a_page_of_another_origin_can_do_nothing(server, api):
    here = f"{server.host}:{server.port + 1}"
    origins = ("http://page.test", "null", f"http://{server.address}", f"http://{here}.page.test")
    foreign = [{"Origin": origin} for origin in origins]
    foreign += [{"Sec-Fetch-Site": site} for site in ("cross-site", "same-site")]
    for headers in foreign:
        for reply in try_all(api, headers).values():
            reply.refused("forbidden", "another origin")

    # What a form can post, from a browser that does not say where it comes from.
    for kind in ("text/plain", "application/x-www-form-urlencoded", "text/plain;application/json"):
        api.raw("POST", f"{TOPIC}/messages", b"{}", {"Content-Type": kind}).refused("wrong_type")
    preflight = api.raw("OPTIONS", TOPIC, headers={"Access-Control-Request-Method": "DELETE"})
    preflight.refused("wrong_method")
    assert not [name for name in preflight.headers if name.startswith("Access-Control")]
    own = api.raw("GET", "/v1/status", None, {"Origin": f"http://{here}"})
    assert own.ok().items() >= {"topics": 0, "groups": 0}.items()
    assert "frame-ancestors 'none'" in own.headers["Content-Security-Policy"]


def test_a_page_that_points_its_own_name_at_the_broker_can_do_nothing(new_broker, visit):
    api = visit(new_broker(http_hosts="mq.test, other.test").start())

    def from_page(host):
        return {"Host": host, "Origin": f"http://{host}", "Sec-Fetch-Site": "same-origin"}

    names = ("page.test:9877", "localhost.page.test", "127.0.0.1.page.test", "mq.test.page.test")
    for host in (*names, "127.100.100.100.page.test"):
        for reply in try_all(api, from_page(host)).values():
            reply.refused("forbidden", "http-hosts")
    for host in ("localhost:9877", "127.0.0.1", "MQ.test:80", "other.test"):
        api.raw("GET", "/v1/status", None, from_page(host)).ok()
