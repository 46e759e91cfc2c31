/* json_header_test.c: the decoder beside Jansson, on generated headers and on mutations of them. */
#include "proto/remoting/json_header.h"

#include <inttypes.h>
#include <jansson.h>

#include "base/memory.h"
#include "base/random.h"
#include "tests/support/expect.h"

enum {
    SEEDS = 3000,
    MUTANTS_PER_SEED = 20,
    DEPTH_MAX = 3
};

/* ---- Generating ---- */

struct generator {
    struct random random;
    struct buffer text;
};

static uint64_t below(struct generator *generator, uint64_t limit)
{
    return random_below(&generator->random, limit);
}

#define ONE_OF(generator, choices) ((choices)[below(generator, COUNT_OF(choices))])

static void write_token(struct generator *generator, const char *token)
{
    static const char *const spaces[] = {"", "", "", "", " ", "\t", "\r\n  "};
    buffer_printf(&generator->text, "%s%s", token, ONE_OF(generator, spaces));
}

/* The pieces vary in length, so escapes and the end fall at every place in a word of eight bytes.
 * `number` keeps the names of one object apart. */
static void write_string(struct generator *generator, uint64_t number)
{
    static const char *const pieces[] = {
        "a",       "KEYS",    "1234567", "null",    "{:,]",   " ",       "!#[",
        "\\\"",    "\\\\",    "\\/",     "\\b\\f",  "\\n\\r", "\\t",     "\\u0001",
        "\\u0002", "\\u0003", "\\u00e9", "\\u4E2D", "é",      "中\x7f€", "\\ud83d\\ude00"};
    buffer_append(&generator->text, BYTES("\""));
    for (uint64_t left = below(generator, 8); left > 0; left--)
        buffer_append(&generator->text, bytes_of_text(ONE_OF(generator, pieces)));
    if (number)
        buffer_printf(&generator->text, "#%" PRIu64, number);
    write_token(generator, "\"");
}

static void write_scalar(struct generator *generator)
{
    static const char *const scalars[] = {"0",    "-17",   "1.5",  "-2e+9",      "3E-2",
                                          "true", "false", "null", "\"\\u0000\""};
    if (below(generator, 4))
        write_string(generator, 0);
    else
        write_token(generator, ONE_OF(generator, scalars));
}

static void write_integer(struct generator *generator)
{
    static const char *const integers[] = {"0", "310", "-1", "2147483647", "-2147483648", "\"11\""};
    write_token(generator, ONE_OF(generator, integers));
}

/* NOLINTNEXTLINE(misc-no-recursion): `depth` bounds it. */
static void write_nest(struct generator *generator, bool is_object, uint64_t count, size_t depth)
{
    write_token(generator, is_object ? "{" : "[");
    for (uint64_t number = 1; number <= count; number++) {
        if (is_object) {
            write_string(generator, number);
            write_token(generator, ":");
        }
        if (depth && below(generator, 2)) {
            bool holds_object = below(generator, 2);
            write_nest(generator, holds_object, below(generator, 4), depth - 1);
        } else {
            write_scalar(generator);
        }
        write_token(generator, number < count ? "," : "");
    }
    write_token(generator, is_object ? "}" : "]");
}

static void write_fields(struct generator *generator)
{
    write_nest(generator, true, below(generator, below(generator, 50) ? 6 : FRAME_FIELDS_MAX), 0);
}

static void write_unknown(struct generator *generator)
{
    write_nest(generator, below(generator, 2), 2, DEPTH_MAX);
}

static void write_header(struct generator *generator)
{
    static const struct {
        const char *name;
        void (*write)(struct generator *generator);
    } members[] = {
        {"\"code\"", write_integer},
        {"\"extFields\"", write_fields},
        {"\"fl\\u0061g\"", write_integer},
        {"\"language\"", write_scalar},
        {"\"opaque\"", write_integer},
        {"\"remark\"", write_scalar},
        {"\"version\"", write_integer},
        {"\"codes\"", write_unknown},
        {"\"\"", write_scalar},
    };
    uint64_t first = below(generator, COUNT_OF(members));
    uint64_t count = below(generator, COUNT_OF(members) + 1);
    write_token(generator, "");
    write_token(generator, "{");
    for (uint64_t i = 0; i < count; i++) {
        size_t member = (first + i) % COUNT_OF(members);
        write_token(generator, members[member].name);
        write_token(generator, ":");
        members[member].write(generator);
        write_token(generator, i + 1 < count ? "," : "");
    }
    write_token(generator, "}");
}

/* Inserts, replaces or removes one byte. */
static void write_mutant(struct generator *generator, struct bytes header, struct buffer *mutant)
{
    static const char likely[] = "\"\\{}[]:, -.019eEu";
    size_t at = below(generator, header.size);
    uint8_t byte = below(generator, 4) ? (uint8_t)ONE_OF(generator, likely)
                                       : (uint8_t)below(generator, UINT8_MAX + 1);
    uint64_t kind = below(generator, 3);
    mutant->size = 0;
    buffer_append(mutant, bytes_head(header, at));
    buffer_append(mutant, bytes_of(&byte, kind < 2));
    buffer_append(mutant, bytes_after(header, at + (kind > 0)));
}

/* ---- Comparing ---- */

static const char *const integer_names[] = {"code", "flag", "opaque", "version"};

static struct bytes bytes_of_json(const json_t *string)
{
    return bytes_of(json_string_value(string), json_string_length(string));
}

/* An absent member is 0. */
static bool read_i32(const json_t *value, int64_t *integer)
{
    *integer = json_integer_value(value);
    return (!value || json_is_integer(value) ||
            (json_is_string(value) && bytes_to_i64(bytes_of_json(value), integer))) &&
           *integer == (int32_t)*integer;
}

static bool is_nest(const json_t *value)
{
    return json_is_object(value) || json_is_array(value);
}

static bool has_shape_of_header(json_t *root)
{
    bool fits = json_is_object(root) && !is_nest(json_object_get(root, "language")) &&
                !is_nest(json_object_get(root, "remark"));
    int64_t integer;
    for (size_t i = 0; i < COUNT_OF(integer_names); i++)
        fits &= read_i32(json_object_get(root, integer_names[i]), &integer);
    const char *name;
    json_t *value;
    json_object_foreach (json_object_get(root, "extFields"), name, value)
        fits &= !is_nest(value);
    return fits;
}

/* The decoder gives a number or a truth value as it was written. */
static bool same_text(struct bytes ours, const json_t *theirs)
{
    if (!theirs || json_is_null(theirs))
        return !ours.data;
    if (json_is_string(theirs))
        return ours.data && bytes_equal(ours, bytes_of_json(theirs));
    json_t *parsed = json_loadb((const char *)ours.data, ours.size, JSON_DECODE_ANY, NULL);
    bool same = json_equal(parsed, theirs);
    json_decref(parsed);
    return same;
}

static bool same_content(const struct frame *frame, json_t *root)
{
    const int32_t integers[] = {frame->code, frame->flag, frame->opaque, frame->version};
    bool same = same_text(frame->language, json_object_get(root, "language")) &&
                same_text(frame->remark, json_object_get(root, "remark"));
    int64_t integer;
    for (size_t i = 0; i < COUNT_OF(integer_names); i++)
        same &=
            read_i32(json_object_get(root, integer_names[i]), &integer) && integer == integers[i];

    size_t count = 0;
    const char *name;
    json_t *value;
    json_object_foreach (json_object_get(root, "extFields"), name, value) {
        count += !json_is_null(value);
        same &= same_text(frame_field(frame, bytes_of_text(name)), value);
    }
    return same && count == frame->field_count;
}

/* Returns whether Jansson can read the header. The decoder runs either way, on a copy and a scratch
 * buffer that are new, so that a sanitizer sees any access outside them. */
static bool compare(struct bytes header, uint64_t seed)
{
    uint8_t *copy = memory_allocate(header.size);
    memcpy(copy, header.data, header.size);
    struct frame frame = {0};
    struct buffer scratch = {0};
    bool accepted = json_header_decode(bytes_of(copy, header.size), &frame, &scratch);

    /* Jansson passes over a NUL byte after a number, though that is not JSON. */
    json_t *root = bytes_contain(header, 0)
                       ? NULL
                       : json_loadb((const char *)header.data, header.size,
                                    JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES, NULL);
    bool is_json = root != NULL;
    if (is_json &&
        (accepted != has_shape_of_header(root) || (accepted && !same_content(&frame, root))))
        cr_assert_fail("seed %" PRIu64 ": %.*s", seed, BYTES_ARG(header));
    json_decref(root);
    buffer_deinit(&scratch);
    free(copy);
    return is_json;
}

Test(json_header, whatever_jansson_can_read_is_decoded_as_jansson_reads_it)
{
    size_t generated = 0;
    size_t mutated = 0;
    struct buffer mutant = {0};
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        struct generator generator = {.random = {seed}};
        write_header(&generator);
        generated += compare(buffer_bytes(&generator.text), seed);
        for (size_t i = 0; i < MUTANTS_PER_SEED; i++) {
            write_mutant(&generator, buffer_bytes(&generator.text), &mutant);
            mutated += compare(buffer_bytes(&mutant), seed);
        }
        buffer_deinit(&generator.text);
    }
    buffer_deinit(&mutant);
    cr_assert_eq(generated, SEEDS);
    cr_assert_gt(mutated, SEEDS * MUTANTS_PER_SEED / 10);
}

Test(json_header, the_slips_of_simple_encoders_are_tolerated)
{
    const struct {
        struct bytes header;
        struct bytes value;
    } cases[] = {
        {BYTES("{\"extFields\":{\"i\":\"a\1b\2\"}}"), BYTES("a\1b\2")},
        {BYTES("{\"extFields\":{\"i\":\"\xff\"}}"), BYTES("\xff")},
        {BYTES("{\"extFields\":{\"i\":\"\\ud83d\"}}"), BYTES("?")},
        {BYTES("{\"extFields\":{\"i\":\"a\",},}"), BYTES("a")},
        {BYTES("{\"extFields\":{\"i\":\"a\"}}\0"), BYTES("a")},
    };
    struct buffer scratch = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct frame frame = {0};
        cr_assert(json_header_decode(cases[i].header, &frame, &scratch), "case %zu", i);
        ASSERT_BYTES(frame_field(&frame, BYTES("i")), cases[i].value);
    }
    buffer_deinit(&scratch);
}
