#include "broker/core/moves/members.h"

#include "proto/model/reason.h"
#include "proto/remoting/codes.h"

struct member members_pop(struct bytes *members)
{
    struct member member = {0};
    struct codec codec = codec_reader(*members);
    member_codec(&codec, &member);
    *members = codec.in.rest;
    return member;
}

struct member member_named(const struct core *core, struct bytes name)
{
    MEMBERS_EACH(member, core_members(core))
    if (bytes_equal(member.name, name))
        return member;
    return (struct member){0};
}

struct bytes member_successor(const struct core *core, struct bytes name)
{
    for (size_t i = 0; i < MEMBERS_MAX && !bytes_equal(name, core_name(core)); i++) {
        struct member member = member_named(core, name);
        if (member.state != MEMBER_DRAINED)
            break;
        name = member.heir;
    }
    return name;
}

bool members_agree(struct bytes ours, struct bytes theirs)
{
    while (ours.size && theirs.size) {
        struct member our = members_pop(&ours);
        struct member their = members_pop(&theirs);
        if (our.state != their.state || !bytes_equal(our.name, their.name))
            return false;
    }
    return ours.size == theirs.size;
}

enum status members_redirect(const struct core *core, struct bytes name, const char *what,
                             struct error *error)
{
    name = member_successor(core, name);
    if (bytes_equal(name, core_name(core)))
        return error_set(error, STATUS_BUSY, "the keys of a group that has left have no owner yet");
    error_set(error, STATUS_BUSY, REMARK_WRONG_GROUP ": %s %.*s", what, BYTES_ARG(name));
    (void)snprintf(error->subject, sizeof(error->subject), "%.*s", BYTES_ARG(name));
    return error_because(error, REASON_WRONG_GROUP);
}

static void log_members(struct core *core, struct buffer *members)
{
    core_append(core, &(struct record){.type = RECORD_MEMBERS, .value = buffer_bytes(members)});
}

static void announce(const struct core *core, struct member member)
{
    static const char *const news[] = {[MEMBER_BALANCED] = "is to take its share of every topic",
                                       [MEMBER_DRAINING] = "is being drained",
                                       [MEMBER_DRAINED] = "has left the cluster"};
    if (news[member.state])
        log_event(core->logger, LOG_INFO, "the group %.*s %s", BYTES_ARG(member.name),
                  news[member.state]);
}

/* The sequence numbers in `theirs` are the other group's own business. */
void members_merge(struct core *core, struct bytes theirs)
{
    struct bytes ours = core_members(core);
    size_t room = MEMBERS_MAX;
    MEMBERS_EACH(member, ours)
    room--;

    struct buffer merged = {0};
    struct codec codec = codec_writer(&merged);
    struct member our = members_pop(&ours);
    MEMBERS_EACH(their, theirs)
    {
        for (; our.state && key_before(our.name, their.name); our = members_pop(&ours))
            member_codec(&codec, &our);
        bool known = bytes_equal(our.name, their.name);
        if (known ? their.state <= our.state : room == 0 || !name_is_valid(their.name))
            continue;
        their.sequence = known ? our.sequence : 0;
        member_codec(&codec, &their);
        announce(core, their);
        room -= !known;
        our = known ? members_pop(&ours) : our;
    }
    for (; our.state; our = members_pop(&ours))
        member_codec(&codec, &our);

    if (!bytes_equal(buffer_bytes(&merged), core_members(core))) {
        log_members(core, &merged);
        core->topology.stale = true;
    }
    buffer_deinit(&merged);
}

void members_raise(struct core *core, struct member member)
{
    uint8_t bytes[2 * MEMBER_NAME_BYTES_MAX + 16];
    struct buffer list = BUFFER_OVER(bytes);
    struct codec codec = codec_writer(&list);
    member_codec(&codec, &member);
    members_merge(core, buffer_bytes(&list));
}

void members_set_sequence(struct core *core, struct bytes name, uint64_t sequence)
{
    struct buffer members = {0};
    struct codec codec = codec_writer(&members);
    MEMBERS_EACH(member, core_members(core))
    {
        if (bytes_equal(member.name, name))
            member.sequence = sequence;
        member_codec(&codec, &member);
    }
    log_members(core, &members);
    buffer_deinit(&members);
}
