#include "bench/duebench/workloads.h"

#define QUIET_TOPICS "rate=200 delay-min=1s delay-max=5s"

const struct workload workloads[] = {
    {
        .name = "schedule",
        .summary = "how fast timers are accepted",
        .defaults = "count=1000000 delay-min=1h delay-max=71h batch=1 baseline=none grpc-port=0",
        .measure = schedule_measure,
    },
    {
        .name = "lateness",
        .summary = "how late a steady flow of timers reaches a consumer",
        .defaults = "rate=5000 duration=15s delay-min=2s delay-max=5s baseline=none poll=1ms "
                    "grpc-port=0",
        .measure = lateness_measure,
    },
    {
        .name = "burst",
        .summary = "how fast timers due in one millisecond are delivered",
        .defaults = "count=500000 lead=40s read-during=no kill=0 neighbour=0 delay-min=1s "
                    "delay-max=2s keyed=0 batch=1 baseline=none poll=1ms",
        .measure = burst_measure,
    },
    {
        .name = "plain",
        .summary = "how fast messages with no delay pass through",
        .defaults = "count=1000000",
        .measure = plain_measure,
    },
    {
        .name = "receive",
        .summary = "how fast waiting messages are received and acknowledged over gRPC",
        .defaults = "count=200000 grpc-port=0 ack-entries=1",
        .measure = receive_measure,
    },
    {
        .name = "backlog",
        .summary = "whether scheduling slows as timers pile up (DueMQ only)",
        .defaults = "count=100000000 changes=100000 size=64 delay-min=2h delay-max=1y "
                    "keyed=10 batch=1 bare=no neighbour=0",
        .measure = backlog_measure,
    },
    {
        .name = "window",
        .summary = "whether more near timers than fit in memory all fire (DueMQ only)",
        .defaults = "count=20000000 lead=200s spread=1m pull=1024 filler=0 kill=0 delay-min=2h "
                    "delay-max=1y batch=1",
        .measure = window_measure,
    },
    {
        .name = "cold",
        .summary = "how late timers are that lie thinly among far ones (DueMQ only)",
        .defaults = "count=1000000 lead=45s spread=1m pull=1024 filler=3 kill=0 delay-min=2h "
                    "delay-max=1y batch=1",
        .measure = window_measure,
    },
    {
        .name = "cancel",
        .summary = "how fast keyed timers are scheduled and cancelled (DueMQ only)",
        .defaults = "count=10000000 spread=20s pull=1024 delay-min=1h delay-max=71h",
        .measure = cancel_measure,
    },
    {
        .name = "keys",
        .summary = "the two rates of cancel, with no wait for any timer (DueMQ only)",
        .defaults = "count=2000000 changes=2000000 delay-min=1h delay-max=71h",
        .measure = keys_measure,
    },
    {
        .name = "traffic",
        .summary = "moves, cancels and near timers while keys move (DueMQ only)",
        .defaults = "topic=none giver=127.0.0.1:9876 count=10000000 rate=2000 clients=64",
        .measure = traffic_measure,
    },
    {
        .name = "topics",
        .summary = "lateness over many topics that all hold timers (DueMQ only)",
        .defaults = "topics=10000 queues=1 count=1000000 rate=5000 duration=15s delay-min=2s "
                    "delay-max=5s",
        .measure = topics_measure,
    },
    {
        .name = "fair-repeats",
        .summary = "other topics beside repeats at 10 ms (DueMQ only)",
        .defaults = "count=20000 lead=3s duration=15s " QUIET_TOPICS,
        .measure = fair_repeats_measure,
    },
    {
        .name = "fair-large",
        .summary = "other topics beside a burst of large timers (DueMQ only)",
        .defaults = "count=500 size=4MB in-flight=64 lead=30s duration=1m " QUIET_TOPICS,
        .measure = fair_large_measure,
    },
    {
        .name = "fair-keyed",
        .summary = "other topics beside a burst of keyed timers (DueMQ only)",
        .defaults = "count=3000000 lead=1m duration=1m batch=1 " QUIET_TOPICS,
        .measure = fair_keyed_measure,
    },
    {
        .name = "fair-sends",
        .summary = "other topics beside a flood of keyed sends (DueMQ only)",
        .defaults = "duration=15s " QUIET_TOPICS,
        .measure = fair_sends_measure,
    },
    {
        .name = "http-put",
        .summary = "keyed timers on the main port, then by HTTP (DueMQ only)",
        .defaults = "count=200000 in-flight=128 clients=128 http-port=0 delay-min=1h delay-max=1h",
        .measure = http_put_measure,
    },
    {
        .name = "http-wait",
        .summary = "health checks beside HTTP receives that wait (DueMQ only)",
        .defaults = "clients=10000 topics=10 queues=1 lead=3s duration=5s http-port=0",
        .measure = http_wait_measure,
    },
    {
        .name = "http-large",
        .summary = "many HTTP clients reading one large timer (DueMQ only)",
        .defaults = "clients=180 size=4MB in-flight=1 duration=5s http-port=0 delay-min=1h "
                    "delay-max=1h",
        .measure = http_large_measure,
    },
    {
        .name = "callback",
        .summary = "how fast a callback posts a burst to duebench (DueMQ only)",
        .defaults = "count=100000 lead=4s duration=20s listen-port=9880",
        .measure = callback_measure,
    },
    {0},
};
