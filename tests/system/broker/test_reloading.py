"""Settings that come from variables, and settings that change while the broker runs."""

import os
import signal
import socket
from contextlib import closing

import pytest

from broker.test_retention import SMALL_FILES, write_a_file, write_until_gone
from harness.timing import HOUR, PATIENCE_S, now_ms, wait_for
from harness.web import Api


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "duemq.conf"
    path.write_text("")
    return path


def reload(broker, path, text, until="reloaded the"):
    before = broker.log.count(until)
    path.write_text(text)
    broker.process.send_signal(signal.SIGHUP)
    wait_for(lambda: broker.log.count(until) > before, "the reload")


def takes(broker, size):
    return broker.client().send("orders", bytes(size)).code == 0


@pytest.mark.threads
def test_a_shorter_retention_applies_without_a_restart(start_broker, file):
    broker = start_broker(**SMALL_FILES, config=file)
    client = broker.client()
    for _ in range(4):
        write_a_file(client)
    oldest = broker.files("log-*")[0]

    reload(broker, file, "retention = 100ms\n")

    write_until_gone(client, oldest)
    assert "the setting retention has changed" in broker.log


@pytest.mark.long
def test_a_longer_retention_applies_to_the_history_of_keys(start_broker, file):
    file.write_text("retention = 1s\n")
    broker = start_broker(config=file)
    reload(broker, file, "retention = 7d\n")
    timer = "/v1/topics/orders/timers/17"
    with closing(Api(broker)) as api:
        api.put(timer, delay="1h").ok()
        api.delete(timer).ok()

    broker.restart_at(now_ms() + 72 * HOUR)
    # Each stop adds a table to the key index, which drops what has expired when it merges eight.
    for _ in range(9):
        broker.client().send("orders", DUE_KEY="17 too", TIMER_DELAY_SEC=60).ok()
        broker.restart()
    with closing(Api(broker)) as api:
        events = api.get(f"{timer}/history").ok()["events"]

    assert [each["event"] for each in events] == ["scheduled", "cancelled"]


def test_a_new_retention_size_is_kept_to_without_waiting_for_a_checkpoint(start_broker, file):
    broker = start_broker(log_file_size="64KB", checkpoint_interval="1h", config=file)
    reload(broker, file, "retention-size = 256KB\n")
    client = broker.client()
    client.send("orders", b"first").ok()
    oldest = broker.files("log-*")[0]

    for _ in range(64):
        client.send("orders", os.urandom(32 << 10)).ok()

    wait_for(lambda: oldest not in broker.files("log-*"), "the oldest file to go")


def test_limits_and_the_log_level_change_and_change_back(start_broker, file):
    broker = start_broker(config=file)
    reload(broker, file, "body-size-max = 1KB\r\n")
    assert takes(broker, 1024)
    assert not takes(broker, 1025)

    reload(broker, file, "memory = 100MB\nlog-level = warn\n", until="only with a restart")
    wait_for(lambda: takes(broker, 1025), "the default to return")
    broker.stop()

    assert "the setting memory changes only with a restart" in broker.log
    assert "stopped cleanly" not in broker.log


def test_a_file_with_one_bad_line_changes_nothing(start_broker, file):
    broker = start_broker(config=file)

    reload(broker, file, "body-size-max = 1KB\nretention = soon\n", until="keeping the old")

    assert "retention" in broker.log.splitlines()[-1]
    assert takes(broker, 2000)


def test_a_reload_of_the_same_settings_reports_no_change(start_broker, file):
    broker = start_broker(config=file, advertise="localhost", http_hosts="a.example")

    reload(broker, file, "http-hosts = overridden-by-the-flag.example\n")

    assert "reloaded the settings: 0 changed" in broker.log
    assert "the setting " not in broker.log


def test_variables_come_between_the_file_and_the_flags(new_broker, file):
    file.write_text("body-size-max = 1KB\nmemory = 100MB\n")
    broker = new_broker(config=file, memory="300MB")
    broker.launcher = ["env", "DUEMQ_BODY_SIZE_MAX=2KB", "DUEMQ_MEMORY=200MB"]

    with closing(Api(broker.start())) as api:
        assert api.metrics()["memory_budget_bytes"] == 300 << 20
    assert takes(broker, 2048)
    assert not takes(broker, 2049)


def test_a_bad_variable_is_named_and_those_of_other_programs_are_left_alone(new_broker):
    broker = new_broker()
    broker.launcher = ["env", "DUEMQ_RETENTION=soon"]
    assert "DUEMQ_RETENTION" in broker.refusal()

    others = ["DUEMQ_PORT=tcp://10.0.0.1:9876", "DUEMQ_TLS_CERT_FILE=/missing", "DUEMQ_MEMORY="]
    broker.launcher = ["env", *others, "DUEMQ_SECRET_KEY=x", "DUEMQ_RETENSION=1h"]
    warnings = [line for line in broker.start().log.splitlines() if "ignoring" in line]
    assert len(warnings) == 1
    assert "DUEMQ_RETENSION; is it meant for the setting retention?" in warnings[0]

    broker.stop()
    broker.launcher = ["env", "DUEMQ_SERVER_TLS_CERT_FILE=/missing"]
    assert "/missing" in broker.refusal()


def test_a_password_is_rotated_with_no_refusal_in_between(new_broker, tmp_path):
    path, account = tmp_path / "users.yml", "accounts: [{accessKey: ann, secretKey: %s}]"
    path.write_text(account % "old")
    broker = new_broker(users_file=path).start()

    def accepted():
        for password in ("old", "new", "wrong"):
            with closing(Api(broker, "ann", password)) as api:
                if api.get("/v1/status").status == 200:
                    yield password

    reload(broker, path, account % "[old, new]", until="reloaded the users")
    assert list(accepted()) == ["old", "new"]
    reload(broker, path, account % "[old, new, wrong]", until="lists over 2 passwords")
    reload(broker, path, account % "new", until="reloaded the users")
    assert list(accepted()) == ["new"]


def test_it_tells_systemd_when_it_takes_requests(new_broker):
    name = f"duemq-test-{os.getpid()}"
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind("\0" + name)
        manager.settimeout(PATIENCE_S)
        broker = new_broker()
        broker.launcher = ["env", f"NOTIFY_SOCKET=@{name}"]
        broker.launch()

        assert manager.recv(100) == b"READY=1"
        assert takes(broker, 1)
