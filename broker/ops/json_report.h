/* json_report.h: what the operations that build JSON reports share. */
#pragma once

#include "broker/ops/op.h"
#include "broker/ops/reports.h"
#include "broker/util/json_bytes.h"

static inline void report_set_count(json_t *object, const char *name, uint64_t count)
{
    json_object_set_new(object, name, json_integer((json_int_t)count));
}

/* Each adds an empty object or array to `parent`, and lends it. An array's item has no name. */
static inline json_t *report_add_object(json_t *parent, const char *name)
{
    json_t *child = json_object();
    if (name)
        json_object_set_new(parent, name, child);
    else
        json_array_append_new(parent, child);
    return child;
}

static inline json_t *report_add_array(json_t *parent, const char *name)
{
    json_t *child = json_array();
    json_object_set_new(parent, name, child);
    return child;
}

enum {
    REPORT_PAGE_ITEMS_MAX = 1000
};

/* Whether the item with that id belongs on the page. Names the next page at the first that won't
 * fit. */
static inline bool report_fits_page(const struct op_call *call, json_t *body, const json_t *items,
                                    uint32_t id)
{
    if (id < REQUEST_OF(call, struct report_request)->from || json_object_get(body, "next"))
        return false;
    if (json_array_size(items) == REPORT_PAGE_ITEMS_MAX)
        report_set_count(body, "next", id);
    return json_array_size(items) < REPORT_PAGE_ITEMS_MAX;
}

/* Takes `report`. */
static inline enum status op_answer_json(const struct op_call *call, json_t *report)
{
    op_answer(call, report);
    json_decref(report);
    return STATUS_OK;
}
