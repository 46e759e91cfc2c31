#include "broker/cluster/replica_set.h"

#include <inttypes.h>
#include <jansson.h>
#include <limits.h>

#include "base/array.h"

enum {
    FORMAT_VERSION = 1
};

struct id_text id_show(uint64_t id)
{
    struct id_text shown;
    (void)snprintf(shown.text, sizeof(shown.text), "%016" PRIX64, id);
    return shown;
}

bool id_read(struct bytes text, uint64_t *id)
{
    struct id_text copy = {0};
    if (text.size != sizeof(copy.text) - 1)
        return false;
    memcpy(copy.text, text.data, text.size);
    *id = strtoull(copy.text, NULL, 16);
    return *id && strspn(copy.text, "0123456789ABCDEFabcdef") == text.size;
}

struct address node_public_address(const struct node *node)
{
    return address_or(node->advertise, node->address);
}

static size_t index_of(const struct replica_set *set, uint64_t id)
{
    size_t i = 0;
    while (i < set->count && set->nodes[i].id != id)
        i++;
    return i;
}

const struct node *replica_set_find(const struct replica_set *set, uint64_t id)
{
    size_t i = index_of(set, id);
    return i < set->count ? &set->nodes[i] : NULL;
}

struct master_addresses replica_set_master_addresses(const struct replica_set *set)
{
    const struct node *master = replica_set_find(set, set->master);
    struct master_addresses addresses = {0};
    if (master)
        addresses.main = node_public_address(master);
    if (ip_is_set(addresses.main.ip) && master->http_port)
        addresses.http = (struct address){addresses.main.ip, master->http_port};
    return addresses;
}

bool replica_set_in_sync(const struct replica_set *set, uint64_t id)
{
    const struct node *node = replica_set_find(set, id);
    return node && node->in_sync;
}

size_t replica_set_in_sync_count(const struct replica_set *set)
{
    size_t count = 0;
    for (size_t i = 0; i < set->count; i++)
        count += set->nodes[i].in_sync;
    return count;
}

bool replica_set_says_same(const struct replica_set *a, const struct replica_set *b)
{
    for (size_t i = 0; i < a->count; i++) {
        const struct node *ours = &a->nodes[i];
        const struct node *theirs = replica_set_find(b, ours->id);
        if (!theirs || ours->in_sync != theirs->in_sync ||
            ours->readable_format != theirs->readable_format ||
            ours->http_port != theirs->http_port ||
            !address_equal(ours->address, theirs->address) ||
            !address_equal(ours->advertise, theirs->advertise))
            return false;
    }
    return a->count == b->count && a->opened == b->opened && a->format == b->format &&
           a->committed == b->committed;
}

void replica_set_put(struct replica_set *set, struct node node)
{
    for (size_t i = 0; i < set->count && index_of(set, node.id) == REPLICA_SET_NODES_MAX; i++)
        if (!set->nodes[i].in_sync)
            replica_set_remove(set, set->nodes[i].id);

    size_t i = index_of(set, node.id);
    if (i < REPLICA_SET_NODES_MAX) {
        set->nodes[i] = node;
        set->count += i == set->count;
    }
}

void replica_set_set_in_sync(struct replica_set *set, uint64_t id, bool in_sync)
{
    size_t i = index_of(set, id);
    if (i < set->count)
        set->nodes[i].in_sync = in_sync;
}

void replica_set_remove(struct replica_set *set, uint64_t id)
{
    size_t i = index_of(set, id);
    if (i < set->count)
        array_close(set->nodes, &set->count, i, 1, sizeof(struct node));
}

struct replica_set replica_set_led_by(const struct replica_set *set, struct node master)
{
    struct replica_set next = *set;
    next.epoch++;
    next.version++;
    next.master = master.id;
    master.in_sync = true;
    if (index_of(&next, master.id) == REPLICA_SET_NODES_MAX)
        replica_set_remove(&next, set->master);
    replica_set_put(&next, master);
    return next;
}

/* Ids and addresses need no escapes. */
void replica_set_encode(struct buffer *out, const struct replica_set *set)
{
    if (!set->group)
        return;
    buffer_printf(out,
                  "{\"v\":%d,\"group\":\"%s\",\"epoch\":%u,\"version\":%" PRIu64
                  ",\"elected\":%s,\"opened\":%s,\"format\":%d,\"committed\":%" PRIu64
                  ",\"master\":\"%s\",\"nodes\":[",
                  FORMAT_VERSION, id_show(set->group).text, set->epoch, set->version,
                  set->elected ? "true" : "false", set->opened ? "true" : "false", set->format,
                  set->committed, id_show(set->master).text);
    for (const struct node *node = set->nodes; node < set->nodes + set->count; node++)
        buffer_printf(out,
                      "%s{\"node\":\"%s\",\"address\":\"%s\",\"advertise\":\"%s\",\"inSync\":%s,"
                      "\"reads\":%d,\"httpPort\":%u}",
                      node == set->nodes ? "" : ",", id_show(node->id).text,
                      address_show(node->address).text, address_show(node->advertise).text,
                      node->in_sync ? "true" : "false", node->readable_format, node->http_port);
    buffer_printf(out, "]}");
}

static enum format_level read_level(const json_t *object, const char *name)
{
    return format_level_of((uint64_t)json_integer_value(json_object_get(object, name)));
}

static bool read_node(json_t *object, struct node *node)
{
    const char *id;
    const char *address;
    const char *advertise;
    int in_sync = 0;
    bool valid = json_unpack(object, "{sssssssb}", "node", &id, "address", &address, "advertise",
                             &advertise, "inSync", &in_sync) == 0;
    node->in_sync = in_sync;
    node->readable_format = read_level(object, "reads");
    json_int_t http_port = json_integer_value(json_object_get(object, "httpPort"));
    node->http_port = http_port > 0 && http_port <= UINT16_MAX ? (uint16_t)http_port : 0;
    return valid && id_read(bytes_of_text(id), &node->id) &&
           address_read(bytes_of_text(address), &node->address) &&
           address_read(bytes_of_text(advertise), &node->advertise);
}

static bool read_replica_set(json_t *object, struct replica_set *set)
{
    const char *group;
    const char *master;
    json_int_t epoch;
    json_int_t version;
    int elected;
    int opened;
    json_t *nodes;
    if (json_unpack(object, "{sssIsIsbsbssso}", "group", &group, "epoch", &epoch, "version",
                    &version, "elected", &elected, "opened", &opened, "master", &master, "nodes",
                    &nodes) != 0 ||
        epoch < 1 || epoch >= UINT32_MAX || version < 0 || version == LLONG_MAX ||
        json_array_size(nodes) > REPLICA_SET_NODES_MAX)
        return false;

    *set = (struct replica_set){.epoch = (uint32_t)epoch,
                                .version = (uint64_t)version,
                                .elected = elected,
                                .opened = opened,
                                .format = read_level(object, "format")};
    json_int_t committed = json_integer_value(json_object_get(object, "committed"));
    set->committed = committed > 0 ? (uint64_t)committed : 0;
    for (size_t i = 0; i < json_array_size(nodes); i++) {
        struct node node;
        if (!read_node(json_array_get(nodes, i), &node))
            return false;
        replica_set_put(set, node);
    }
    return id_read(bytes_of_text(group), &set->group) &&
           id_read(bytes_of_text(master), &set->master) && replica_set_in_sync(set, set->master);
}

enum status replica_set_decode(struct bytes text, struct replica_set *set, struct error *error)
{
    *set = (struct replica_set){0};
    if (text.size == 0)
        return STATUS_OK;

    json_t *object = json_loadb((const char *)text.data, text.size, 0, NULL);
    json_int_t format = json_integer_value(json_object_get(object, "v"));
    bool valid = format == FORMAT_VERSION && read_replica_set(object, set);
    json_decref(object);
    if (valid)
        return STATUS_OK;

    *set = (struct replica_set){0};
    if (format > FORMAT_VERSION)
        return error_set(error, STATUS_UNSUPPORTED,
                         "the group's record has format %lld, and this DueMQ reads up to %d",
                         format, FORMAT_VERSION);
    return error_set(error, STATUS_DAMAGED, "the group's record makes no sense: %s",
                     bytes_show(text).text);
}
