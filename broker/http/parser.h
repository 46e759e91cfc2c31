/* parser.h: finds the parts of one HTTP/1.x request with llhttp, as its bytes arrive.
 *
 * The request stays in the connection's input until it is whole, so the parser keeps offsets and
 * copies nothing but a chunked body. Each call takes the input from the request's first byte on. */
#pragma once

#include <llhttp.h>

#include "base/buffer.h"

enum {
    HEAD_BYTES_MAX = 32 * KIB,
    UPLOAD_BYTES_MAX = 8 * MIB, /* room for the largest message in Base64 */
};

/* The headers that matter to the broker. Of one that is repeated, the first counts. */
enum header {
    HEADER_HOST,
    HEADER_CONTENT_TYPE,
    HEADER_AUTHORIZATION,
    HEADER_EXPECT,
    HEADER_ORIGIN,
    HEADER_FETCH_SITE,
    HEADER_REQUESTED_WITH,
    HEADER_COUNT
};

struct request_head {
    const char *method;
    struct bytes target;                /* the path and the query, still escaped */
    struct bytes headers[HEADER_COUNT]; /* `data` is NULL for one that is absent */
    uint64_t content_length;            /* 0 if the body is chunked */
    bool is_http_1_0;
    bool keep_alive;
};

struct input_span {
    uint32_t start; /* 0 for none */
    uint32_t end;
};

struct parser {
    llhttp_t llhttp;
    const uint8_t *input; /* during parser_advance */
    size_t parsed_bytes;
    size_t head_bytes; /* 0 until the head is whole */
    bool whole;
    bool skips_body;
    struct input_span target;
    struct input_span name; /* this and the next are of the header that is being read */
    struct input_span value;
    struct input_span headers[HEADER_COUNT];
    struct buffer chunks;
};

enum parsed {
    PARSED_PART, /* more input is needed */
    PARSED_HEAD, /* the head is whole: advance again for the body */
    PARSED_WHOLE,
    PARSED_MALFORMED,
    PARSED_HEAD_TOO_LARGE,
    PARSED_BODY_TOO_LARGE, /* only parser_skip_body may follow */
};

/* Readies a zeroed or used parser for the next request, and frees its memory. */
void parser_reset(struct parser *parser);

enum parsed parser_advance(struct parser *parser, struct bytes input);

/* Why the request is malformed. */
const char *parser_problem(const struct parser *parser);

/* After PARSED_HEAD and PARSED_WHOLE respectively. Both point into `input` or the parser. */
struct request_head parser_head(const struct parser *parser, struct bytes input);
struct bytes parser_body(const struct parser *parser, struct bytes input);

/* Keeps no more of the body, which may then have any size. Returns how much has been parsed, which
 * the caller drops from the input. */
size_t parser_skip_body(struct parser *parser);
