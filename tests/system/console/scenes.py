"""Puts a broker into the states that the console shows."""

from harness.timing import wait_for

TOPIC = "/v1/topics/orders"
TIMERS = f"{TOPIC}/timers"


def without_keep_alive(api):
    """A slow browser can leave a connection idle for so long that the broker closes it."""
    api.headers["Connection"] = "close"
    return api


def schedule(api, items, topic="orders"):
    assert api.post(f"/v1/topics/{topic}/bulk/send", items=list(items)).ok()["failed"] == 0


def schedule_orders(api, count):
    """order-N is due in N + 1 hours, and is tagged odd or even."""
    tags = ("even", "odd")
    schedule(
        api, ({"key": f"order-{n}", "delay": f"{n + 1}h", "tag": tags[n % 2]} for n in range(count))
    )


def kill(api, group, *keys):
    """Makes a dead letter of each key, whose reason is "no stock for KEY"."""
    reader = f"{TOPIC}/groups/{group}"
    schedule(api, ({"key": key, "delay": "1ms", "body": f"about {key}"} for key in keys))
    left = set(keys)

    def fail_some():
        for message in api.post(f"{reader}/receive", max=32, wait="1s").ok()["messages"]:
            receipt, key = f"{reader}/receipts/{message['receipt']}", message.get("key")
            if key in left:
                api.patch(receipt, dead=True, reason=f"no stock for {key}").ok()
                left.remove(key)
            else:
                api.delete(receipt).ok()
        return not left

    wait_for(fail_some, "dead letters")


def dead_keys(api, group):
    letters = api.get(f"/v1/groups/{group}/dead-letters").ok()["letters"]
    return sorted(letter["key"] for letter in letters)
