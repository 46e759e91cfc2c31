"""Several broker groups under one etcd."""

from contextlib import closing

from harness import control
from harness.timing import wait_for

TOPIC = "orders"
TOPIC_PATH = f"/v1/topics/{TOPIC}"
READER_PATH = f"{TOPIC_PATH}/groups/readers"
KEYS = [f"order-{number}" for number in range(20)]


class Cluster:
    def __init__(self, new_group, flags, sizes):
        self._new_group, self._flags = new_group, flags
        self.groups = []
        for size in sizes:
            self.add_group(size)
        for master in self.masters():
            with closing(master.client()) as client:
                client.create_topic(TOPIC)

    def add_group(self, size=1, name=None):
        """Returns once every node knows of every group."""
        name = name or f"broker-{'abcd'[len(self.groups)]}"
        group = self._new_group(**self._flags, broker_name=name, min_in_sync=min(size, 2))
        self.groups.append(group.grow(size))
        for node in (node for group in self.groups for node in group.nodes if node.runs):
            node.await_place(lambda place: len(place.get("others", [])) == len(self.groups) - 1)
        wait_for(lambda: group.master().place()["formatLevel"] > 1, "the format level to rise")
        return group

    def masters(self):
        return [group.master() for group in self.groups]

    def keys(self):
        """Of the pending timers, for each group."""
        return [keys_at(master) for master in self.masters()]


def keys_at(master):
    with closing(master.client()) as client:
        return [timer.record.properties["DUE_KEY"] for timer in control.listed(client, TOPIC)]
