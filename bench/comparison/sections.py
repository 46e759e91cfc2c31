"""Every row, in the order of running, and the table in which each is shown."""

from comparison.calls import CALL_ROWS
from comparison.forwarding import FORWARDING_ROWS
from comparison.grpc import GRPC_ROWS
from comparison.moves import MOVE_ROWS
from comparison.replication import GROUP_ROWS
from comparison.rows import ROWS
from comparison.scale import FAIRNESS_ROWS, KEY_ROWS, SCALE_ROWS
from comparison.soak import SOAK_ROWS
from comparison.systems import (
    DUEMQ,
    EPOLL,
    GROUP,
    POSTGRES,
    REDIS,
    ROCKETMQ,
    ROCKETMQ_100MS,
    ROCKETMQ_ROCKSDB,
)
from comparison.tables import Section
from comparison.web import HTTP_ROWS
from comparison.writes import WRITE_ROWS

VARIANTS = ROCKETMQ_ROCKSDB, ROCKETMQ_100MS
OURS = DUEMQ, EPOLL, GROUP

SECTIONS = (
    Section("Comparison with other systems", ROWS, (ROCKETMQ, POSTGRES, REDIS, DUEMQ)),
    Section(
        "RocketMQ with other timers",
        ROWS,
        (*VARIANTS, DUEMQ),
        ratios=[(DUEMQ, variant) for variant in VARIANTS],
        about=VARIANTS,
    ),
    Section("Keys", KEY_ROWS, OURS),
    Section("At scale", SCALE_ROWS, OURS),
    Section("Stalls", SOAK_ROWS, OURS),
    Section("Beside a topic that overloads", FAIRNESS_ROWS, OURS),
    Section("HTTP and callbacks", HTTP_ROWS, OURS),
    Section("gRPC", GRPC_ROWS, (ROCKETMQ, *OURS)),
    Section("Forwarding and moving keys", (*FORWARDING_ROWS, *MOVE_ROWS), OURS),
    Section(
        "On epoll, and on three nodes",
        ROWS,
        OURS,
        ratios=[(EPOLL, DUEMQ), (GROUP, DUEMQ)],
        about=(EPOLL, GROUP),
    ),
    Section("Failover", GROUP_ROWS, OURS),
    Section("Disk over a timer's life", WRITE_ROWS, OURS),
    Section("libduemq under failure", CALL_ROWS, OURS),
)
ALL_ROWS = tuple(dict.fromkeys(row for section in SECTIONS for row in section.rows))
