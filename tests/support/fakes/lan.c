#include "tests/support/fakes/lan.h"

void lan_init(struct lan *lan, struct agenda *agenda, uint64_t seed)
{
    *lan = (struct lan){
        .agenda = agenda,
        .random = {seed},
        .quality = {.delay_us = 100, .buffer_bytes = 256 * KIB, .split_one_in = 16},
    };
}

size_t lan_join(struct lan *lan, struct sim_net *machine)
{
    ASSERT(lan->count < LAN_MACHINES_MAX);
    lan->machines[lan->count] = machine;
    return lan->count++;
}

struct address lan_address(size_t number)
{
    return (struct address){ip_of_ipv4(0x0a000001 + (uint32_t)number), 9876};
}

void lan_cut(struct lan *lan, size_t from, size_t to, uint64_t duration_us, bool rejects)
{
    struct path *path = &lan->paths[from][to];
    path->cut_until_us = max_u64(path->cut_until_us, agenda_now_us(lan->agenda) + duration_us);
    path->rejects = rejects;
}

void lan_heal(struct lan *lan)
{
    for (size_t from = 0; from < lan->count; from++)
        for (size_t to = 0; to < lan->count; to++)
            lan->paths[from][to].cut_until_us = 0;
}

void lan_set_power(struct lan *lan, size_t number, bool on)
{
    for (size_t from = 0; from < LAN_MACHINES_MAX; from++)
        lan->paths[from][number].dark = !on;
}
