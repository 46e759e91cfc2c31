/* run_item.h: the layouts that a run's writer and cursor share. */
#pragma once

#include "store/format/run.h"

enum {
    RUN_LINK_BYTES = 32
};

static inline void run_place_codec(struct codec *codec, struct run_place *place)
{
    CODEC(codec, place->block.offset, 8);
    CODEC(codec, place->block.size, 4);
    CODEC(codec, place->key_block.offset, 8);
    CODEC(codec, place->key_block.size, 4);
}

static inline void run_link_codec(struct codec *codec, struct run_link *link)
{
    run_place_codec(codec, &link->place);
    CODEC(codec, link->balance, 8);
}

static ALWAYS_INLINE void run_item_codec(struct codec *codec, struct run_item *item)
{
    CODEC(codec, item->key.topic, 4);
    CODEC(codec, item->key.major, 8);
    CODEC(codec, item->key.minor, 8);
    CODEC(codec, item->kind, 1);
    codec_counted(codec, &item->value, 3);
}

/* Whether it is a list of items whose keys rise. Remembered in the block. */
bool run_block_is_valid(struct block *block);

static inline struct run_link run_item_link(const struct run_item *item)
{
    struct run_link link = {0};
    struct codec codec = codec_reader(item->value);
    run_link_codec(&codec, &link);
    return link;
}

static inline int64_t run_item_balance(const struct run_item *item)
{
    if (item->kind == ITEM_ELSEWHERE)
        return run_item_link(item).balance;
    return item->value.size ? 1 : -1;
}
