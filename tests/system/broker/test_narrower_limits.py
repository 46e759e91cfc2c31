"""An operator can narrow the delays and the invisible times that a broker takes."""

from broker.test_reloading import reload
from harness import control, requests
from harness.codes import Response
from harness.consumers import pop, pop_at_least
from harness.timing import HOUR, MINUTE, SECOND, now_ms


def test_delay_max_bounds_each_time_that_a_client_gives(new_broker):
    client = new_broker(delay_max="1h").start().client()
    client.send("t", DUE_KEY="k", TIMER_DELAY_MS=HOUR).ok()

    for request in [
        requests.send("t", TIMER_DELAY_MS=HOUR + 1),
        requests.send("t", TIMER_DELIVER_MS=now_ms() + 2 * HOUR),
        requests.send("t", TIMER_DELAY_SEC=3601, TRAN_MSG="true", PGROUP="shop"),
        requests.send_batch("t", [(b"near", {}), (b"far", {"TIMER_DELAY_SEC": 3601})]),
        control.move("t", key="k", delayMs=HOUR + 1),
    ]:
        remark = client.call(request).remark
        assert "limit of 1h" in remark
        assert "delay-max" in remark

    client.send("t", DELAY=18).ok()
    client.send("t", DUE_KEY="daily", DUE_EVERY="1d").ok()
    assert client.pending("t") == 3


def test_a_pop_keeps_to_the_range_and_a_change_only_to_its_end(new_broker, tmp_path):
    file = tmp_path / "duemq.conf"
    file.write_text("invisible-min = 10s\ninvisible-max = 1m\n")
    broker = new_broker(config=file).start()
    client = broker.client()
    client.send("t").ok()

    assert "too small" in client.call(pop("t", "g", 10 * SECOND - 1)).remark
    assert "too large: 60001 ms is not from 10s to 1m" in client.call(pop("t", "g", 60_001)).remark
    [popped] = pop_at_least(client, "t", "g", invisible_ms=MINUTE)
    assert client.call(popped.change(MINUTE + 1)).code == Response.INVALID_PARAMETER
    client.call(popped.change(0)).ok()
    [popped] = pop_at_least(client, "t", "g", invisible_ms=MINUTE)

    reload(broker, file, "")
    client.call(popped.change(HOUR)).ok()


def test_an_empty_range_stops_the_start(new_broker):
    assert "invisible-min is over" in new_broker().refusal(invisible_min="2m", invisible_max="1m")
