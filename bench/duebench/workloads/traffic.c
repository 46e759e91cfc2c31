/* traffic.c: steady requests about the keyed timers of a backlog, while those move from one broker
 * group to another. Each request is timed from when it should have been sent, and none is retried.
 *
 * It first schedules a fiftieth of the keys again, one by one, and keeps their handles. Then each
 * line of standard input begins a phase of that name, and the end of the input ends the last.
 * Keys are taken in shuffled order, and each is used once, so every request finds its timer. */
#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/pack.h"
#include "base/units.h"
#include "bench/duebench/run.h"
#include "bench/duebench/shuffle.h"
#include "bench/duebench/workloads.h"
#include "proto/remoting/codes.h"

#define NEAR_MS       SECOND_MS
#define FAR_MS        DAY_MS
#define FAR_SPREAD_MS (3 * DAY_MS)

enum {
    HANDLE_ONE_IN = 50,
    PHASES_MAX = 8,
    PHASE_NAME_BYTES_MAX = 24,
    GIVER_OFFSET_BASE = 1 << 26, /* so that a message in both groups counts as twice */
};

enum action {
    ACTION_NONE,
    ACTION_GET_HANDLE,
    ACTION_NEAR, /* replaces a far timer with one that fires */
    ACTION_MOVE_BY_KEY,
    ACTION_CANCEL_BY_KEY,
    ACTION_MOVE_BY_HANDLE,
    ACTION_CANCEL_BY_HANDLE,
};

static const enum action mix[] = {
    ACTION_NEAR, ACTION_MOVE_BY_KEY,    ACTION_CANCEL_BY_KEY,
    ACTION_NEAR, ACTION_MOVE_BY_KEY,    ACTION_CANCEL_BY_KEY,
    ACTION_NEAR, ACTION_MOVE_BY_HANDLE, ACTION_CANCEL_BY_HANDLE,
};

struct phase {
    char name[PHASE_NAME_BYTES_MAX + 1];
    struct samples answer_times;
};

struct request {
    enum action action; /* ACTION_NONE once it is answered */
    bool ends_far_timer;
    uint64_t planned_us;
    struct phase *phase;
    struct stamp stamp;
};

struct traffic {
    struct run *run;
    struct stream *stream;
    struct target giver;
    struct consumer giver_consumer;
    struct connection *connections; /* many, since a request that waits holds up those behind it */
    struct send_template *timer_templates; /* for each queue */
    struct send_template cancel_template;
    struct random random;

    struct request *requests; /* a ring, by slot index */
    uint64_t sent;
    uint64_t unanswered;
    uint64_t progress_us;
    uint64_t keys_used;
    struct buffer handles;  /* each after its u16 size */
    struct unpacker unused; /* of those */
    uint64_t ended;         /* far timers */
    uint64_t refused;
    uint64_t by_handle;
    const struct connection *broken;

    struct watch input;
    struct buffer line;
    bool input_ended;
    struct phase phases[PHASES_MAX];
    size_t phase_count;
};

static void count_refusal(struct traffic *traffic, const struct frame *frame)
{
    traffic->refused++;
    if (__builtin_popcountll(traffic->refused) == 1)
        (void)fprintf(stderr, "refusal %" PRIu64 ", with code %d: %.*s\n", traffic->refused,
                      frame->code, BYTES_ARG(frame->remark));
}

static enum status answered(struct connection *connection, const struct frame *frame,
                            struct error *error)
{
    struct traffic *traffic = connection->owner;
    uint64_t now_us = connection->loop->now_us;
    uint32_t slot_index = send_template_slot_index(frame);
    if (slot_index >= SEND_TEMPLATE_SLOTS_MAX || !traffic->requests[slot_index].action)
        return target_stray(frame, error);
    struct request request = traffic->requests[slot_index];
    traffic->requests[slot_index].action = ACTION_NONE;
    traffic->unanswered--;
    traffic->progress_us = now_us;

    if (request.action == ACTION_GET_HANDLE) {
        struct bytes handle = frame_field(frame, BYTES("recallHandle"));
        if (!handle.size || handle.size > UINT16_MAX)
            return target_refusal(frame, "a send for a handle", error);
        pack_counted(&traffic->handles, handle, 2);
        return STATUS_OK;
    }

    samples_add(&request.phase->answer_times, (int64_t)minus_u64(now_us, request.planned_us));
    if (frame->code != RESPONSE_OK) {
        count_refusal(traffic, frame);
        return STATUS_OK;
    }
    traffic->ended += request.ends_far_timer;
    if (request.action == ACTION_NEAR)
        checker_acknowledge(&traffic->stream->checker, request.stamp, now_us);
    return STATUS_OK;
}

static void broken(struct connection *connection)
{
    struct traffic *traffic = connection->owner;
    traffic->broken = connection;
}

/* Once the backlog's keys are used up, these are new ones. */
static uint64_t take_key(struct traffic *traffic)
{
    uint64_t count = traffic->run->options->count;
    uint64_t position = traffic->keys_used++;
    return position < count ? shuffle_at(position, count) : position;
}

static uint64_t choose_far_delay_ms(struct traffic *traffic)
{
    return FAR_MS + random_below(&traffic->random, FAR_SPREAD_MS);
}

static void write_send(struct traffic *traffic, struct buffer *out, uint32_t slot_index)
{
    struct request *request = &traffic->requests[slot_index];
    struct checker *checker = &traffic->stream->checker;
    uint64_t now_ms = traffic->run->loop.now_us / 1000;
    bool is_near = request->action == ACTION_NEAR;
    const struct send_template *send_template =
        request->action == ACTION_CANCEL_BY_KEY
            ? &traffic->cancel_template
            : &traffic->timer_templates[checker_next_queue(checker)];
    struct send_spec spec = {send_template->kind, take_key(traffic),
                             .due_ms = now_ms + (is_near ? NEAR_MS : choose_far_delay_ms(traffic))};
    request->stamp = send_template_fill(send_template, out, checker, slot_index, now_ms, &spec);
    request->ends_far_timer = spec.key < traffic->run->options->count;
    if (request->action == ACTION_GET_HANDLE)
        checker_disown(checker, request->stamp);
}

static void write_change(struct traffic *traffic, struct buffer *out, uint32_t slot_index)
{
    struct request *request = &traffic->requests[slot_index];
    bool cancels = request->ends_far_timer = request->action == ACTION_CANCEL_BY_HANDLE;
    struct frame_writer writer = target_begin_request(
        &traffic->run->target, out, cancels ? REQUEST_RECALL : REQUEST_DUE_TIMER_MOVE,
        send_template_opaque(slot_index));
    frame_add(&writer, BYTES("topic"), bytes_of_text(traffic->stream->topic));
    if (request->action == ACTION_MOVE_BY_KEY) {
        char key[32];
        (void)snprintf(key, sizeof(key), "order-%010" PRIu64, take_key(traffic));
        frame_add(&writer, BYTES("key"), bytes_of_text(key));
    } else {
        frame_add(&writer, BYTES("recallHandle"), unpack_counted(&traffic->unused, 2));
        traffic->by_handle++;
    }
    if (!cancels)
        frame_add_i64(&writer, BYTES("delayMs"), (int64_t)choose_far_delay_ms(traffic));
    frame_end(&writer);
}

static void send_request(struct traffic *traffic, struct request request)
{
    ASSERT(traffic->run->options->clients > 0);
    struct buffer *out =
        &traffic->connections[traffic->sent % traffic->run->options->clients].output;
    uint32_t slot_index = (uint32_t)(traffic->sent++ % SEND_TEMPLATE_SLOTS_MAX);
    traffic->requests[slot_index] = request;
    if (!traffic->unanswered++)
        traffic->progress_us = traffic->run->loop.now_us;
    if (request.action == ACTION_MOVE_BY_KEY || request.action >= ACTION_MOVE_BY_HANDLE)
        write_change(traffic, out, slot_index);
    else
        write_send(traffic, out, slot_index);
}

/* The mix, as far as handles and keys are left for it. */
static enum action choose_action(const struct traffic *traffic)
{
    enum action action = mix[traffic->sent % COUNT_OF(mix)];
    if (action >= ACTION_MOVE_BY_HANDLE && traffic->unused.rest.size)
        return action;
    if (traffic->keys_used >= traffic->run->options->count)
        return ACTION_NEAR;
    return action == ACTION_MOVE_BY_HANDLE     ? ACTION_MOVE_BY_KEY
           : action == ACTION_CANCEL_BY_HANDLE ? ACTION_CANCEL_BY_KEY
                                               : action;
}

static enum status read_input(struct watch *watch, struct error *error)
{
    struct traffic *traffic = CONTAINER_OF(watch, struct traffic, input);
    struct buffer *line = &traffic->line;
    uint8_t byte;
    ssize_t size = read(watch->socket, &byte, 1);
    if (size < 0)
        return error_system(error, errno, "cannot read standard input");
    traffic->input_ended = size == 0;
    if (traffic->input_ended)
        return STATUS_OK;
    if (traffic->phase_count == PHASES_MAX || line->size > PHASE_NAME_BYTES_MAX)
        return error_set(error, STATUS_INVALID,
                         "standard input may name %d phases, each with up to %d bytes", PHASES_MAX,
                         PHASE_NAME_BYTES_MAX);
    if (byte != '\n') {
        pack_u8(line, byte);
        return STATUS_OK;
    }
    struct phase *phase = &traffic->phases[traffic->phase_count++];
    (void)snprintf(phase->name, sizeof(phase->name), "%.*s", BYTES_ARG(buffer_bytes(line)));
    line->size = 0;
    return STATUS_OK;
}

static enum status turn(struct traffic *traffic, struct error *error)
{
    struct run *run = traffic->run;
    consumer_step(&traffic->giver_consumer);
    TRY(run_turn(run, "answered", traffic->sent - traffic->unanswered, traffic->sent, error));
    if (traffic->broken)
        return connection_check(traffic->broken, error);
    if (traffic->unanswered &&
        run->loop.now_us > traffic->progress_us + run->options->timeout_ms * 1000)
        return error_set(error, STATUS_IO, "no request was answered for %s",
                         units_show_duration(run->options->timeout_ms).text);
    return STATUS_OK;
}

static enum status get_handles(struct traffic *traffic, struct error *error)
{
    const struct options *options = traffic->run->options;
    for (size_t i = 0; i < options->clients; i++)
        while (!traffic->connections[i].up)
            TRY(turn(traffic, error));

    uint64_t wanted = options->count / HANDLE_ONE_IN;
    while (traffic->sent < wanted || traffic->unanswered) {
        while (traffic->sent < wanted && traffic->unanswered < options->in_flight)
            send_request(traffic, (struct request){.action = ACTION_GET_HANDLE});
        TRY(turn(traffic, error));
    }
    traffic->unused.rest = buffer_bytes(&traffic->handles);
    return STATUS_OK;
}

static enum status flow(struct traffic *traffic, struct error *error)
{
    struct loop *loop = &traffic->run->loop;
    while (!traffic->phase_count && !traffic->input_ended)
        TRY(turn(traffic, error));

    uint64_t started_us = loop->now_us;
    for (uint64_t number = 0; !traffic->input_ended;) {
        uint64_t planned_us = started_us + number * 1000000 / traffic->run->options->rate;
        if (planned_us > loop->now_us) {
            loop_wake_at(loop, planned_us);
            TRY(turn(traffic, error));
            continue;
        }
        if (traffic->requests[traffic->sent % SEND_TEMPLATE_SLOTS_MAX].action)
            return error_set(error, STATUS_IO, "a request is unanswered after %d later ones",
                             SEND_TEMPLATE_SLOTS_MAX);
        send_request(traffic,
                     (struct request){choose_action(traffic), .planned_us = planned_us,
                                      .phase = &traffic->phases[traffic->phase_count - 1]});
        number++;
    }
    return STATUS_OK;
}

/* Until all the near timers are in and have had time to come twice, or else for the timeout. */
static enum status wind_down(struct traffic *traffic, struct error *error)
{
    struct run *run = traffic->run;
    while (traffic->unanswered)
        TRY(turn(traffic, error));
    uint64_t settled_us = run->loop.now_us + (NEAR_MS + run->options->settle_ms) * 1000;
    while (run->loop.now_us <
           settled_us +
               (traffic->stream->checker.faults.lost ? run->options->timeout_ms * 1000 : 0))
        TRY(turn(traffic, error));
    return STATUS_OK;
}

static void report_traffic(struct traffic *traffic)
{
    struct report *report = &traffic->run->report;
    for (size_t i = 0; i < traffic->phase_count; i++) {
        struct phase *phase = &traffic->phases[i];
        char key[PHASE_NAME_BYTES_MAX + sizeof("Ms")];
        (void)snprintf(key, sizeof(key),
                       "%s"
                       "Ms",
                       phase->name);
        report_spread(report, key, phase->name, &phase->answer_times);
    }
    report_spread(report, "latenessMs", "near timers' lateness",
                  &traffic->stream->checker.lateness);
    report_count(report, "byHandle", "requests by handle", traffic->by_handle);
    report_count(report, "refused", "refused", traffic->refused);
    report_count(report, "ended", "far timers ended", traffic->ended);
}

static enum status measure(struct traffic *traffic, struct error *error)
{
    TRY(get_handles(traffic, error));
    list_push(&traffic->run->loop.watches, &traffic->input.link);
    enum status status = flow(traffic, error);
    link_remove(&traffic->input.link);
    TRY(status);
    TRY(wind_down(traffic, error));
    report_traffic(traffic);
    return STATUS_OK;
}

static void traffic_open(struct traffic *traffic)
{
    struct run *run = traffic->run;
    const char *topic = traffic->stream->topic;
    struct checker *checker = &traffic->stream->checker;
    checker->unordered = true;
    /* It has no name, so a request that is written for it leaves the choice to its key. */
    traffic->giver = (struct target){&run->loop, run->options, .address = run->options->giver};
    consumer_open(&traffic->giver_consumer, &traffic->giver, topic, checker);
    traffic->giver_consumer.offset_base = GIVER_OFFSET_BASE;

    traffic->timer_templates = memory_zeroed(checker->queues, sizeof(struct send_template));
    for (uint32_t queue = 0; queue < checker->queues; queue++)
        send_template_init(&traffic->timer_templates[queue], &traffic->giver, topic, queue, checker,
                           SEND_KEYED_TIMER);
    send_template_init(&traffic->cancel_template, &traffic->giver, topic, 0, checker, SEND_CANCEL);

    traffic->requests = memory_zeroed(SEND_TEMPLATE_SLOTS_MAX, sizeof(struct request));
    traffic->connections = memory_zeroed(run->options->clients, sizeof(struct connection));
    for (size_t i = 0; i < run->options->clients; i++) {
        traffic->connections[i] =
            (struct connection){.owner = traffic, .on_response = answered, .on_break = broken};
        connection_open(&traffic->connections[i], &run->loop, run->target.address);
    }
}

static void traffic_close(struct traffic *traffic)
{
    for (size_t i = 0; i < traffic->run->options->clients; i++)
        connection_close(&traffic->connections[i]);
    for (size_t i = 0; i < traffic->stream->checker.queues; i++)
        send_template_deinit(&traffic->timer_templates[i]);
    for (size_t i = 0; i < traffic->phase_count; i++)
        samples_deinit(&traffic->phases[i].answer_times);
    send_template_deinit(&traffic->cancel_template);
    consumer_close(&traffic->giver_consumer);
    buffer_deinit(&traffic->handles);
    buffer_deinit(&traffic->line);
    free(traffic->connections);
    free(traffic->requests);
    free(traffic->timer_templates);
}

enum status traffic_measure(struct run *run, struct error *error)
{
    const struct options *options = run->options;
    if (!options->topic || !options->keep || !options->commit)
        return error_set(error, STATUS_INVALID, "traffic needs --topic, --keep and --commit");
    struct traffic traffic = {
        .run = run,
        .random = {run->loop.now_us},
        .input = {.socket = STDIN_FILENO, .on_readable = read_input},
    };
    TRY(run_add_stream(run, "traffic", (struct plan){.topic = options->topic}, &traffic.stream,
                       error));
    traffic_open(&traffic);
    enum status status = measure(&traffic, error);
    traffic_close(&traffic);
    return status;
}
