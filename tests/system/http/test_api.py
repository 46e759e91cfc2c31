"""The HTTP API does what openapi.yaml says. The client checks every response against that file."""

import base64
import zlib
from urllib.parse import quote

from harness import consumers, requests, web
from harness.timing import DAY, HOUR, now_ms, wait_for

TOPIC = "/v1/topics/orders"
READER = f"{TOPIC}/groups/readers"
GROUP = "/v1/groups/readers"


def receive(api, count=1, path=READER, **options):
    messages = []

    def enough():
        wish = {"max": min(count - len(messages), 32), "wait": "1s", **options}
        messages.extend(api.post(f"{path}/receive", **wish).ok()["messages"])
        return len(messages) == count

    wait_for(enough, f"{count} messages")
    return messages


def kill(server, api, *bodies):
    """Makes dead letters of them, in order."""
    server.client().call(consumers.configure("readers", retryMaxTimes=0)).ok()
    for body in bodies:
        api.post(f"{TOPIC}/messages", body=body, queue=0).ok()
    receive(api, len(bodies), invisible="0s", max=32)

    def dead():
        assert api.post(f"{READER}/receive", max=32).ok()["messages"] == []
        return api.get(GROUP).ok()["deadLetters"] == len(bodies)

    wait_for(dead, "dead letters")


def test_the_file_names_exactly_the_routes_and_their_inputs(api):
    def inputs(operation):
        body = operation.get("requestBody", {}).get("content", {}).get("application/json")
        query = {parameter["name"] for parameter in operation.get("parameters", [])}
        return query, set(web.members(body["schema"])) if body else set()

    routes = api.get("/v1").ok()["routes"]

    served = {(r["method"], r["path"]): (set(r["query"]), set(r["members"])) for r in routes}
    assert served == {(method, path): inputs(each) for method, path, each in web.operations()}
    assert api.get("/v1/openapi.yaml").content == web.SPEC_FILE.read_bytes()


def test_every_operation_answers_as_the_file_says(start_broker, visit):
    broker = start_broker(callback_hosts="localhost")
    api = visit(broker)
    hook = "/v1/callbacks/hook"
    api.put(hook, topic="quiet", url=f"http://localhost:{broker.port}/", paused=True).ok()
    for reply in (api.patch(hook, rate=1), api.post(f"{hook}/rotate"), api.get(hook)):
        reply.ok()
    api.get("/v1/callbacks").ok()
    api.delete(hook).ok()
    api.put(TOPIC, queues=2).ok()
    api.patch(TOPIC, paused=False).ok()
    api.post("/v1/preview", every="1h").ok()
    kill(broker, api, "one", "two")
    api.put(f"{TOPIC}/timers/a", cron="0 9 * * *", zone="UTC", times=3, tag="t", body="x").ok()
    handle = api.post(f"{TOPIC}/messages", delay="1h", properties={"p": "q"}).ok()["handle"]
    reads = ["/health", "/health/master", "/metrics", "/v1", "/v1/openapi.yaml", "/v1/status"]
    reads += ["/v1/cluster", "/v1/rates", "/v1/rates?topic=orders", "/v1/counts", "/v1/topics"]
    reads += [TOPIC, f"{TOPIC}/timers?bodies=true", f"{TOPIC}/timers/a", "/v1/groups", GROUP]
    reads += [f"{TOPIC}/handles/{handle}", f"{GROUP}/dead-letters"]
    reads += ["/v1/cluster/health", "/v1/cluster/rates", "/v1/rights?topic=orders&group=readers"]
    for path in reads:
        assert api.get(path).status == 200, path
    api.patch(f"{TOPIC}/timers/a", delay="2h").ok()
    api.delete(f"{TOPIC}/timers/a").ok()
    api.get(f"{TOPIC}/timers/a/history").ok()
    api.delete(f"{TOPIC}/timers?prefix=a").ok()
    api.post(f"{TOPIC}/fire?prefix=a").ok()
    handle = api.patch(f"{TOPIC}/handles/{handle}", delayMs=DAY).ok()["handle"]
    api.delete(f"{TOPIC}/handles/{handle}").ok()
    api.post(f"{GROUP}/dead-letters/resend", untilOffset=1).ok()
    api.post(f"{GROUP}/dead-letters/discard").ok()
    [message] = receive(api)
    receipt = api.patch(f"{READER}/receipts/{message['receipt']}", invisible="1m").ok()["receipt"]
    api.delete(f"{READER}/receipts/{receipt}").ok()
    for path in [f"{TOPIC}/bulk/send", f"{TOPIC}/bulk/cancel", f"{READER}/bulk/ack"]:
        api.post(path, items=[{}]).ok()
    api.patch(GROUP, paused=False).ok()
    api.delete(GROUP).ok()
    api.delete(TOPIC).ok()

    # The tests of moves make these two, which need several broker groups.
    covered = api.succeeded | {"rebalance", "drain"}
    assert covered == {operation["operationId"] for _, _, operation in web.operations()}
    api.get(GROUP).refused("not_found", "readers")
    api.get(TOPIC).refused("not_found", "orders")


def test_a_scheduled_message_arrives_whole_and_not_early(api):
    text = 'naïve "text"\n\x00 😀'
    sent = api.put(f"{TOPIC}/timers/k", delay="300ms", tag="paid", properties={"é": "b"}, body=text)

    [message] = receive(api)

    assert now_ms() >= message["dueMs"] == sent.ok()["dueMs"]
    wanted = {"id": sent.ok()["id"], "topic": "orders", "key": "k", "tag": "paid", "attempt": 1}
    assert message.items() >= {**wanted, "properties": {"é": "b"}, "body": text}.items()


def test_a_key_is_replaced_kept_moved_and_cancelled(api):
    key = "shop/17 ?#%é+"
    path = f"{TOPIC}/timers/{quote(key, safe='')}"
    old = api.put(path, delay="1h", body="old").ok()
    new = api.post(f"{TOPIC}/messages", key=key, delay="2h", body="new").ok()
    kept = api.put(path, delay="3h", keep=True, body="dropped").ok()

    assert (kept["kept"], kept["handle"]) == (True, new["handle"])
    api.get(f"{TOPIC}/handles/{old['handle']}").refused("not_pending")
    assert api.get(path).ok().items() >= {"key": key, "body": "new", "dueMs": new["dueMs"]}.items()
    due_ms = now_ms() + DAY
    assert api.patch(path, dueMs=due_ms).ok()["dueMs"] == due_ms
    [listed] = api.get(f"{TOPIC}/timers?key={quote(key)}").ok()["timers"]
    assert listed["dueMs"] == due_ms

    api.delete(f"{path}?id=once").ok()
    api.delete(f"{path}?id=once").ok()
    for reply in (api.delete(path), api.get(path), api.patch(path, fire=True)):
        reply.refused("not_pending")
    assert api.get(f"{TOPIC}/timers?key=none").ok() == {"timers": []}


def test_kept_does_not_depend_on_the_ids(api):
    for key, ids in (("a", ("order 1", "order 2")), ("b", ("same", "same"))):
        first, second = (
            api.put(f"{TOPIC}/timers/{key}", delay="1h", keep=True, id=each).ok() for each in ids
        )
        assert "kept" not in first
        assert (second.get("kept"), second["handle"]) == (True, first["handle"])


def test_a_time_is_read_with_its_zone_and_rounded_up(new_broker, visit):
    server = new_broker().start().restart_at(1_800_000_000_000)
    times = {"2028-01-01T00:00:00Z": 0, "2028-01-01T05:30:00+05:30": 0}
    times |= {"2028-01-01T00:00:00.25Z": 250, "2028-01-01T00:00:00.0001Z": 1}
    for text, ms in times.items():
        sent = visit(server).post(f"{TOPIC}/messages", at=text).ok()
        assert sent["dueMs"] == 1_830_297_600_000 + ms, text


def test_timers_are_listed_in_pages_and_counted(api):
    start = now_ms() + HOUR
    for number in range(5):
        api.put(f"{TOPIC}/timers/{number}", dueMs=start + number, body="x").ok()
    api.post("/v1/topics/other/messages", dueMs=start + 9).ok()

    page = api.get(f"{TOPIC}/timers?limit=2&fromMs={start + 1}").ok()
    rest = api.get(f"{TOPIC}/timers?cursor={page['cursor']}").ok()

    assert [timer["key"] for timer in page["timers"] + rest["timers"]] == list("1234")
    assert "cursor" not in rest
    assert "body" not in rest["timers"][0]
    assert api.get(f"/v1/counts?topic=orders&edges={start + 2}").ok()["counts"] == [2, 3]
    assert api.get(f"/v1/counts?edges={start + 2}").ok()["counts"] == [2, 4]


def test_counts_and_metrics_cover_more_topics_than_one_request_does(server, api):
    sends = [requests.send(f"t{number}", b"x", TIMER_DELAY_MS=DAY) for number in range(130)]
    server.client().call_all([*sends, requests.send("t129", b"x", TIMER_DELAY_MS=DAY)])

    assert api.get("/v1/counts").ok()["counts"] == [131]
    series = {name: n for name, n in api.metrics().items() if name.startswith("topic_timers")}
    assert (len(series), series['topic_timers_pending{topic="t129"}']) == (100, 2)


def test_a_message_comes_again_until_it_is_acknowledged(api):
    api.put(f"{TOPIC}/timers/k", delay="7d", body="x").ok()
    api.patch(f"{TOPIC}/timers/k", fire=True).ok()
    [first] = receive(api, invisible="50ms")
    [second] = receive(api)

    assert (second["id"], second["attempt"]) == (first["id"], 2)
    assert api.get(GROUP).ok()["unacknowledged"] == 1
    api.delete(f"{READER}/receipts/{first['receipt']}").refused("not_pending")
    api.delete(f"{READER}/receipts/{second['receipt']}").ok()
    assert api.get(GROUP).ok().items() >= {"unacknowledged": 0, "lag": 0}.items()


def test_a_receive_filters(api):
    for tag, amount in (("a", "1"), ("b", "500")):
        api.post(f"{TOPIC}/messages", tag=tag, queue=0, properties={"amount": amount}).ok()

    assert receive(api, tags="b || c")[0]["tag"] == "b"
    assert receive(api, path=f"{TOPIC}/groups/rich", sql="amount > 100")[0]["tag"] == "b"


def test_bodies_cross_between_the_two_ports(server, api):
    binary, client = bytes(range(256)), server.client()
    api.post(f"{TOPIC}/messages", queue=0, bodyBase64=base64.b64encode(binary).decode()).ok()
    for body in (zlib.compress(b"packed"), b"damaged"):
        request = requests.send("orders", body)
        request.fields["f"] = 0x301  # compressed with zlib
        client.call(request).ok()

    first, inflated, damaged = receive(api, 3)

    assert client.receive("orders", 1)[0].body == base64.b64decode(first["bodyBase64"]) == binary
    assert inflated["body"] == "packed"
    assert (damaged["compression"], base64.b64decode(damaged["bodyBase64"])) == ("zlib", b"damaged")


def test_dead_letters_are_listed_then_resent_once_to_their_group_or_discarded(server, api, visit):
    kill(server, api, "one", "two", "three")
    page = api.get(f"{GROUP}/dead-letters?limit=2").ok()
    assert [(x["body"], x["topic"], x["attempts"]) for x in page["letters"]] == [
        ("one", "orders", 1),
        ("two", "orders", 1),
    ]
    assert (page["nextOffset"], page["maxOffset"]) == (2, 3)

    assert api.post(f"{GROUP}/dead-letters/discard", untilOffset=1).ok()["count"] == 1
    assert api.post(f"{GROUP}/dead-letters/resend", untilOffset=2).ok()["count"] == 1
    api = visit(server.restart(kill=True))
    assert api.post(f"{GROUP}/dead-letters/resend", untilOffset=2).ok()["count"] == 0

    assert [(x["body"], x["attempt"]) for x in receive(api, max=32)] == [("two", 1)]
    assert [x["body"] for x in api.get(f"{GROUP}/dead-letters").ok()["letters"]] == ["three"]
    assert api.get(TOPIC).ok()["messages"] == 3
    api.get("/v1/groups/nobody/dead-letters").refused("not_found")


def test_a_pulling_group_gets_resent_letters_in_its_retry_topic(server, api):
    client = server.client()
    client.call_all(requests.send("%DLQ%readers", b"x", RETRY_TOPIC="orders") for _ in range(1100))

    cleared = api.post(f"{GROUP}/dead-letters/resend").ok()

    assert cleared == {"count": 1100, "firstOffset": 1100, "done": True}
    assert client.max_offset("%RETRY%readers") == 1100


def test_deleting_a_topic_with_pending_timers_needs_force(api):
    api.put(f"{TOPIC}/timers/k", delay="1h").ok()

    for query in ("", "?force=false"):
        api.delete(TOPIC + query).refused("conflict", "has 1 pending timer; add ?force=true")
    api.get(f"{TOPIC}/timers/k").ok()
    api.delete(f"{TOPIC}?force=true").ok()

    api.get(TOPIC).refused("not_found")


def test_a_timer_in_a_topic_that_does_not_exist_is_not_found(api):
    path = "/v1/topics/odrers/timers/k"
    for reply in (api.delete(path), api.get(path), api.patch(path, fire=True)):
        reply.refused("not_found", 'there is no topic "odrers"')


def test_a_slave_reports_on_itself_while_it_forwards(new_group, visit):
    group = new_group()
    master = group.add().start()
    slave = group.add(slave_of=master.address).start()
    group.settle()
    visit(master).put(f"{TOPIC}/timers/k", delay="1h").ok()
    api = visit(slave)

    assert (api.get("/health").status, api.get("/health/master").status) == (200, 503)
    assert api.get("/v1/cluster").ok()["role"] == "slave"
    wait_for(lambda: api.get("/v1/status").ok()["timers"]["pending"] == 1, "the slave's count")
    assert api.metrics().items() >= {"serving": 0, "in_sync": 1, "timers_pending": 1}.items()
    assert f'replication_lag_bytes{{slave="{slave.address}"}}' in visit(master).metrics()


def test_reshaping_a_topic_keeps_what_is_left_out_and_strands_nothing(api):
    def shape(**members):
        api.put(TOPIC, **members).ok()
        topic = api.get(TOPIC).ok()
        return [topic[name] for name in ("readQueues", "writeQueues", "permissions")]

    assert shape(queues=8) == [8, 8, 6]
    assert shape(permissions=4) == [8, 8, 4]
    assert shape(queues=2) == [8, 2, 4]


def test_responses_that_are_not_read_share_a_budget(server, api, visit):
    api.put(
        f"{TOPIC}/timers/big", delay="1h", bodyBase64=base64.b64encode(bytes(4_000_000)).decode()
    ).ok()
    idlers = [visit(server) for _ in range(4)]

    statuses = []
    for idler in idlers:
        idler.begin("GET", f"{TOPIC}/timers/big")
        idler.response = idler.connection.getresponse()
        statuses.append(idler.response.status)

    assert statuses == [200, 200, 503, 503]
    api.get("/v1/status").ok()
    for idler in idlers:
        idler.response.read()
    wait_for(lambda: api.get(f"{TOPIC}/timers/big").status == 200, "room")
