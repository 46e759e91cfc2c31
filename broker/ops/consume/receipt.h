/* receipt.h: a receipt handle as HTTP and gRPC show it: POPPED_MS-SERIAL-OFFSET-ISSUER. */
#pragma once

#include "broker/core/consume/inflight.h"

struct receipt_text {
    char text[72];
};

struct receipt_text receipt_show(struct receipt_handle receipt);

/* STATUS_INVALID unless it is a receipt. Release 0.1.0 gave out receipts without an issuer. */
enum status receipt_parse(struct bytes text, struct receipt_handle *receipt, struct error *error);

/* The `issuer` of that broker group's receipts: a hash of its name, which is never 0. */
uint32_t receipt_issuer(struct bytes broker_name);
