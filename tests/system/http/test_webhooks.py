"""Callbacks that change while the broker runs, by request or by a reload of the file."""

import base64
import hmac
import json
import re
import shlex
import signal
import threading
import time
from contextlib import ExitStack
from dataclasses import dataclass
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from client.shell import BAD_INPUT, NOT_FOUND, Duectl
from faults.test_upgrade import format_issue, start_released, upgrade
from harness.codes import Request
from harness.load import send_in_batches
from harness.ports import LOOPBACK
from harness.timing import wait_for

GUIDE = Path(__file__).parents[3] / "docs/guide/callbacks.md"
HOOK = "/v1/callbacks/billing"


@dataclass
class Post:
    path: str
    headers: dict[str, str]
    content: bytes
    at_s: float

    @property
    def body(self):
        return json.loads(self.content)["body"]

    def is_signed_with(self, secret):
        """Both signatures must agree."""
        t, *own = (part.split("=")[1] for part in self.headers["DueMQ-Signature"].split(","))
        wanted = hmac.new(secret.encode(), t.encode() + b"." + self.content, "sha256").hexdigest()
        verifier = Webhook(secret if secret.startswith("whsec_") else secret.encode())
        try:
            verifier.verify(self.content, self.headers)
        except WebhookVerificationError:
            assert wanted not in own
            return False
        assert wanted in own
        return True


class Service(ThreadingHTTPServer):
    """Answers with the status and headers that `answer` gives for a post."""

    request_queue_size = 64

    def __init__(self):
        super().__init__((LOOPBACK, 0), Handler)
        self.host = f"{LOOPBACK}:{self.server_port}"
        self.url = f"http://{self.host}/due"
        self.answer = lambda post: (204, {})
        self.posts = []
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def post_of(self, body):
        wait_for(lambda: body in self.bodies(), f"the post of {body}")
        return next(post for post in self.posts if post.body == body)

    def bodies(self):
        return [post.body for post in self.posts]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        content = self.rfile.read(int(self.headers["Content-Length"]))
        post = Post(self.path, dict(self.headers), content, time.time())
        status, headers = self.server.answer(post)
        self.server.posts.append(post)
        self.send_response(status)
        for name, value in {**headers, "Content-Length": "0"}.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *arguments):
        pass


@pytest.fixture
def new_service():
    with ExitStack() as stack:

        def make():
            service = stack.enter_context(Service())
            stack.callback(service.shutdown)
            return service

        yield make


@pytest.fixture
def service(new_service):
    return new_service()


@pytest.fixture
def server(new_broker, service):
    return new_broker(callback_hosts=service.host).start()


def make(api, service, **keys):
    return api.put(HOOK, topic="orders", url=service.url, **keys).ok()


def send(api, *bodies, **options):
    for body in bodies:
        api.post("/v1/topics/orders/messages", body=body, **options).ok()


def await_settled(api):
    def settled():
        figures = api.get("/v1/groups/billing").ok()
        return figures["lag"] == figures["unacknowledged"] == 0

    wait_for(settled, "every acknowledgement")


def health(server):
    with Duectl(server.address).start("health") as process:
        return process.communicate()[0].decode()


def test_the_guides_recipe_works(server, service):
    duectl = Duectl(server.address)
    text = GUIDE.read_text().replace("https://billing.example.com/due", service.url)
    said = {}

    for line in re.findall(r"^duectl (.*)", text, re.MULTILINE):
        words = shlex.split(line)
        said[words[1]] = duectl.run(*words)
        if words[0] == "send":
            secret = re.search(r"whsec_\S+", said["create"])[0]
            assert service.post_of("close order 17").is_signed_with(secret)

    assert "whsec_" in said["rotate"]
    assert "whsec_" not in said["set"] + said["show"]
    for shown in ("State +running", "Rate +200/s", "Headers +X-Tenant", f"URL +{service.url}"):
        assert re.search(shown, said["show"].replace(":  ", "   ")), said["show"]
    assert duectl.run("callback") == "There are no callbacks.\n"
    duectl.run("callback", "pause", "billing", code=NOT_FOUND)
    create = ["callback", "create", "billing", "--topic=orders", "--url", service.url]
    assert "200/s" in duectl.run(*create, "--rate=5/m", code=BAD_INPUT)


@pytest.mark.threads
def test_a_callback_is_made_changed_paused_and_deleted(api, server, service):
    made = make(api, service, headers={"Authorization": "Bearer t0ken; %s"})
    secret = made["secret"]
    assert len(base64.b64decode(secret.removeprefix("whsec_"), validate=True)) == 32
    send(api, "first", id="an.id")
    first = service.post_of("first")
    assert first.is_signed_with(secret)
    assert first.headers["Authorization"] == "Bearer t0ken; %s"
    assert "." not in first.headers["webhook-id"]

    assert api.patch(HOOK, paused=True).ok()["state"] == "paused"
    send(api, "second")
    replaced = api.put(HOOK, topic="orders", url=service.url + "/2", **{"back-off": "1m"}).ok()
    assert (replaced["state"], replaced["backOff"]) == ("paused", "1m")
    time.sleep(0.3)
    assert service.bodies() == ["first"]
    api.patch(HOOK, paused=False).ok()
    second = service.post_of("second")
    assert second.is_signed_with(secret)
    assert (second.path, second.headers.get("Authorization")) == ("/due/2", None)

    await_settled(api)
    [listed] = api.get("/v1/callbacks").ok()["callbacks"]
    assert (listed["source"], listed["taken"]) == ("request", 2)
    for text in (json.dumps([replaced, listed]), server.log):
        assert secret not in text
        assert "t0ken" not in text

    api.delete("/v1/groups/billing").refused("invalid", "belongs to a callback")
    for _ in range(2):
        api.delete(HOOK).ok()
    send(api, "third")
    time.sleep(0.3)
    assert service.bodies() == ["first", "second"]
    api.get(HOOK).refused("not_found", "billing")
    api.get("/v1/groups/billing").refused("not_found")


@pytest.mark.parametrize("start", ["now", "beginning"])
def test_a_callback_starts_now_or_at_the_beginning(api, server, visit, service, start):
    send(api, "old")
    time.sleep(0.01)

    make(api, service, paused=True, **{"from": start})
    send(api, "new")
    api = visit(server.restart(kill=True))
    api.patch(HOOK, paused=False).ok()

    service.post_of("new")
    await_settled(api)
    assert sorted(service.bodies()) == (["new"] if start == "now" else ["new", "old"])


def test_every_secret_verifies_during_its_overlap_and_not_after(api, service):
    def signers(body):
        send(api, body)
        return [service.post_of(body).is_signed_with(secret) for secret in secrets]

    secrets = [make(api, service)["secret"]]
    secrets += [api.post(f"{HOOK}/rotate").ok()["secret"] for _ in range(3)]
    assert signers("all") == [True] * 4
    api.post(f"{HOOK}/rotate").refused("invalid", "3 old secrets")

    secrets += [api.post(f"{HOOK}/rotate", overlap="0").ok()["secret"]]
    assert signers("at once") == [False] * 4 + [True]

    secrets += ["what the service has already"]
    assert "secret" not in api.post(f"{HOOK}/rotate", overlap="1ms", secret=secrets[-1]).ok()
    time.sleep(0.01)
    assert signers("later") == [False] * 5 + [True]


def test_a_bad_request_is_refused_and_changes_nothing(api, service, new_service):
    other = new_service()
    make(api, service)
    before = api.get(HOOK).ok()
    cases = [
        ({"url": other.url}, "forbidden", "callback-hosts"),
        ({"url": f"http://localhost:{service.server_port}/"}, "forbidden", "callback-hosts"),
        ({"url": f"http://{service.host}@{other.host}/"}, "invalid", "not a URL"),
        ({"url": f"{service.url} x"}, "invalid", "not a URL"),
        ({"url": f"ftp://{service.host}/"}, "invalid", "not a URL"),
        ({"headers": {"X-A": "a\r\nX-B: b"}}, "invalid", "line break"),
        ({"headers": {"X A": "a"}}, "invalid", "one word"),
        ({"headers": {"X-A": 1}}, "invalid", "a string"),
        ({"headers": {"x-a": "a", "X-A": "b"}}, "invalid", "twice"),
        ({"headers": {"Webhook-Signature": "a"}}, "invalid", "only the broker"),
        ({"headers": {"content-length": "1"}}, "invalid", "only the broker"),
        ({"headers": {"X-A": "a" * 8192}}, "invalid", "8192"),
        ({"ca-file": "authority.pem"}, "invalid", "ca-file"),
        ({"topic": "other"}, "invalid", "another callback"),
        ({"concurrency": 65}, "invalid", "concurrency"),
        ({"secret": "short"}, "invalid", "16"),
    ]
    for keys, word, saying in cases:
        api.patch(HOOK, **keys).refused(word, saying)
    api.put(HOOK, topic="orders").refused("invalid", "has no url")
    api.patch("/v1/callbacks/other", paused=True).refused("not_found")
    assert api.get(HOOK).ok() == before

    for number in range(63):
        api.put(f"/v1/callbacks/c{number}", topic="orders", url=service.url, paused=True).ok()
    api.put("/v1/callbacks/more", topic="orders", url=service.url).refused("invalid", "64")


def test_only_an_admin_changes_a_callback_or_sees_its_url(new_broker, visit, service, users_file):
    server = new_broker(callback_hosts=LOOPBACK, users_file=users_file).start()
    make(visit(server, "boss"), service)
    api = visit(server, "shop")

    assert api.get(HOOK).ok()["host"] == service.host
    assert "url" not in api.get(HOOK).ok()
    for reply in (api.patch(HOOK, paused=True), api.delete(HOOK), api.post(f"{HOOK}/rotate")):
        reply.refused("forbidden")
    assert 'made the callback "billing"' in server.log


def test_a_host_that_is_no_longer_allowed_gets_no_post(api, server, visit, service):
    make(api, service)

    api = visit(server.restart(callback_hosts=None))
    send(api, "kept")

    assert api.get(HOOK).ok()["state"] == "blocked"
    assert "callback-hosts" in health(server)
    api.put("/v1/callbacks/other", topic="orders", url=service.url).refused("forbidden")
    assert not service.posts
    server.restart(callback_hosts=service.host)
    service.post_of("kept")


def test_a_reload_of_the_settings_allows_and_blocks_hosts(
    new_broker, visit, service, new_service, tmp_path
):
    def allow(hosts):
        count = server.log.count("callback-hosts")
        (tmp_path / "settings").write_text(f"callback-hosts = {hosts}\n")
        server.process.send_signal(signal.SIGHUP)
        wait_for(lambda: server.log.count("callback-hosts") > count, "the reload")

    (tmp_path / "settings").write_text("")
    server = new_broker(config=tmp_path / "settings").start()
    other = new_service()
    allow(other.host)
    visit(server).put(HOOK, topic="orders", url=other.url).refused("forbidden", "started without")
    api = visit(server.restart())

    allow(service.host)
    make(api, service)
    allow(other.host)
    send(api, "kept")

    assert api.get(HOOK).ok()["state"] == "blocked"
    assert not service.posts
    allow(service.host)
    service.post_of("kept")


def test_no_answer_shows_a_secret_or_a_header_again(new_group, etcd, server, visit, service):
    node = new_group(**etcd.flags, callback_hosts=service.host, min_in_sync=1).grow(1).master()
    for each in (server, node):
        secret = make(visit(each), service, headers={"Authorization": "a token"})["secret"]
        client = each.client()

        answer = client.ask(Request.DUE_CALLBACK_SET, group="billing", mode="patch").ok().json()

        shown = json.dumps(answer).encode() + base64.b64decode(answer["definition"])
        assert secret.encode() not in shown
        assert b"a token" not in shown
        assert bool(answer["definition"]) == (each is node)
    sealed = answer["definition"]
    client.ask(Request.DUE_CALLBACK_SET, group="billing", mode="copy", definition=sealed).ok()
    api = visit(node)
    api.put("/v1/callbacks/other", definition=sealed).refused("invalid", "not from a node")
    api.put(HOOK, definition="{}").refused("invalid", "not from a node")


def test_a_callbacks_retries_are_not_set_through_its_group(api, service):
    make(api, service)

    for change in ({"retries": 3}, {"backoff": "1s"}):
        api.patch("/v1/groups/billing", **change).refused("invalid", "belongs to a callback")

    group = api.get("/v1/groups/billing").ok()
    assert (group["backoffMs"], group["backoffMaxMs"]) == (5000, 3_600_000)


def test_messages_without_ids_of_their_own_get_different_ones(api, server, service):
    make(api, service)
    entries = [(b"a", {}), (b"b", {}), (b"b", {"TAGS": "t"}), (b"b", {"KEYS": "k"})]

    send_in_batches(server.client(), "orders", [(b, {"UNIQ_KEY": "x", **p}) for b, p in entries])

    wait_for(lambda: len(service.posts) == len(entries), "all posts")
    assert len({post.headers["webhook-id"] for post in service.posts}) == len(entries)


def test_a_rate_spaces_the_posts(api, service):
    send(api, *map(str, range(30)))

    began_s = time.time()
    make(api, service, rate=20)

    wait_for(lambda: len(service.posts) == 30, "all posts")
    assert service.posts[-1].at_s - began_s > 1.35


@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_holds_back_every_post(api, service, as_date):
    def refuse_once(post):
        wait = formatdate(post.at_s + 3, usegmt=True) if as_date else "2"
        return (204, {}) if service.posts else (429, {"Retry-After": wait})

    service.answer = refuse_once
    make(api, service, backOff="1ms", concurrency=1)

    send(api, "a", "b")

    wait_for(lambda: len(service.posts) == 3, "both to be taken")
    first, *others = service.posts
    assert min(post.at_s for post in others) >= first.at_s + 1.99
    [again] = [post for post in others if post.body == first.body]
    assert again.headers["webhook-id"] == first.headers["webhook-id"]
    assert len({post.headers["webhook-id"] for post in service.posts}) == 2


def test_retry_after_counts_for_an_hour_at_most(api, service):
    service.answer = lambda post: (503, {"Retry-After": "9" * 18})
    make(api, service)

    send(api, "a")

    wait_for(lambda: api.get(HOOK).ok()["state"] == "waiting", "the answer")
    assert 3000 < api.get(HOOK).ok()["resumesMs"] / 1000 - time.time() <= 3601


def test_each_occurrence_of_a_repeat_has_its_own_id(api, service):
    make(api, service)

    api.put("/v1/topics/orders/timers/k", every="1s", times=2, body="tick", delay="1ms").ok()

    wait_for(lambda: len(service.posts) == 2, "two occurrences")
    assert len({post.headers["webhook-id"] for post in service.posts}) == 2


def test_a_failing_callback_shows_in_health_and_in_its_dead_letter(api, server, service):
    service.answer = lambda post: (500, {})
    make(api, service, retries=2, backOff="1ms")

    send(api, "poison")

    wait_for(lambda: api.get("/v1/groups/billing").ok()["deadLetters"], "a dead letter")
    report = api.get(HOOK).ok()
    assert (report["state"], report["refused"]) == ("failing", 3)
    assert report["lastFailure"]["status"] == 500
    assert re.search('"billing" are failing.*HTTP 500', health(server))
    [letter] = api.get("/v1/groups/billing/dead-letters").ok()["letters"]
    assert (letter["reason"], letter["attempts"]) == ("HTTP 500", 3)

    service.answer = lambda post: (204, {})
    api.post("/v1/groups/billing/dead-letters/resend").ok()
    wait_for(lambda: api.get(HOOK).ok()["state"] == "running", "a success")
    assert "billing" not in health(server)
    assert len({post.headers["webhook-id"] for post in service.posts}) == 1


@pytest.mark.threads
def test_a_reload_adds_changes_pauses_and_removes(new_broker, visit, service, tmp_path):
    old, new = "the secret until now", "whsec_" + base64.b64encode(b"n" * 24).decode()
    (tmp_path / "old").write_text(old)
    (tmp_path / "new").write_text(new + "\n")
    file = tmp_path / "callbacks"
    file.write_text("")
    server = new_broker(callbacks_file=file).start()
    api = visit(server)

    def reload(text, says="reloaded the callbacks"):
        count = server.log.count(says)
        file.write_text(text)
        server.process.send_signal(signal.SIGHUP)
        wait_for(lambda: server.log.count(says) > count, says)

    send(api, "before")
    head = f"[billing]\ntopic = orders\nurl = {service.url}\nfrom = now\n"
    reload(f"{head}secret-file = {tmp_path}/old\n")
    assert api.get(HOOK).ok()["source"] == "file"
    send(api, "added")
    assert service.post_of("added").is_signed_with(old)
    api.delete(HOOK).refused("invalid", "callbacks file")
    api.patch(HOOK, rate=1).refused("invalid", "callbacks file")

    both = f"{head}secret-file = {tmp_path}/new\nold-secret-file = {tmp_path}/old\n"
    reload(f"{both}paused = yes\n")
    reload(f"{both}timeuot = 1s\n", says="line 7: a callback has no")
    assert api.get(HOOK).ok()["state"] == "paused"
    send(api, "changed")
    reload(f"{both}header = X-A: 1\r\nheader = X-B: b:2\r\n")
    post = service.post_of("changed")
    assert post.is_signed_with(old)
    assert post.is_signed_with(new)
    assert (post.headers["X-A"], post.headers["X-B"]) == ("1", "b:2")

    Duectl(server.address).run("group", "pause", "billing")
    assert api.get(HOOK).ok()["state"] == "paused"
    Duectl(server.address).run("group", "resume", "billing")

    reload("")
    assert api.get("/v1/callbacks").ok() == {"callbacks": []}
    send(api, "removed")
    time.sleep(0.3)
    assert service.bodies() == ["added", "changed"]


def test_a_callback_outlasts_a_backup_and_a_salvage_and_no_dump_shows_it(
    api, server, new_broker, visit, service, tmp_path
):
    secret = make(api, service, headers={"X-Key": "t0ken"})["secret"]
    duectl = Duectl(server.address)
    restored, salvaged = (new_broker(callback_hosts=service.host) for _ in range(2))
    server.restart()
    duectl.run("backup", tmp_path / "backup")
    server.stop()
    duectl.run("restore", tmp_path / "backup", "--data", restored.data)
    duectl.run("store", "salvage", server.data, "--into", salvaged.data)

    dump = "".join(duectl.run("store", "dump", server.data, part) for part in ("log", "checkpoint"))
    assert 'type="callback"' in dump
    assert "whsec" not in dump
    assert "t0ken" not in dump
    for body, heir in {"restored": restored, "salvaged": salvaged}.items():
        send(visit(heir.start()), body)
        assert service.post_of(body).is_signed_with(secret)


def test_a_callback_outlasts_its_master(new_group, etcd, visit, service):
    group = new_group(callback_hosts=service.host, **etcd.flags).grow(3)
    master = group.master()
    secret = make(visit(master), service)["secret"]

    master.kill()
    send(visit(group.master()), "after")

    assert service.post_of("after").is_signed_with(secret)


def test_a_request_is_refused_while_a_node_runs_the_last_release(
    released, new_group, visit, service
):
    group = new_group()
    master, behind = start_released(group, released, 2, manual=True)
    master.flags["callback_hosts"] = service.host
    upgrade(master)
    api = visit(group.settle())
    master.await_place(lambda place: behind.address in format_issue(place))

    api.put(HOOK, topic="orders", url=service.url).refused("invalid", behind.address)

    upgrade(behind)
    master.await_place(formatLevel=2)
    make(api, service)


def test_broker_groups_share_a_callback_and_its_rate(new_group, etcd, visit, service):
    flags = {**etcd.flags, "callback_hosts": service.host, "min_in_sync": 1}
    masters = [new_group(broker_name=name, **flags).grow(1).master() for name in ("a", "b")]
    for master in masters:
        client = master.client()
        wait_for(lambda c=client: len(c.route("TBW102")["brokerDatas"]) == 2, "both groups")
    duectl = Duectl(masters[0].address)
    duectl.run("topic", "create", "orders")
    for master in masters:
        client = master.client()
        for number in range(15):
            client.send("orders", str(number).encode()).ok()

    began_s = time.time()
    made = duectl.json(
        "callback", "create", "billing", "--topic=orders", "--url", service.url, "--rate=20"
    )

    wait_for(lambda: duectl.json("callback", "show", "billing")["taken"] == 30, "all posts")
    assert service.posts[-1].at_s - began_s > 1.3
    assert all(post.is_signed_with(made["secret"]) for post in service.posts)
    duectl.run("callback", "delete", "billing")
    assert duectl.run("callback", "list", "--json") == ""
