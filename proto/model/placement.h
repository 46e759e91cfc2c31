/* placement.h: which broker group a business key belongs to, by rendezvous hashing.
 *
 * The arithmetic must never change: brokers and producers of any two releases have to agree.
 * docs/reference/protocol.md spells it out for other clients. */
#pragma once

#include "base/bytes.h"

/* The hash of a business key, or of a broker group's name. */
uint64_t placement_hash(struct bytes text);

/* The rendezvous score of a broker group for a key. The highest score owns the key. Never 0. */
uint64_t placement_claim(uint64_t key_hash, uint64_t name_hash);
