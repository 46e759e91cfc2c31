#include "broker/net/mux.h"

#include <criterion/criterion.h>
#include <errno.h>

#include "base/random.h"

enum {
    STREAMS = 4,
    STREAM_BYTES = 3 * MUX_WINDOW_BYTES,
};

/* One direction of a stream, which carries the bytes of `pattern` from its own start on. */
struct flow {
    struct net *near;
    struct net *far;
    struct net_op send;
    struct net_op receive;
    bool sending;
    bool receiving;
    const uint8_t *bytes;
    size_t sent;
    size_t received;
    int last_result;
};

struct pair {
    struct link ready;
    struct mux near;
    struct mux far;
    struct flow flows[STREAMS];
    uint8_t pattern[STREAM_BYTES + STREAMS];
    struct random random;
};

static void on_sent(struct net_op *op, int result)
{
    struct flow *flow = CONTAINER_OF(op, struct flow, send);
    flow->sending = false;
    flow->sent += (size_t)result;
}

static void on_received(struct net_op *op, int result)
{
    struct flow *flow = CONTAINER_OF(op, struct flow, receive);
    flow->receiving = false;
    flow->last_result = result;
    if (result <= 0)
        return;
    cr_assert_leq(result, NET_RECEIVE_BYTES_MAX);
    cr_assert_eq(memcmp(op->received, flow->bytes + flow->received, (size_t)result), 0);
    flow->received += (size_t)result;
}

static void accept_stream(struct mux *mux, struct net *stream, struct bytes greeting)
{
    CONTAINER_OF(mux, struct pair, far)->flows[greeting.data[0]].far = stream;
}

static void carry(struct mux *from, struct mux *to)
{
    struct error error;
    cr_assert_eq(mux_take(to, buffer_bytes(&from->out), &error), STATUS_OK);
    from->out.size = 0;
}

static struct pair *pair_create(uint64_t seed)
{
    struct pair *pair = calloc(1, sizeof(*pair));
    cr_assert(pair);
    pair->random.state = seed;
    for (size_t i = 0; i < sizeof(pair->pattern); i++)
        pair->pattern[i] = (uint8_t)random_next(&pair->random);
    list_init(&pair->ready);
    mux_init(&pair->near, &pair->ready, NULL);
    mux_init(&pair->far, &pair->ready, accept_stream);
    for (size_t i = 0; i < STREAMS; i++)
        pair->flows[i] = (struct flow){mux_open(&pair->near, bytes_of(&(uint8_t){(uint8_t)i}, 1)),
                                       .send.done = on_sent, .receive.done = on_received,
                                       .bytes = pair->pattern + i};
    carry(&pair->near, &pair->far);
    return pair;
}

static void pair_destroy(struct pair *pair)
{
    for (size_t i = 0; i < STREAMS; i++) {
        pair->flows[i].near->close(pair->flows[i].near, 0);
        pair->flows[i].far->close(pair->flows[i].far, 0);
    }
    mux_deinit(&pair->near);
    mux_deinit(&pair->far);
    free(pair);
}

static void read_on(struct flow *flow)
{
    if (!flow->receiving)
        flow->far->receive(flow->far, 0, &flow->receive);
    flow->receiving = true;
}

/* All streams write pieces of random sizes, and all but the first are read. */
static void run_turns(struct pair *pair, int count)
{
    for (int turn = 0; turn < count; turn++) {
        for (struct flow *flow = pair->flows; flow < pair->flows + STREAMS; flow++) {
            size_t size =
                min_u64(STREAM_BYTES - flow->sent, 1 + random_next(&pair->random) % 99999);
            if (!flow->sending && size) {
                flow->sending = true;
                flow->near->send(flow->near, 0, bytes_of(flow->bytes + flow->sent, size),
                                 &flow->send);
            }
            if (flow != pair->flows && random_next(&pair->random) % 2)
                read_on(flow);
        }
        mux_allow(&pair->near, random_next(&pair->random) % 99999);
        carry(&pair->near, &pair->far);
        carry(&pair->far, &pair->near);
        mux_complete(&pair->ready);
    }
}

Test(mux, a_stream_that_is_not_read_fills_its_window_and_holds_up_no_other)
{
    for (uint64_t seed = 1; seed <= 10; seed++) {
        struct pair *pair = pair_create(seed);
        run_turns(pair, 300);
        cr_assert_eq(pair->flows[0].sent, MUX_WINDOW_BYTES, "seed %lu", seed);
        for (size_t i = 1; i < STREAMS; i++)
            cr_assert_eq(pair->flows[i].received, STREAM_BYTES, "seed %lu", seed);
        pair_destroy(pair);
    }
}

Test(mux, what_was_sent_before_a_close_is_still_read)
{
    struct pair *pair = pair_create(1);
    struct flow *flow = &pair->flows[0];
    run_turns(pair, 300);
    flow->near->shutdown(flow->near, 0);
    carry(&pair->near, &pair->far);

    while (flow->last_result >= 0) {
        read_on(flow);
        mux_complete(&pair->ready);
    }

    cr_assert_eq(flow->received, MUX_WINDOW_BYTES);
    cr_assert_eq(flow->last_result, -ECONNRESET);
    pair_destroy(pair);
}

Test(mux, a_record_that_is_cut_short_or_opens_a_stream_twice_is_refused)
{
    struct pair *pair = pair_create(1);
    struct error error;
    cr_assert_eq(mux_take(&pair->far, BYTES("\1\0\0\0\1\0\0\0\2x"), &error), STATUS_INVALID);
    cr_assert_eq(mux_take(&pair->far, BYTES("\0\0\0\0\1\0\0\0\1\0"), &error), STATUS_INVALID);
    pair_destroy(pair);
}
