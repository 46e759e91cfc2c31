#include "broker/ops/consume/receipt.h"

#include <inttypes.h>

#include "proto/model/placement.h"

struct receipt_text receipt_show(struct receipt_handle receipt)
{
    struct receipt_text shown;
    (void)snprintf(shown.text, sizeof(shown.text), "%" PRIu64 "-%" PRIu32 "-%" PRIu64 "-%" PRIu32,
                   receipt.popped_ms, receipt.serial, receipt.offset, receipt.issuer);
    return shown;
}

enum status receipt_parse(struct bytes text, struct receipt_handle *receipt, struct error *error)
{
    struct bytes rest = text;
    int64_t popped_ms;
    int64_t serial;
    int64_t offset;
    int64_t issuer = 0;
    if (!bytes_to_i64(bytes_split(&rest, '-'), &popped_ms) ||
        !bytes_to_i64(bytes_split(&rest, '-'), &serial) ||
        !bytes_to_i64(bytes_split(&rest, '-'), &offset) ||
        (rest.size && !bytes_to_i64(rest, &issuer)))
        return error_set(error, STATUS_INVALID, "\"%s\" is not a receipt", bytes_show(text).text);
    *receipt = (struct receipt_handle){.popped_ms = (uint64_t)popped_ms,
                                       .serial = (uint32_t)serial,
                                       .offset = (uint64_t)offset,
                                       .issuer = (uint32_t)issuer};
    return STATUS_OK;
}

uint32_t receipt_issuer(struct bytes broker_name)
{
    return (uint32_t)placement_hash(broker_name) | 1U;
}
