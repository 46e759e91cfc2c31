#include "broker/core/moves/moves.h"

#include "broker/core/moves/drain.h"
#include "broker/core/moves/plan.h"
#include "broker/core/moves/read_ahead.h"

void moves_apply(struct core *core, const struct record *record)
{
    struct moves *moves = &core->moves;
    if (moves->gather)
        gather_apply(moves->gather, record);
    if (record->type == RECORD_MEMBERS || record->type == RECORD_KEY_OWNERS)
        core->topics_changed = store_end(&core->store);
    if (record->type == RECORD_OUTBOX) {
        moves->outbox_end = store_end(&core->store);
        moves->outbox_ms = clock_monotonic_ms(core->clock);
    }
}

void moves_stop(struct core *core)
{
    struct moves *moves = &core->moves;
    gather_destroy(moves->gather);
    read_ahead_destroy(moves->read_ahead);
    *moves = (struct moves){.outbox_end = moves->outbox_end};
}

static void report_codec(struct codec *codec, struct move_report *report)
{
    codec_counted(codec, &report->members, 4);
    CODEC(codec, report->topics_left, 4);
    CODEC(codec, report->pending, 8);
    CODEC(codec, report->given, 8);
    CODEC(codec, report->taken, 8);
    codec_counted(codec, &report->waits_for, 2);
}

static void find_obstacle(struct core *core, struct error *obstacle)
{
    const struct moves *moves = &core->moves;
    const struct error *known[] = {&moves->send_obstacle, &moves->read_obstacle,
                                   &moves->plan_obstacle};
    bool draining = member_named(core, core_name(core)).state == MEMBER_DRAINING;
    if (draining && !moves->gather && !plan_topics_left(core))
        (void)drain_check_empty(core, obstacle);
    for (size_t i = COUNT_OF(known); i-- > 0 && (draining || plan_topics_left(core));)
        if (known[i]->status != STATUS_OK)
            *obstacle = *known[i];
}

void move_report_encode(struct buffer *out, struct core *core)
{
    const struct timer_counts *totals = &core->store.catalog.client_totals;
    struct error obstacle = {0};
    find_obstacle(core, &obstacle);
    struct error_line line = error_line(&obstacle);
    struct move_report report = {
        .members = core_members(core),
        .topics_left = plan_topics_left(core),
        .pending = timer_counts_pending(totals),
        .given = totals->given,
        .taken = totals->taken,
        .waits_for = bytes_of_text(obstacle.status == STATUS_OK ? "" : line.text),
    };
    struct codec codec = codec_writer(out);
    report_codec(&codec, &report);
}

/* A later release may add fields at the end. */
bool move_report_decode(struct bytes bytes, struct move_report *report)
{
    struct codec codec = codec_reader(bytes);
    *report = (struct move_report){0};
    report_codec(&codec, report);
    bool valid = !codec.in.failed && members_are_valid(report->members);
    if (!valid)
        *report = (struct move_report){0};
    return valid;
}
