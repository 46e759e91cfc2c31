#include "tests/fuzz/broker/script.h"

#include "proto/model/limits.h"
#include "proto/remoting/codes.h"
#include "proto/remoting/frame.h"
#include "tests/fuzz/fuzz.h"

enum {
    STEPS_MAX = 48,
    CHECKPOINT_WAITS_MAX = 4
};

struct player {
    struct machine *machine;
    struct stream_end *end; /* NULL until it dials */
    struct buffer output;
    struct buffer input;
    struct buffer scratch;
    struct buffer handle;
    struct nonces nonces;
    size_t successes;
    size_t waits;
};

static void hang_up(struct player *player)
{
    if (player->end)
        stream_close(player->end);
    player->end = NULL;
    player->input.size = 0;
}

static void take_answers(struct player *player)
{
    for (size_t size;; buffer_drop(&player->input, size)) {
        struct bytes input = buffer_bytes(&player->input);
        struct frame frame;
        struct error error;
        if (frame_measure(input, &size, &error) != STATUS_OK)
            fuzz_fail("an answer has a bad size", &error);
        if (size == 0 || size > input.size)
            return;
        if (frame_decode(bytes_head(input, size), &frame, &player->scratch, &error) != STATUS_OK)
            fuzz_fail("an answer is malformed", &error);
        log_event(&player->machine->testbed->logger, LOG_DEBUG, "answer %d to %d: %.*s", frame.code,
                  frame.opaque, BYTES_ARG(frame.remark));

        player->successes += (frame.flag & FRAME_FLAG_RESPONSE) && frame.code == RESPONSE_OK;
        token_read(&player->nonces.answerer, frame_field(&frame, BYTES("nonce")));
        struct bytes handle = frame_field(&frame, BYTES("recallHandle"));
        player->handle.size = handle.size ? 0 : player->handle.size;
        buffer_append(&player->handle, handle);
    }
}

/* Sends the output, and takes whatever comes in the next moment. */
static void exchange(struct player *player)
{
    for (struct bytes rest = buffer_bytes(&player->output);
         player->end && rest.size && stream_writable(player->end);) {
        int size = stream_write(player->end, rest);
        rest = bytes_after(rest, size < 0 ? rest.size : (size_t)size);
    }
    player->output.size = 0;
    testbed_run(player->machine->testbed, 3);

    while (player->end && stream_readable(player->end)) {
        uint8_t *room = buffer_reserve(&player->input, 4 * KIB);
        int size = stream_read(player->end, room, 4 * KIB);
        if (size <= 0)
            hang_up(player);
        else
            player->input.size += (size_t)size;
        take_answers(player);
    }
}

static struct frame_writer begin(struct player *player, int32_t code)
{
    return frame_begin(&player->output, (struct frame_head){FRAME_JSON, code, code, 0, {0}});
}

static void send_token(struct player *player, int32_t code, struct bytes name, struct token token)
{
    struct frame_writer writer = begin(player, code);
    frame_add(&writer, name, token_bytes(&token));
    frame_end(&writer);
    exchange(player);
}

static void dial(struct player *player)
{
    struct machine *machine = player->machine;
    struct stream_end *end =
        stream_open(&machine->testbed->agenda, machine->testbed->lan.quality, 1);
    end->address = (struct address){ip_of_ipv4(0x0a000063), 50000};
    player->end = end;
    if (!sim_net_admit(&machine->net, end->peer)) {
        stream_close(end->peer);
        hang_up(player);
        return;
    }
    size_t successes = player->successes;
    const struct secret *secret = &machine->settings.secret;
    player->nonces.caller = secret_nonce(secret, 1);
    send_token(player, REQUEST_DUE_CHALLENGE, BYTES("nonce"), player->nonces.caller);
    send_token(player, REQUEST_DUE_PROVE, BYTES("proof"),
               secret_proof(secret, PROVER_CALLER, &player->nonces));
    player->successes = successes;
}

static struct bytes expand(struct player *player, struct bytes value)
{
    if (bytes_equal(value, BYTES("$")))
        return buffer_bytes(&player->handle);
    player->scratch.size = 0;
    for (size_t i = 0; i < value.size; i++) {
        uint8_t byte = value.data[i];
        *buffer_extend(&player->scratch, 1) = byte == '^' ? 1 : byte == '`' ? 2 : byte;
    }
    return buffer_bytes(&player->scratch);
}

static void request(struct player *player, int32_t code, struct bytes rest)
{
    if (!player->end)
        dial(player);
    struct frame_writer writer = begin(player, code);
    while (rest.size && rest.data[0] != '=') {
        struct bytes value = bytes_split(&rest, '|');
        struct bytes name = bytes_split(&value, '=');
        frame_add(&writer, name, expand(player, value));
    }
    frame_begin_body(&writer);
    buffer_append(&player->output, bytes_after(rest, rest.size > 0));
    frame_end(&writer);
    exchange(player);
}

static void play_step(struct player *player, struct bytes step)
{
    struct machine *machine = player->machine;
    struct bytes word = bytes_split(&step, '|');
    int64_t number = 0;
    bool is_number = bytes_to_i64(word, &number);
    if (bytes_equal(word, BYTES("!"))) {
        machine_crash(machine);
        hang_up(player);
        machine_start(machine);
    } else if (bytes_equal(word, BYTES("~")) && player->waits++ < CHECKPOINT_WAITS_MAX) {
        testbed_run(machine->testbed, machine->settings.checkpoint_interval_ms + 200);
    } else if (is_number && word.data[0] == '+') {
        testbed_skip(machine->testbed, min_u64((uint64_t)number, AHEAD_MS_MAX / 1000) * 1000);
        exchange(player);
    } else if (is_number) {
        request(player, (int32_t)number, step);
    }
}

size_t script_play(struct machine *machine, struct bytes script)
{
    struct player player = {.machine = machine};
    for (int steps = 0; script.size && steps < STEPS_MAX; steps++)
        play_step(&player, bytes_split(&script, ';'));
    hang_up(&player);
    buffer_deinit(&player.output);
    buffer_deinit(&player.input);
    buffer_deinit(&player.scratch);
    buffer_deinit(&player.handle);
    return player.successes;
}

#define SEND(properties) "310|b=t|d=2|e=0|f=0|g=1|h=0|i=UNIQ_KEY^u`" properties "|=body;"
#define PULL(offset)                                                                               \
    "11|consumerGroup=g|topic=t|queueId=0|queueOffset=" offset "|maxMsgNums=32|sysFlag=4"          \
    "|commitOffset=0|suspendTimeoutMillis=0|subVersion=0|subscription=*;"

/* clang-format off */
static const char fill[] =
    SEND("TAGS^a") SEND("TIMER_DELAY_SEC^1") SEND("TIMER_DELAY_SEC^600`DUE_KEY^near")
    SEND("TIMER_DELAY_SEC^900`DUE_KEY^gone") SEND("DUE_KEY^cron`DUE_CRON^0 9 * * *`DUE_TIMES^3")
    SEND("TIMER_DELAY_SEC^9000000") SEND("DUE_KEY^every`DUE_EVERY^1h")
    "34|={\"clientID\":\"c\",\"consumerDataSet\":[{\"groupName\":\"g\",\"subscriptionDataSet\":"
        "[{\"topic\":\"t\",\"subString\":\"a\",\"subVersion\":1}]}]};"
    "15|consumerGroup=g|topic=t|queueId=0|commitOffset=1;~;"
    SEND("DUE_CANCEL^gone") SEND("TIMER_DELAY_SEC^700") "~;"
    SEND("TIMER_DELAY_SEC^800`DUE_KEY^near") SEND("TIMER_DELAY_SEC^50`DUE_KEY^gone")
    SEND("TIMER_DELAY_SEC^60") "370|topic=t|recallHandle=$;+3600;" SEND("TAGS^b")
    SEND("DUE_KEY^late`DUE_CRON^@daily") SEND("TIMER_DELAY_SEC^90`DUE_KEY^last")
    "17|topic=v|readQueueNums=1|writeQueueNums=1|perm=6;215|topic=v";
enum { FILL_REQUESTS = 20 };

static const char drain[] =
    "21000;21001|topic=t;21002|group=g;21007;21003|topic=t|bodies=true;21005|topic=t|edges=1,1799000000000;"
    "21004|topic=t|key=cron;21006|topic=t|key=every|delayMs=5;" SEND("DUE_CANCEL^last")
    SEND("TIMER_DELAY_SEC^5") PULL("0") "29|topic=t|queueId=0|timestamp=1798761601000;"
    "+90000;~;" PULL("1") "+9000000;~;" PULL("4");
/* clang-format on */

void script_fill(struct machine *machine)
{
    size_t successes = script_play(machine, bytes_of_text(fill));
    machine_check(machine);
    ASSERT(successes == FILL_REQUESTS);
}

void script_drain(struct machine *machine)
{
    script_play(machine, bytes_of_text(drain));
}
