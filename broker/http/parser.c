#include "broker/http/parser.h"

static const struct bytes header_names[HEADER_COUNT] = {
    [HEADER_HOST] = BYTES_INIT("Host"),
    [HEADER_CONTENT_TYPE] = BYTES_INIT("Content-Type"),
    [HEADER_AUTHORIZATION] = BYTES_INIT("Authorization"),
    [HEADER_EXPECT] = BYTES_INIT("Expect"),
    [HEADER_ORIGIN] = BYTES_INIT("Origin"),
    [HEADER_FETCH_SITE] = BYTES_INIT("Sec-Fetch-Site"),
    [HEADER_REQUESTED_WITH] = BYTES_INIT("X-Requested-With"),
};

static struct parser *parser_of(llhttp_t *llhttp)
{
    return CONTAINER_OF(llhttp, struct parser, llhttp);
}

static struct bytes span_bytes(const uint8_t *input, struct input_span span)
{
    return span.start ? bytes_of(input + span.start, span.end - span.start) : (struct bytes){0};
}

/* llhttp reports a token in pieces if it arrives in pieces. Trailers are ignored. */
static int extend(const struct parser *parser, struct input_span *span, const char *at, size_t size)
{
    if (parser->head_bytes)
        return HPE_OK;
    uint32_t start = (uint32_t)((const uint8_t *)at - parser->input);
    *span = (struct input_span){span->start ? span->start : start, start + (uint32_t)size};
    return HPE_OK;
}

static int on_target(llhttp_t *llhttp, const char *at, size_t size)
{
    return extend(parser_of(llhttp), &parser_of(llhttp)->target, at, size);
}

/* llhttp 8 lets a space pass. */
static int on_name(llhttp_t *llhttp, const char *at, size_t size)
{
    if (memchr(at, ' ', size)) {
        llhttp_set_error_reason(llhttp, "Space in a header's name");
        return HPE_USER;
    }
    return extend(parser_of(llhttp), &parser_of(llhttp)->name, at, size);
}

static int on_value(llhttp_t *llhttp, const char *at, size_t size)
{
    return extend(parser_of(llhttp), &parser_of(llhttp)->value, at, size);
}

static int on_header_end(llhttp_t *llhttp)
{
    struct parser *parser = parser_of(llhttp);
    struct bytes name = span_bytes(parser->input, parser->name);
    struct input_span empty = {parser->name.end, parser->name.end};
    for (size_t i = 0; i < HEADER_COUNT; i++)
        if (!parser->headers[i].start && bytes_equal_any_case(name, header_names[i]))
            parser->headers[i] = parser->value.start ? parser->value : empty;
    parser->name = parser->value = (struct input_span){0};
    return HPE_OK;
}

static int on_body(llhttp_t *llhttp, const char *at, size_t size)
{
    struct parser *parser = parser_of(llhttp);
    if ((llhttp->flags & F_CHUNKED) && !parser->skips_body)
        buffer_append(&parser->chunks, bytes_of(at, size));
    return HPE_OK;
}

static int on_head_end(llhttp_t *llhttp)
{
    (void)llhttp;
    return HPE_PAUSED;
}

static int on_request_end(llhttp_t *llhttp)
{
    parser_of(llhttp)->whole = true;
    return HPE_PAUSED;
}

void parser_reset(struct parser *parser)
{
    static const llhttp_settings_t callbacks = {
        .on_url = on_target,
        .on_header_field = on_name,
        .on_header_value = on_value,
        .on_header_value_complete = on_header_end,
        .on_headers_complete = on_head_end,
        .on_body = on_body,
        .on_message_complete = on_request_end,
    };
    buffer_deinit(&parser->chunks);
    *parser = (struct parser){0};
    llhttp_init(&parser->llhttp, HTTP_REQUEST, &callbacks);
    /* Probes that are made with echo end their lines with LF. */
#if LLHTTP_VERSION_MAJOR >= 9
    llhttp_set_lenient_optional_cr_before_lf(&parser->llhttp, 1);
#else
    llhttp_set_lenient_headers(&parser->llhttp, 1);
#endif
}

/* llhttp 8.1.0 lets a lone CR end a header, so a proxy in front could see other headers than we do
 * (CVE-2023-30589). */
static bool has_lone_cr(struct bytes head)
{
    for (const uint8_t *cr; (cr = memchr(head.data, '\r', head.size));) {
        head = bytes_after(head, (size_t)(cr - head.data) + 1);
        if (!bytes_start_with(head, BYTES("\n")))
            return true;
    }
    return false;
}

static enum parsed end_head(struct parser *parser, struct bytes input)
{
    parser->head_bytes = parser->parsed_bytes;
    if (!has_lone_cr(bytes_head(input, parser->head_bytes)))
        return PARSED_HEAD;
    llhttp_set_error_reason(&parser->llhttp, "Missing expected LF after CR");
    return PARSED_MALFORMED;
}

/* llhttp 9 takes a bare LF after the version for a CR, and wants another. A failure here stays in
 * the parser, so its next call reports it. */
static void pass_bare_request_line(struct parser *parser, struct bytes input)
{
    const size_t ending_bytes = strlen(" HTTP/1.1\n");
    const uint8_t *lf = memchr(input.data, '\n', input.size);
    size_t size = lf ? (size_t)(lf + 1 - input.data) : 0;
    if (size <= parser->parsed_bytes || size < ending_bytes ||
        !bytes_start_with(bytes_after(input, size - ending_bytes), BYTES(" HTTP/1.")))
        return;
    struct bytes line = bytes_after(bytes_head(input, size), parser->parsed_bytes);
    llhttp_execute(&parser->llhttp, (const char *)line.data, line.size);
    llhttp_execute(&parser->llhttp, "\n", 1);
    parser->parsed_bytes = size;
}

static enum parsed execute(struct parser *parser, struct bytes input)
{
    if (!input.size)
        input = BYTES("");
    parser->input = input.data;
    if (LLHTTP_VERSION_MAJOR >= 9 && !parser->head_bytes)
        pass_bare_request_line(parser, input);
    struct bytes rest = bytes_after(input, parser->parsed_bytes);
    llhttp_errno_t code = llhttp_execute(&parser->llhttp, (const char *)rest.data, rest.size);
    if (code != HPE_OK && code != HPE_PAUSED)
        return PARSED_MALFORMED;
    parser->parsed_bytes =
        code == HPE_OK
            ? input.size
            : (size_t)((const uint8_t *)llhttp_get_error_pos(&parser->llhttp) - input.data);
    llhttp_resume(&parser->llhttp);

    if (!parser->head_bytes && code == HPE_PAUSED)
        return end_head(parser, input);
    if (!parser->head_bytes)
        return input.size == HEAD_BYTES_MAX ? PARSED_HEAD_TOO_LARGE : PARSED_PART;
    /* The framing of chunks may take as much again as the largest body. */
    if (!parser->skips_body && (parser->chunks.size > UPLOAD_BYTES_MAX ||
                                parser->parsed_bytes > (size_t)2 * UPLOAD_BYTES_MAX))
        return PARSED_BODY_TOO_LARGE;
    return parser->whole ? PARSED_WHOLE : PARSED_PART;
}

/* curl puts raw UTF-8 in a target, which llhttp 9 refuses. If the next line has any, this copies
 * the input with those bytes masked. Tokens are kept as offsets, so they are read unmasked. */
static void mask_utf8(struct bytes input, size_t at, struct buffer *masked)
{
    while (at < input.size && (input.data[at] == '\r' || input.data[at] == '\n'))
        at++;
    for (; at < input.size && input.data[at] != '\n'; at++) {
        if (input.data[at] < 0x80)
            continue;
        if (!masked->size)
            buffer_append(masked, input);
        masked->data[at] = '~';
    }
}

enum parsed parser_advance(struct parser *parser, struct bytes input)
{
    if (parser->whole)
        return PARSED_WHOLE;
    if (parser->head_bytes)
        return execute(parser, input);

    struct buffer masked = {0};
    input = bytes_head(input, min_u64(input.size, HEAD_BYTES_MAX));
    mask_utf8(input, parser->parsed_bytes, &masked);
    enum parsed parsed = execute(parser, masked.size ? buffer_bytes(&masked) : input);
    buffer_deinit(&masked);
    return parsed;
}

const char *parser_problem(const struct parser *parser)
{
    return llhttp_get_error_reason(&parser->llhttp);
}

struct request_head parser_head(const struct parser *parser, struct bytes input)
{
    const llhttp_t *llhttp = &parser->llhttp;
    struct request_head head = {
        .method = llhttp_method_name(llhttp->method),
        .target = span_bytes(input.data, parser->target),
        .content_length = llhttp->content_length,
        .is_http_1_0 = llhttp->http_major == 1 && llhttp->http_minor == 0,
        .keep_alive = llhttp_should_keep_alive(llhttp),
    };
    for (size_t i = 0; i < HEADER_COUNT; i++)
        if (parser->headers[i].start)
            head.headers[i] = bytes_trim(span_bytes(input.data, parser->headers[i]));
    return head;
}

struct bytes parser_body(const struct parser *parser, struct bytes input)
{
    if (parser->llhttp.flags & F_CHUNKED)
        return buffer_bytes(&parser->chunks);
    return bytes_after(bytes_head(input, parser->parsed_bytes), parser->head_bytes);
}

size_t parser_skip_body(struct parser *parser)
{
    size_t size = parser->parsed_bytes;
    parser->parsed_bytes = 0;
    parser->skips_body = true;
    buffer_deinit(&parser->chunks);
    return size;
}
