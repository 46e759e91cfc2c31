#include "bench/duebench/options.h"

#include <argp.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/io/clock.h"
#include "base/units.h"
#include "bench/duebench/address.h"
#include "bench/duebench/checker.h"
#include "bench/duebench/workloads.h"
#include "proto/remoting/codes.h"

enum kind {
    KIND_FLAG,
    KIND_NUMBER,
    KIND_DURATION,
    KIND_SIZE,
    KIND_ADDRESS,
    KIND_TEXT, /* NULL unless given */
};

static const char *const argument_names[] = {
    [KIND_NUMBER] = "N",          [KIND_DURATION] = "TIME", [KIND_SIZE] = "SIZE",
    [KIND_ADDRESS] = "HOST:PORT", [KIND_TEXT] = "TEXT",
};

struct setting {
    const char *name;
    enum kind kind;
    size_t at;
    const char *common_default; /* NULL: only for the workloads that give it a default */
    uint64_t min;
    uint64_t max;
    const char *help;
};

#define AT(field)     offsetof(struct options, field)
#define DELAY_MS_MAX  (DAY_MS * 365 * 20)
#define RATE_MAX      10000000
#define QUEUES_MAX    60000 /* each has a long poll, and all share a connection */
#define IN_FLIGHT_MAX GIB   /* bytes */

static const struct setting settings[] = {
    {"namesrv", KIND_ADDRESS, AT(name_server), "127.0.0.1:9876", 0, 0,
     "The name server, if not the one in NAMESRV_ADDR"},
    {"access-key", KIND_TEXT, AT(access_key), "$DUEMQ_ACCESS_KEY", 0, 0, "Sign as this admin"},
    {"secret-key-file", KIND_TEXT, AT(secret_key_file), "$DUEMQ_SECRET_KEY", 0, 0,
     "The file with the password"},
    {"json", KIND_FLAG, AT(json), "no", 0, 0, "Print the figures as JSON"},
    {"quiet", KIND_FLAG, AT(quiet), "no", 0, 0, "Show no progress"},
    {"keep", KIND_FLAG, AT(keep), "no", 0, 0, "Keep the topic even if every check passes"},
    {"binary", KIND_FLAG, AT(binary), "no", 0, 0, "Send binary headers, not JSON"},
    {"ids", KIND_FLAG, AT(ids), "no", 0, 0, "Give each keyed timer a resend id (DueMQ only)"},
    {"follow", KIND_FLAG, AT(follow), "no", 0, 0,
     "Go on with whichever node of the group becomes the master (DueMQ only)"},
    {"no-route", KIND_FLAG, AT(no_route), "no", 0, 0,
     "Send everything to the node of -n, which forwards it (DueMQ only)"},
    {"commit", KIND_FLAG, AT(commit), "no", 0, 0,
     "Commit offsets with each pull, so that retention keeps nothing for the consumer"},
    {"size", KIND_SIZE, AT(body_bytes), "256", CHECKER_BODY_BYTES_MIN, BODY_BYTES_MAX,
     "Bytes in a body"},
    {"queues", KIND_NUMBER, AT(queues), "4", 1, 1024, "Queues in the topic"},
    {"connections", KIND_NUMBER, AT(connections), "4", 1, 256,
     "Connections that send; at most one a queue is used"},
    {"in-flight", KIND_NUMBER, AT(in_flight), "512", 1, 65536, "Unanswered sends, in all"},
    {"pull", KIND_NUMBER, AT(pull_count), "32", 1, 65536, "Messages that a pull asks for"},
    {"settle", KIND_DURATION, AT(settle_ms), "1s", 0, HOUR_MS,
     "How long to watch for duplicates at the end"},
    {"timeout", KIND_DURATION, AT(timeout_ms), "1m", 1, DAY_MS,
     "How long to wait without progress"},

    {"count", KIND_NUMBER, AT(count), NULL, 1, 1000000000, "Timers to send"},
    {"rate", KIND_NUMBER, AT(rate), NULL, 1, RATE_MAX, "Timers to send a second"},
    {"duration", KIND_DURATION, AT(duration_ms), NULL, 1, DAY_MS,
     "How long to send, or to measure"},
    {"delay-min", KIND_DURATION, AT(delay_min_ms), NULL, 0, DELAY_MS_MAX,
     "The shortest delay; in a burst, the neighbour's"},
    {"delay-max", KIND_DURATION, AT(delay_max_ms), NULL, 0, DELAY_MS_MAX, "The longest"},
    {"lead", KIND_DURATION, AT(lead_ms), NULL, 1, DAY_MS,
     "Time for loading before the first timer is due, or for the clients to connect"},
    {"spread", KIND_DURATION, AT(spread_ms), NULL, 1, DAY_MS,
     "From the first due time to the last"},
    {"filler", KIND_NUMBER, AT(filler), NULL, 0, 1000, "Far timers to send with each near one"},
    {"changes", KIND_NUMBER, AT(changes), NULL, 0, 1000000000,
     "Keyed timers to cancel or move afterwards; at most all of them"},
    {"keyed", KIND_NUMBER, AT(keyed), NULL, 0, 1000000000,
     "Give one timer in N a key; 0 for none (DueMQ only)"},
    {"batch", KIND_NUMBER, AT(batch), NULL, 1, BATCH_MESSAGES_MAX,
     "Load N timers with each request (DueMQ only)"},
    {"bare", KIND_FLAG, AT(bare), NULL, 0, 0,
     "Load bodies of 8 bytes, and in a batch no property but the time and the key"},
    {"topic", KIND_TEXT, AT(topic), NULL, 0, 0, "The topic that backlog has loaded"},
    {"giver", KIND_ADDRESS, AT(giver), NULL, 0, 0,
     "The master of the other broker group, which is read too"},
    {"topics", KIND_NUMBER, AT(topics), NULL, 1, QUEUES_MAX, "Topics to spread the timers over"},
    {"read-during", KIND_FLAG, AT(read_during), NULL, 0, 0,
     "Read while the burst fires, not once all can be pulled"},
    {"neighbour", KIND_NUMBER, AT(neighbour_rate), NULL, 0, RATE_MAX,
     "Time N steady timers a second in another topic during the burst"},
    {"clients", KIND_NUMBER, AT(clients), NULL, 1, 60000,
     "Connections; over HTTP, each has one request at a time"},
    {"http-port", KIND_NUMBER, AT(http_port), NULL, 0, UINT16_MAX,
     "The broker's HTTP port; 0 for the one after its main port"},
    {"listen-port", KIND_NUMBER, AT(listen_port), NULL, 1, UINT16_MAX,
     "The port of 127.0.0.1 to which the broker's callback posts"},
    {"grpc-port", KIND_NUMBER, AT(grpc_port), NULL, 0, UINT16_MAX,
     "Send and receive by gRPC, on this port of the broker"},
    {"ack-entries", KIND_NUMBER, AT(ack_entries), NULL, 1, 1024,
     "Messages that one gRPC call acknowledges; the SDKs acknowledge one"},
    {"baseline", KIND_TEXT, AT(baseline), NULL, 0, 0,
     "Measure the postgres or redis at -n, instead of a broker"},
    {"poll", KIND_DURATION, AT(poll_ms), NULL, 0, MINUTE_MS,
     "How long a baseline's consumer waits once it has claimed all that is due"},
    {"kill", KIND_NUMBER, AT(kill_pid), NULL, 0, INT32_MAX,
     "Send SIGKILL to process N a third of the way through a burst, or just before the "
     "first due time, and wait for you to restart it, or with --follow for its successor"},
};

enum {
    SETTING_COUNT = COUNT_OF(settings),
    SETTING_NAMESRV = 0,
    FIRST_KEY = 256, /* argp gives keys from here on no short option */
};

/* The command line, before any of it is interpreted. */
struct given {
    const char *workload;
    const char *values[SETTING_COUNT];
};

static struct units_text show_value(enum kind kind, uint64_t value)
{
    if (kind == KIND_DURATION)
        return units_show_duration(value);
    if (kind == KIND_SIZE)
        return units_show_size(value);
    struct units_text shown;
    (void)snprintf(shown.text, sizeof(shown.text), "%" PRIu64, value);
    return shown;
}

static enum status parse_amount(const struct setting *setting, struct bytes text, uint64_t *value,
                                struct error *error)
{
    int64_t number;
    if (setting->kind == KIND_DURATION)
        TRY(units_parse_duration(text, value, error));
    else if (setting->kind == KIND_SIZE)
        TRY(units_parse_size(text, value, error));
    else if (bytes_to_i64(text, &number))
        *value = (uint64_t)number;
    else
        return error_set(error, STATUS_INVALID, "\"%s\" is not a whole number",
                         bytes_show(text).text);

    if (*value < setting->min || *value > setting->max)
        return error_set(error, STATUS_INVALID, "%s is outside %s to %s", bytes_show(text).text,
                         show_value(setting->kind, setting->min).text,
                         show_value(setting->kind, setting->max).text);
    return STATUS_OK;
}

static enum status set(struct options *options, const struct setting *setting, struct bytes text,
                       struct error *error)
{
    void *field = (char *)options + setting->at;
    switch (setting->kind) {
    case KIND_FLAG:
        *(bool *)field = bytes_equal(text, BYTES("yes"));
        return STATUS_OK;
    case KIND_ADDRESS:
        /* Stock clients take a list. One name server knows as much as another. */
        return address_resolve(bytes_split(&text, ';'), field, error);
    default:
        return parse_amount(setting, text, field, error);
    }
}

/* Empty if the workload does not take the setting. */
static struct bytes default_of(const struct workload *workload, const struct setting *setting)
{
    for (struct bytes rest = bytes_of_text(workload->defaults); rest.size;) {
        struct bytes value = bytes_split(&rest, ' ');
        if (bytes_equal(bytes_split(&value, '='), bytes_of_text(setting->name)))
            return value;
    }
    return bytes_of_text(setting->common_default ? setting->common_default : "");
}

static enum status interpret(struct options *options, const struct given *given,
                             struct error *error)
{
    const struct workload *workload = workloads;
    while (workload->name && strcmp(workload->name, given->workload) != 0)
        workload++;
    if (!workload->name)
        return error_set(error, STATUS_INVALID, "there is no workload \"%s\"",
                         bytes_show(bytes_of_text(given->workload)).text);

    *options = (struct options){.workload = workload};
    for (size_t i = 0; i < SETTING_COUNT; i++) {
        const struct setting *setting = &settings[i];
        const char *value = given->values[i];
        struct bytes fallback = default_of(workload, setting);
        if (!fallback.size && value)
            return error_set(error, STATUS_INVALID, "--%s does not apply to %s", setting->name,
                             workload->name);
        if (setting->kind == KIND_TEXT)
            *(const char **)((char *)options + setting->at) = value;
        else if (fallback.size &&
                 set(options, setting, value ? bytes_of_text(value) : fallback, error) != STATUS_OK)
            return error_wrap(error, "bad value for --%s", setting->name);
    }

    options->topics = max_u64(options->topics, 1);
    options->ack_entries = max_u64(options->ack_entries, 1);
    options->connections = min_u64(options->connections, options->topics * options->queues);
    options->read_during |= options->baseline != NULL;
    if (options->baseline && (options->kill_pid || options->follow))
        return error_set(error, STATUS_INVALID, "--kill and --follow do not apply to a baseline");
    if (options->grpc_port && (options->baseline || options->follow))
        return error_set(error, STATUS_INVALID, "--baseline and --follow do not apply to gRPC");
    if ((options->batch > 1 || options->keyed) && (options->baseline || options->grpc_port))
        return error_set(error, STATUS_INVALID,
                         "--batch and --keyed do not apply to a baseline or to gRPC");
    if (options->batch > 1 && options->batch * options->queues > options->in_flight)
        return error_set(error, STATUS_INVALID, "--batch times --queues is over --in-flight");
    if (options->topics * options->queues > QUEUES_MAX)
        return error_set(error, STATUS_INVALID, "--topics times --queues is over %d", QUEUES_MAX);
    if (options->delay_min_ms > options->delay_max_ms)
        return error_set(error, STATUS_INVALID, "--delay-min (%s) is over --delay-max (%s)",
                         units_show_duration(options->delay_min_ms).text,
                         units_show_duration(options->delay_max_ms).text);
    if (options->in_flight * options->body_bytes > IN_FLIGHT_MAX)
        return error_set(error, STATUS_INVALID, "--in-flight times --size is over %s",
                         units_show_size(IN_FLIGHT_MAX).text);
    return login_from_flags(&options->login, options->access_key, options->secret_key_file, NULL,
                            error);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the signature is argp's */
static error_t note_argument(int key, char *argument, struct argp_state *state)
{
    struct given *given = state->input;
    if (key == 'n')
        given->values[SETTING_NAMESRV] = argument;
    else if (key >= FIRST_KEY && key < FIRST_KEY + SETTING_COUNT)
        given->values[key - FIRST_KEY] = argument ? argument : "yes";
    else if (key == ARGP_KEY_ARG && !given->workload)
        given->workload = argument;
    else if (key == ARGP_KEY_NO_ARGS)
        argp_error(state, "name a workload");
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

static void describe_program(struct buffer *out)
{
    buffer_printf(out, "Measures a DueMQ or RocketMQ broker on a fresh topic, and checks that "
                       "nothing is lost, repeated, early, damaged or out of order.\v"
                       "Workloads, with their own options and defaults:\n");
    for (const struct workload *workload = workloads; workload->name; workload++) {
        buffer_printf(out, "  %-14s%s", workload->name, workload->summary);
        struct bytes rest = bytes_of_text(workload->defaults);
        for (size_t i = 0; rest.size; i++) {
            struct bytes pair = bytes_split(&rest, ' ');
            buffer_printf(out, "%s%.*s", i % 4 ? " " : "\n                ", BYTES_ARG(pair));
        }
        buffer_printf(out, "\n");
    }
    buffer_printf(out, "\nExit status: 0 if every check passed, 1 if one failed, 2 if nothing "
                       "could be measured.");
}

enum status options_parse(struct options *options, int argc, char **argv, struct error *error)
{
    char helps[SETTING_COUNT][160];
    struct argp_option rows[SETTING_COUNT + 3] = {
        [SETTING_COUNT] = {.doc = "For every workload:", .group = 1},
        [SETTING_COUNT + 1] = {.doc = "For some workloads:", .group = 2},
    };
    for (int i = 0; i < SETTING_COUNT; i++) {
        const struct setting *setting = &settings[i];
        (void)snprintf(helps[i], sizeof(helps[i]), "%s (%s)", setting->help,
                       setting->common_default ? setting->common_default : "");
        rows[i] = (struct argp_option){
            .name = setting->name,
            .key = i == SETTING_NAMESRV ? 'n' : FIRST_KEY + i,
            .arg = argument_names[setting->kind],
            .doc = setting->common_default && setting->kind != KIND_FLAG ? helps[i] : setting->help,
            .group = setting->common_default ? 1 : 2,
        };
    }
    struct buffer description = {0};
    describe_program(&description);

    struct given given = {0};
    const char *inherited = getenv("NAMESRV_ADDR");
    if (inherited && inherited[0])
        given.values[SETTING_NAMESRV] = inherited;
    struct argp parser = {rows, note_argument, "WORKLOAD", .doc = (char *)description.data};
    int failure = argp_parse(&parser, argc, argv, 0, NULL, &given);
    buffer_deinit(&description);
    if (failure)
        return error_system(error, failure, "cannot read the command line");

    enum status status = interpret(options, &given, error);
    if (status != STATUS_OK && !error->hint[0])
        error_hint(error, "see duebench --help");
    return status;
}
