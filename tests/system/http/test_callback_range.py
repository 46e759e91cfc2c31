"""The range that an operator sets for consumers' invisible times does not bind a callback."""

from harness.timing import wait_for

from .test_callbacks import bind, endpoint, new_endpoint, send  # noqa: F401


def test_a_callback_pops_and_retries_outside_the_range(new_broker, visit, bind, endpoint):  # noqa: F811
    file = bind("orders", endpoint.url, **{"back-off": "1100ms"})
    server = new_broker(callbacks_file=file, invisible_min="1s", invisible_max="1s").start()
    endpoint.judge = lambda message: 500 if len(endpoint.seen) == 1 else 204

    send(visit(server), "orders", "retried")

    wait_for(lambda: endpoint.taken == ["retried"], "the retry")
    assert "invisibleTime" not in server.log
