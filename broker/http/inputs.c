/* inputs.c: checks a request's query and body against what its route takes. An unknown name is an
 * error, since a mistyped "delay" would otherwise deliver the message at once. */
#include <ctype.h>

#include "base/scan.h"
#include "base/spelling.h"
#include "broker/http/bulk.h"
#include "broker/http/request.h"

enum {
    /* A value takes a hundred times its text in memory. */
    BODY_VALUES_MAX = 4096
};

static const char *const type_names[] = {
    [INPUT_TEXT] = "a string that is not empty",
    [INPUT_ANY_TEXT] = "a string",
    [INPUT_NUMBER] = "a whole number",
    [INPUT_FLAG] = "true or false",
    [INPUT_OBJECT] = "an object",
    [INPUT_ARRAY] = "an array",
};

/* NULL, having set the error, if there is none. */
static const struct input *find_input(const struct input *inputs, const char *what,
                                      struct bytes name, struct error *error)
{
    for (const struct input *input = inputs; input && input->name; input++)
        if (bytes_equal(bytes_of_text(input->name), name))
            return input;
    struct guess guess = {.typed = name};
    for (const struct input *input = inputs; input && input->name; input++)
        guess_consider(&guess, bytes_of_text(input->name));
    error_set(error, STATUS_INVALID, "this route takes no %s \"%s\"", what, bytes_show(name).text);
    if (guess.best.size)
        error_hint(error, "did you mean \"%.*s\"?", BYTES_ARG(guess.best));
    else
        error_hint(error, "see /v1/openapi.yaml");
    return NULL;
}

static enum status refuse_type(const struct input *input, struct error *error)
{
    return error_set(error, STATUS_INVALID, "%s must be %s", input->name, type_names[input->type]);
}

/* Takes the two hex digits that follow a percent sign. */
static bool take_escape(struct bytes *rest, uint8_t *byte)
{
    if (rest->size < 2 || !isxdigit(rest->data[0]) || !isxdigit(rest->data[1]))
        return false;
    *byte = (uint8_t)strtoul((char[]){(char)rest->data[0], (char)rest->data[1], '\0'}, NULL, 16);
    *rest = bytes_after(*rest, 2);
    return true;
}

enum status request_add_parameter(struct exchange *exchange, struct bytes name,
                                  struct bytes escaped, bool in_query, struct error *error)
{
    struct buffer *values = &exchange->values;
    ASSERT(exchange->parameter_count < PARAMETERS_MAX);
    ASSERT(escaped.size <= values->capacity - values->size);
    size_t start = values->size;
    for (struct bytes rest = escaped; rest.size;) {
        uint8_t byte = in_query && rest.data[0] == '+' ? ' ' : rest.data[0];
        rest = bytes_after(rest, 1);
        if (byte == '%' && !take_escape(&rest, &byte)) {
            error_set(error, STATUS_INVALID, "the %.*s \"%s\" has a %% that starts no escape",
                      BYTES_ARG(name), bytes_show(escaped).text);
            return error_hint(error, "write it as %%25");
        }
        values->data[values->size++] = byte;
    }
    exchange->parameters[exchange->parameter_count++] =
        (struct parameter){name, bytes_after(buffer_bytes(values), start)};
    return STATUS_OK;
}

static enum status read_parameter(struct exchange *exchange, struct bytes name,
                                  struct bytes escaped, struct error *error)
{
    const struct input *input = find_input(exchange->route->query, "parameter", name, error);
    if (!input)
        return error->status;
    if (exchange_parameter(exchange, input->name).data)
        return error_set(error, STATUS_INVALID, "%s is given twice", input->name);
    TRY(request_add_parameter(exchange, bytes_of_text(input->name), escaped, true, error));

    struct bytes value = exchange_parameter(exchange, input->name);
    bool fits = value.size > 0;
    if (input->type == INPUT_NUMBER)
        fits = bytes_to_i64(value, &(int64_t){0});
    else if (input->type == INPUT_FLAG)
        fits = bytes_equal(value, BYTES("true")) || bytes_equal(value, BYTES("false"));
    return fits ? STATUS_OK : refuse_type(input, error);
}

enum status request_read_query(struct exchange *exchange, struct bytes query, struct error *error)
{
    while (query.size) {
        struct bytes value = bytes_split(&query, '&');
        if (!value.size)
            continue;
        struct bytes name = bytes_split(&value, '=');
        TRY(read_parameter(exchange, name, value, error));
    }
    return STATUS_OK;
}

/* An upper bound, if the text is JSON. */
static size_t count_values(struct bytes text)
{
    size_t count = 1;
    bool quoted = false;
    for (size_t i = 0; i < text.size; i++) {
        uint8_t byte = text.data[i];
        if (quoted && byte == '\\')
            i++;
        else if (byte == '"')
            quoted = !quoted;
        else if (!quoted)
            count += byte == ',' || byte == '[' || byte == '{';
    }
    return count;
}

static bool has_type(const json_t *value, enum input_type type)
{
    switch (type) {
    case INPUT_TEXT:
        return json_string_length(value) > 0;
    case INPUT_ANY_TEXT:
        return json_is_string(value);
    case INPUT_NUMBER:
        return json_is_integer(value);
    case INPUT_FLAG:
        return json_is_boolean(value);
    case INPUT_ARRAY:
        return json_is_array(value);
    default:
        return json_is_object(value);
    }
}

/* Many serializers write a whole number as 5000.0, and some a 64-bit one in quotes. */
static bool read_whole_number(const json_t *value, int64_t *number)
{
    if (json_is_string(value))
        return bytes_to_i64(bytes_of(json_string_value(value), json_string_length(value)), number);
    double real = json_real_value(value);
    if (!json_is_real(value) || real < -0x1p53 || real > 0x1p53)
        return false;
    *number = (int64_t)real;
    return (double)*number == real;
}

/* Leaves the member in the one form that handlers read. Null means that it is absent. */
static enum status check_member(json_t *body, const struct input *input, const json_t *value,
                                struct error *error)
{
    int64_t number;
    if (json_is_null(value))
        json_object_del(body, input->name);
    else if (input->type == INPUT_NUMBER && read_whole_number(value, &number))
        json_object_set_new(body, input->name, json_integer(number));
    else if (!has_type(value, input->type))
        return refuse_type(input, error);
    return STATUS_OK;
}

/* Many serializers write an empty list as null, which must not come to mean all. */
enum status request_check_members(const struct input *inputs, json_t *object, struct error *error)
{
    const char *name;
    json_t *value;
    void *next;
    const char *null_choice = NULL;
    bool has_choice = false;
    json_object_foreach_safe(object, next, name, value)
    {
        const struct input *input = find_input(inputs, "member", bytes_of_text(name), error);
        if (!input)
            return error->status;
        if (input->chooses && json_is_null(value))
            null_choice = input->name;
        else
            has_choice |= input->chooses;
        TRY(check_member(object, input, value, error));
    }
    if (!null_choice || has_choice)
        return STATUS_OK;
    error_set(error, STATUS_INVALID, "%s is null, so the request chooses nothing", null_choice);
    return error_hint(error, "to take all, leave it out");
}

enum status request_read_body(struct exchange *exchange, struct bytes text, struct error *error)
{
    if (!text.size)
        return STATUS_OK;
    scan_prefix(&text, "\xef\xbb\xbf"); /* a byte order mark, from a file saved on Windows */
    size_t values_max = exchange->route->item ? BULK_VALUES_MAX : BODY_VALUES_MAX;
    if (text.size >= values_max && count_values(text) > values_max)
        return error_set(error, STATUS_INVALID, "a request's body has at most %zu values",
                         values_max);
    json_error_t fault;
    exchange->body = json_loadb((const char *)text.data, text.size,
                                JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, &fault);
    if (!exchange->body)
        return error_set(error, STATUS_INVALID, "the request's body is not JSON: %s, at byte %d",
                         bytes_show(bytes_of_text(fault.text)).text, fault.position);
    if (!json_is_object(exchange->body))
        return error_set(error, STATUS_INVALID, "the request's body must be an object");
    return request_check_members(exchange->route->members, exchange->body, error);
}
