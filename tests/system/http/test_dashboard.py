"""Every query of the Grafana dashboard finds data in a real Prometheus that scrapes two nodes."""

import json
import subprocess
from contextlib import ExitStack
from urllib.error import URLError
from urllib.parse import urlencode
from urllib.request import urlopen

import pytest

from harness.broker import DIES_WITH_PARENT
from harness.paths import ROOT
from harness.ports import LOOPBACK, Ports
from harness.timing import wait_for

DASHBOARD = json.loads((ROOT / "broker/package/grafana.json").read_text())


@pytest.fixture
def start_prometheus(tmp_path):
    """Returns a function that gives the series of a query."""
    with ExitStack() as stack:
        ports = Ports()
        stack.callback(ports.release)
        address = f"{LOOPBACK}:{ports.first}"

        def query(text):
            with urlopen(f"http://{address}/api/v1/query?{urlencode({'query': text})}") as answer:
                return json.load(answer)["data"]["result"]

        def is_scraping():
            try:
                return query("duemq_info")
            except URLError:
                return False

        def start(nodes):
            targets = [f"{node.host}:{node.port + 1}" for node in nodes]
            job = {"job_name": "duemq", "static_configs": [{"targets": targets}]}
            config = {"global": {"scrape_interval": "1s"}, "scrape_configs": [job]}
            (tmp_path / "prometheus.yml").write_text(json.dumps(config))
            command = ["prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=series"]
            process = subprocess.Popen(
                [*DIES_WITH_PARENT, *command, f"--web.listen-address={address}"], cwd=tmp_path
            )
            stack.enter_context(process)
            stack.callback(process.kill)
            wait_for(is_scraping, "the first scrape")
            return query

        yield start


def test_every_query_finds_data(new_group, visit, start_prometheus, tmp_path):
    callbacks = tmp_path / "callbacks.conf"
    group = new_group(callbacks_file=callbacks)
    master = group.add()
    (tmp_path / "secret").write_text("a secret of enough length\n")
    hook = f"topic = idle\nurl = http://{LOOPBACK}:{master.port + 1}/\n"
    callbacks.write_text(f"[hook]\n{hook}secret-file = {tmp_path / 'secret'}\n")
    master.start()
    group.add(slave_of=master.address).start()
    api = visit(group.settle())
    api.post("/v1/topics/orders/messages", body="x", delay="1h").ok()
    api.post("/v1/topics/orders/groups/readers/receive").ok()

    query = start_prometheus(group.nodes)

    for panel in DASHBOARD["panels"]:
        for target in panel["targets"]:
            text = target["expr"].replace("$instance", ".*").replace("$__rate_interval", "1m")
            wait_for(lambda text=text: query(text), f"data for {panel['title']}: {text}")
    [pending] = [panel for panel in DASHBOARD["panels"] if panel["title"] == "Pending timers"]
    [series] = query(pending["targets"][0]["expr"].replace("$instance", ".*"))
    assert series["value"][1] == "1", "a slave's copy is not counted again"
