/* topology.h: what this node knows of the other broker groups in its cluster, and of their topics.
 *
 * A new topic's business keys are divided among the broker groups of the moment, and every group
 * must give it the same owners. So before creating a topic, a master needs every other group's
 * topic list, sent while that group saw the same list of groups. Any topic created since then gets
 * the same key owners. Only a rebalance or a drain changes them: see moves/plan.h. */
#pragma once

#include "base/io/net.h"
#include "broker/config/settings.h"
#include "store/catalog/catalog.h"

enum {
    TOPOLOGY_GROUPS_MAX = 64
};

struct topology_topic {
    struct bytes name;
    struct topic_config config;
    struct bytes key_owners; /* never empty */
    struct topic_controls controls;
    uint32_t generation; /* this and the next are as in struct key_move */
    struct bytes previous_owners;
    bool moving; /* that group has not done its part of the change yet */
    UT_hash_handle hh;
};

struct topology_group {
    char name[SETTINGS_NAME_BYTES_MAX + 1];
    struct address master; /* as routes name it; zero if etcd has not said */
    struct topology_topic *topics;
    bool agrees;       /* it sent `topics` while it knew of the same `names` */
    bool answers;      /* its master is connected */
    uint64_t heard_ms; /* monotonic: when it last was, or else when the group became known */
    bool draining;
    struct buffer in_touch; /* the groups that it may yet give keys to: see plan_may_give_to */
    struct buffer report;   /* its last struct move_report, encoded; empty below format level 2 */
    struct buffer claims;   /* to topics' rates: see timers/rate_claims.h */
    bool claims_known;
    uint64_t settings_mark; /* changes whenever its shared settings may have; 0 if it gives none */
    struct link link;
};

/* Whoever fills it owns all that it points to. */
struct topology {
    struct link groups; /* the others, unless they have been drained */
    /* Of all groups but a draining one, in order, joined by commas; empty for this one alone. */
    struct bytes names;
    struct bytes heir;              /* empty unless this group is draining, or has been drained */
    uint64_t version;               /* rises when a group's list of topics changes */
    struct handle_search *searches; /* see moves/search.h */
    uint64_t last_search_id;
    bool stale;    /* the members in the log and the fields above are not yet in step */
    bool doubtful; /* a group may have been added that `names` lacks */
    uint64_t
        patience_ms; /* monotonic: until then, a request waits for topology_check_sure to succeed */
};

#define TOPOLOGY_EACH(group, topology)                                                             \
    LIST_EACH (group, &(topology)->groups, struct topology_group, link)

/* Copies the strings. */
void topology_topics_put(struct topology_topic **topics, struct topology_topic topic);
void topology_topics_clear(struct topology_topic **topics);

/* The owners with which a group that lacks the topic must make it. It then follows the last change
 * like any other group, and so learns from whom it is still to take keys. */
static inline struct bytes topology_topic_first_owners(const struct topology_topic *topic)
{
    return topic->generation ? topic->previous_owners : topic->key_owners;
}

/* Each gives NULL if there is none. The last looks in every group, for the latest generation. */
const struct topology_group *topology_group(const struct topology *topology, struct bytes name);
const struct topology_topic *topology_group_topic(const struct topology_group *group,
                                                  struct bytes name);
const struct topology_topic *topology_topic(const struct topology *topology, struct bytes name);

/* STATUS_BUSY, naming the cause, unless a topic that it does not list can be made with `names`. */
enum status topology_check_sure(const struct topology *topology, struct error *error);

/* As the name of a broker group. */
bool name_is_valid(struct bytes name);

/* Whether the text is one broker name, or several joined by commas. */
bool names_are_valid(struct bytes names);
bool names_include(struct bytes names, struct bytes name);

/* The one of `names` that the business key belongs to. */
struct bytes names_choose(struct bytes names, struct bytes business_key);
