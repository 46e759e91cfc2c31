/* broker_catalog.h: a look at a broker's catalog. The broker's own headers cannot be included
 * beside the simulator's, which use some of the same names. */
#pragma once

#include "broker/broker.h"
#include "store/catalog/catalog.h"

const struct catalog *broker_catalog(struct broker *broker);
