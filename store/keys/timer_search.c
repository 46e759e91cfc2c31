#include "store/keys/timer_search.h"

#include "proto/model/properties.h"
#include "store/keys/key_history.h"

enum {
    /* The work of a step, in entries of the key index. Reading a timer costs more. */
    STEP_WORK = 16 * 1024,
    WORK_PER_WALKED = 2,
    WORK_PER_FOUND = 32,

    CANDIDATES_BYTES_MAX = 8 * MIB,
    ALLOCATION_OVERHEAD_BYTES = 16,
};

struct candidate {
    struct timer_key key;
    struct bytes business_key; /* owned */
};

struct timer_search {
    uint32_t topic;
    struct timer_filter filter; /* its bytes are owned */
    enum search_mode mode;
    struct timer_key from;

    /* With a prefix. */
    bool scanning;
    struct buffer next_name; /* where the scan goes on */
    ARRAY(struct candidate) candidates;
    size_t candidates_bytes;
    size_t visited_count;
    struct timer_key horizon; /* the scan has kept every timer from `from` up to here */

    struct buffer value; /* scratch */
};

/* What one step works with. */
struct step {
    struct timer_search *search;
    struct timers *timers;
    struct key_index *index;
    struct timer_visitor *visitor;
    struct timer_walk walk;
    struct key_visitor scan;
    struct bytes first_name;
    size_t work;
    bool ended;
    enum status status;
    struct error *error;
};

static struct bytes own(struct bytes bytes)
{
    return bytes_of(bytes.size ? bytes_duplicate(bytes) : NULL, bytes.size);
}

static void disown(struct bytes bytes)
{
    free((void *)bytes.data);
}

static void begin_scan(struct timer_search *search)
{
    struct index_key name;
    search->next_name.size = 0;
    buffer_append(&search->next_name,
                  index_key_of(&name, search->topic, INDEX_BUSINESS_KEY, search->filter.prefix));
    search->scanning = true;
    search->horizon = (struct timer_key){search->filter.until_ms, 0};
}

struct timer_search *timer_search_create(uint32_t topic, const struct timer_filter *filter,
                                         struct timer_key from, enum search_mode mode)
{
    ASSERT(filter->prefix.size <= BUSINESS_KEY_BYTES_MAX);
    struct timer_search *search = NEW(struct timer_search);
    *search = (struct timer_search){
        topic,
        {own(filter->prefix), own(filter->tag), filter->from_ms, filter->until_ms},
        mode,
        .from = timer_key_max(from, (struct timer_key){filter->from_ms, 0}),
    };
    if (filter->prefix.size)
        begin_scan(search);
    return search;
}

static size_t candidate_bytes(const struct candidate *candidate)
{
    return sizeof(*candidate) + candidate->business_key.size + ALLOCATION_OVERHEAD_BYTES;
}

static void keep_candidates(struct timer_search *search, size_t count)
{
    while (search->candidates.count > count) {
        struct candidate *last = &search->candidates.items[--search->candidates.count];
        search->candidates_bytes -= candidate_bytes(last);
        disown(last->business_key);
    }
}

void timer_search_destroy(struct timer_search *search)
{
    if (!search)
        return;
    keep_candidates(search, 0);
    free(search->candidates.items);
    buffer_deinit(&search->next_name);
    buffer_deinit(&search->value);
    disown(search->filter.prefix);
    disown(search->filter.tag);
    free(search);
}

bool timer_search_is_done(const struct timer_search *search)
{
    return search->from.due_ms >= search->filter.until_ms;
}

struct timer_key timer_search_position(const struct timer_search *search)
{
    return search->from;
}

bool timer_search_holds_timers(const struct timer_search *search)
{
    return search->visited_count < search->candidates.count;
}

bool timer_search_continues(const struct timer_search *search, const struct timer_filter *filter,
                            struct timer_key from)
{
    return timer_key_equal(search->from, from) && search->filter.until_ms == filter->until_ms &&
           bytes_equal(search->filter.prefix, filter->prefix) &&
           bytes_equal(search->filter.tag, filter->tag);
}

/* ---- Visiting ---- */

/* Of a damaged timer, only the tag's hash is left. */
static bool has_tag(struct bytes value, struct bytes tag)
{
    struct timer timer = timer_decode(value);
    return timer.tag_hash == tag_hash(tag) &&
           (timer.lost ||
            bytes_equal(properties_find(timer.message.properties, BYTES(PROPERTY_TAGS)), tag));
}

static void offer(struct step *step, struct timer_key key, struct bytes value)
{
    struct bytes tag = step->search->filter.tag;
    if (tag.size == 0 || has_tag(value, tag))
        step->ended |= !step->visitor->visit(step->visitor, key, value);
}

static bool goes_on(const struct step *step)
{
    return !step->ended && step->status == STATUS_OK && step->work < STEP_WORK;
}

static enum status offer_stored(struct step *step, struct timer_key key, bool *pending)
{
    struct buffer *value = &step->search->value;
    value->size = 0;
    step->work += WORK_PER_FOUND;
    TRY(timers_find(step->timers, step->search->topic, key, value, step->error));
    *pending = value->size > 0;
    if (*pending)
        offer(step, key, buffer_bytes(value));
    return STATUS_OK;
}

/* A repeat may have fired since it was found, or a timer have been moved. */
static enum status offer_candidate(struct step *step, struct candidate candidate)
{
    struct timer_search *search = step->search;
    bool pending;
    TRY(offer_stored(step, candidate.key, &pending));
    if (pending || candidate.business_key.size == 0)
        return STATUS_OK;

    struct index_key name;
    TRY(step->index->get(
        step->index, index_key_of(&name, search->topic, INDEX_BUSINESS_KEY, candidate.business_key),
        &search->value, step->error));
    struct key_state state = key_state_decode(buffer_bytes(&search->value), candidate.business_key);
    struct timer_key key = state.timer.key;
    if (state.kind != KEY_PENDING || key.due_ms < search->filter.from_ms ||
        key.due_ms >= search->filter.until_ms)
        return STATUS_OK;
    /* The next scan will come to it. */
    if (search->filter.prefix.size && search->mode == SEARCH_IN_ORDER &&
        !timer_key_before(key, search->horizon))
        return STATUS_OK;
    return offer_stored(step, key, &pending);
}

enum status timer_search_again(struct timer_search *search, struct timers *timers,
                               struct key_index *index, struct timer_key key,
                               struct bytes business_key, struct timer_visitor *visitor,
                               struct error *error)
{
    struct step step = {search, timers, index, visitor, .error = error};
    return offer_candidate(&step, (struct candidate){key, business_key});
}

/* ---- Without a prefix ---- */

static bool walk_one(struct timer_walk *walk, struct timer_key key, struct bytes value)
{
    struct step *step = CONTAINER_OF(walk, struct step, walk);
    step->work += WORK_PER_WALKED;
    offer(step, key, value);
    return goes_on(step);
}

static enum status walk_some(struct step *step)
{
    struct timer_search *search = step->search;
    step->walk = (struct timer_walk){search->topic, search->from, search->filter.until_ms,
                                     .visit = walk_one};
    TRY(timers_walk(step->timers, &step->walk, step->error));
    search->from = step->walk.from;
    return STATUS_OK;
}

/* ---- With a prefix ---- */

static int compare_candidates(const void *a, const void *b)
{
    struct timer_key left = ((const struct candidate *)a)->key;
    struct timer_key right = ((const struct candidate *)b)->key;
    return timer_key_before(right, left) - timer_key_before(left, right);
}

static void sort_candidates(struct timer_search *search)
{
    if (search->candidates.count > 1)
        qsort(search->candidates.items, search->candidates.count, sizeof(struct candidate),
              compare_candidates);
}

static void add_candidate(struct timer_search *search, const struct timer_ref *timer)
{
    ARRAY_PUSH(&search->candidates, {timer->key, own(timer->business_key)});
    search->candidates_bytes += candidate_bytes(ARRAY_LAST(&search->candidates));
    if (search->candidates_bytes <= CANDIDATES_BYTES_MAX)
        return;
    size_t kept = search->candidates.count / 4 * 3;
    sort_candidates(search);
    search->horizon = search->candidates.items[kept].key;
    keep_candidates(search, kept);
}

static bool scan_one(struct key_visitor *scan, struct key_entry entry)
{
    struct step *step = CONTAINER_OF(scan, struct step, scan);
    struct timer_search *search = step->search;
    if (!bytes_start_with(entry.key, step->first_name))
        return false;
    if (!goes_on(step)) {
        search->scanning = true;
        search->next_name.size = 0;
        buffer_append(&search->next_name, entry.key);
        return false;
    }

    step->work++;
    struct index_key space;
    struct key_state state = key_state_decode(entry.value, index_key_owner(entry.key, &space));
    struct timer_key key = state.timer.key;
    if (state.kind != KEY_PENDING || timer_key_before(key, search->from) ||
        !timer_key_before(key, search->horizon))
        return true;
    if (search->mode == SEARCH_IN_ORDER)
        add_candidate(search, &state.timer);
    else if (search->mode == SEARCH_COUNT && search->filter.tag.size == 0)
        offer(step, key, (struct bytes){0});
    else
        step->status = offer_stored(step, key, &(bool){false});
    return true;
}

static enum status scan_some(struct step *step)
{
    struct timer_search *search = step->search;
    struct index_key name;
    step->first_name =
        index_key_of(&name, search->topic, INDEX_BUSINESS_KEY, search->filter.prefix);
    step->scan.visit = scan_one;
    search->scanning = false;
    enum status status =
        step->index->scan(step->index, buffer_bytes(&search->next_name), &step->scan, step->error);
    step->first_name = (struct bytes){0};
    if (!search->scanning)
        sort_candidates(search);
    return status == STATUS_OK ? step->status : status;
}

static enum status visit_candidates(struct step *step)
{
    struct timer_search *search = step->search;
    while (timer_search_holds_timers(search) && goes_on(step))
        TRY(offer_candidate(step, search->candidates.items[search->visited_count++]));
    if (timer_search_holds_timers(search)) {
        search->from = search->candidates.items[search->visited_count].key;
        return STATUS_OK;
    }
    keep_candidates(search, 0);
    search->visited_count = 0;
    search->from = search->horizon;
    begin_scan(search);
    return STATUS_OK;
}

enum status timer_search_step(struct timer_search *search, struct timers *timers,
                              struct key_index *index, struct timer_visitor *visitor,
                              struct error *error)
{
    struct step step = {search, timers, index, visitor, .error = error};
    if (timer_search_is_done(search))
        return STATUS_OK;
    if (search->filter.prefix.size == 0)
        return walk_some(&step);
    if (search->scanning)
        TRY(scan_some(&step));
    return search->scanning ? STATUS_OK : visit_candidates(&step);
}
