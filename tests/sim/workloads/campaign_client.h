/* campaign_client.h: sends to the topic "campaign", which has one queue, and reads what fires in
 * it. Each call lets the simulation run until it has its answer. */
#pragma once

#include "tests/sim/engine/world.h"

#define CAMPAIGN_TOPIC "campaign"

struct campaign_firing {
    uint32_t number; /* as it was sent */
    uint64_t due_ms;
    uint64_t store_ms;
    uint64_t expires_ms; /* 0 if it has none */
};

struct campaign_client {
    struct sim *sim;
    struct admin *admin;
    struct peer peer;
    struct call call;
    int32_t code;    /* of the last answer, or ADMIN_NO_ANSWER */
    bool met_fault;  /* so the last request may or may not have taken effect */
    uint64_t due_ms; /* in the handle of the last answer */
    uint64_t offset;
    bool missed_some; /* retention took firings before they were read */
    ARRAY(struct campaign_firing) firings;
};

/* Creates the topic. */
void campaign_client_init(struct campaign_client *client, struct world *world);
void campaign_client_deinit(struct campaign_client *client);

/* These two try once, and return whether that succeeded. Each takes its object of strings and
 * integers, which are a message's properties or a request's fields. */
bool campaign_client_send(struct campaign_client *client, uint32_t number, json_t *properties);
bool campaign_client_ask(struct campaign_client *client, enum request_code code, json_t *fields);

/* Takes the fields of a change to the topic's controls, and asks until it is done. Returns false if
 * some try met a fault, since that one may still arrive later. */
bool campaign_client_control(struct campaign_client *client, json_t *fields);

/* Adds to `firings` all that has fired by now, but for what has since expired in the queue. */
void campaign_client_read(struct campaign_client *client);

/* One of the counts under "timers" in the topic's report. */
uint64_t campaign_client_count(struct campaign_client *client, const char *name);
