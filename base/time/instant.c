/* instant.c: a time is read in two steps. The first takes the fields off the text, in one of three
 * layouts, and leaves what says the zone. The second finds that zone's offset.
 *
 *     2027-03-05 17:00:00.25 ZONE             ISO 8601, SQL, Go, Python, Ruby, java.time
 *     20270305T170000 ZONE                    ISO 8601 without separators, iCalendar
 *     Fri, 05 Mar 2027 17:00:00 ZONE          e-mail, HTTP; also with the month first (JavaScript,
 *                                             Gson) and with the year last (date(1), java.util) */
#include "base/time/instant.h"

#include <inttypes.h>

#include "base/io/clock.h"
#include "base/scan.h"
#include "base/time/calendar.h"

#define EXAMPLE "write it like 2027-01-01T09:00:00Z or '2027-01-01 09:00 +01:00'"

enum {
    TEXT_BYTES_MAX = 256,
    YEAR_MIN = 1975,
    NO_WEEKDAY = -1
};

struct fields {
    struct date date;
    int weekday; /* as written, or NO_WEEKDAY */
    bool has_time;
    int hour;
    int minute;
    int second;
    uint64_t fraction_ms; /* up to 1000 */
    struct bytes zone;
};

/* As with an unpacker, a parser takes all its pieces and then checks once. */
struct scanner {
    struct bytes rest;
    bool failed;
};

/* The abbreviations that programs print. One that two zones share has `readings` and no offset. */
static const struct abbreviation {
    const char *name;
    int offset_hours;
    const char *readings;
} abbreviations[] = {
    {"UT", 0, NULL},
    {"WET", 0, NULL},
    {"WEST", 1, NULL},
    {"CET", 1, NULL},
    {"CEST", 2, NULL},
    {"EET", 2, NULL},
    {"EEST", 3, NULL},
    {"MSK", 3, NULL},
    {"HKT", 8, NULL},
    {"SGT", 8, NULL},
    {"JST", 9, NULL},
    {"KST", 9, NULL},
    {"AEST", 10, NULL},
    {"AEDT", 11, NULL},
    {"NZST", 12, NULL},
    {"NZDT", 13, NULL},
    {"EDT", -4, NULL},
    {"EST", -5, NULL},
    {"MDT", -6, NULL},
    {"MST", -7, NULL},
    {"PDT", -7, NULL},

    {"CST", 0, "+08:00 (China) or -06:00 (North America)"},
    {"CDT", 0, "-05:00 (North America) or -04:00 (Cuba)"},
    {"PST", 0, "-08:00 (North America) or +08:00 (the Philippines)"},
    {"IST", 0, "+05:30 (India), +02:00 (Israel) or +01:00 (Ireland)"},
    {"BST", 0, "+01:00 (Britain) or +06:00 (Bangladesh)"},
};

static enum status refuse(struct bytes text, const char *why, const char *hint, struct error *error)
{
    error_set(error, STATUS_INVALID, "\"%s\" %s", bytes_show(text).text, why);
    return error_hint(error, "%s", hint);
}

static bool is_in_calendar(struct date date)
{
    return date.month >= 1 && date.month <= 12 && date.day >= 1 &&
           date.day <= calendar_month_length(date.year, date.month);
}

/* ---- Numbers ---- */

/* Reads `digits` as a year of `year_digits`, then two digits each for month, day, hour, minute and,
 * if any are left, second. False if that gives no date and time. */
static bool spells_date(int64_t digits, int count, int year_digits, struct fields *fields)
{
    int *parts[] = {&fields->date.month, &fields->date.day, &fields->hour, &fields->minute,
                    &fields->second};
    *fields = (struct fields){0};
    for (int i = (count - year_digits) / 2; i-- > 0; digits /= 100)
        *parts[i] = (int)(digits % 100);
    fields->date.year = year_digits == 2 ? 2000 + digits : digits;
    return fields->date.year >= YEAR_MIN && fields->date.year < 2200 &&
           is_in_calendar(fields->date) && fields->hour < 24 && fields->minute < 60 &&
           fields->second < 60;
}

enum status instant_check_ms(int64_t instant_ms, struct error *error)
{
    /* Thirteen digits cover the years 2001 to 2286, and spell no date. */
    if (instant_ms <= 0 || (instant_ms >= 1000000000000 && instant_ms < 10000000000000))
        return STATUS_OK;

    int count = 0;
    for (int64_t left = instant_ms; left; left /= 10)
        count++;
    struct fields as_date;
    if (((count == 8 || count == 12 || count == 14) &&
         spells_date(instant_ms, count, 4, &as_date)) ||
        (count == 12 && spells_date(instant_ms, count, 2, &as_date))) {
        char date[64];
        (void)snprintf(date, sizeof(date), "%04d-%02d-%02dT%02d:%02d:%02d", (int)as_date.date.year,
                       as_date.date.month, as_date.date.day, as_date.hour, as_date.minute,
                       as_date.second);
        error_set(error, STATUS_INVALID,
                  "%" PRId64 " can mean the date %s, or milliseconds since 1970, in the year %d",
                  instant_ms, date, (int)calendar_date(instant_ms / (int64_t)DAY_MS).year);
        return error_hint(error,
                          "give the milliseconds of the time that you mean, which have 13 digits, "
                          "or where text is taken, a date with its zone, like %sZ",
                          date);
    }
    if (instant_ms > INSTANT_SECONDS_MAX)
        return STATUS_OK;
    error_set(error, STATUS_INVALID, "%" PRId64 " looks like seconds", instant_ms);
    return error_hint(error, "give milliseconds since 1970 (multiply by 1000); a delay is not a "
                             "point in time, and has a setting of its own");
}

/* "1804237200000", "1804237200000.0", or .NET's "/Date(1804237200000+0800)/", whose offset does not
 * change the instant. */
static bool read_number(struct bytes text, int64_t *number)
{
    bool is_dotnet = scan_prefix(&text, "/Date(");
    if (!bytes_to_i64(scan_span(&text, SCAN_DIGITS), number) || *number > INT64_MAX / 2)
        return false;
    if (scan_one(&text, "."))
        *number += (int64_t)scan_scale_fraction(scan_span(&text, SCAN_DIGITS), 1);
    if (is_dotnet && scan_one(&text, "+-"))
        scan_span(&text, SCAN_DIGITS);
    return *number > 0 && bytes_equal(text, is_dotnet ? BYTES(")/") : BYTES(""));
}

/* ---- Fields ---- */

static int take_number(struct scanner *in, int digits_min, int digits_max, int most)
{
    int value = 0;
    int digits = 0;
    for (; digits < digits_max && scan_is_at(in->rest, SCAN_DIGITS); digits++) {
        value = 10 * value + in->rest.data[0] - '0';
        in->rest = bytes_after(in->rest, 1);
    }
    in->failed |= digits < digits_min || value > most;
    return value;
}

static void expect(struct scanner *in, const char *any)
{
    in->failed |= !scan_one(&in->rest, any);
}

static size_t digits_ahead(struct bytes rest)
{
    return scan_span(&rest, SCAN_DIGITS).size;
}

/* Spaces and commas. Java and browsers put a narrow no-break space before "AM". */
static void skip_gap(struct scanner *in)
{
    while (scan_one(&in->rest, " ,") || scan_prefix(&in->rest, "\xe2\x80\xaf"))
        continue;
}

static void take_seconds(struct scanner *in, struct fields *fields)
{
    fields->second = take_number(in, 2, 2, 60);
    struct bytes after_mark = in->rest;
    if (scan_one(&after_mark, ".,") && digits_ahead(after_mark)) {
        in->rest = after_mark;
        fields->fraction_ms = scan_scale_fraction(scan_span(&in->rest, SCAN_DIGITS), SECOND_MS);
    }
}

static void take_time_of_day(struct scanner *in, struct fields *fields)
{
    fields->has_time = true;
    fields->hour = take_number(in, 1, 2, 23);
    expect(in, ":");
    fields->minute = take_number(in, 2, 2, 59);
    if (scan_one(&in->rest, ":"))
        take_seconds(in, fields);
}

static void take_year_first(struct scanner *in, struct fields *fields)
{
    fields->date.year = take_number(in, 4, 4, 9999);
    expect(in, "-/.");
    fields->date.month = take_number(in, 1, 2, 99);
    expect(in, "-/.");
    fields->date.day = take_number(in, 1, 2, 99);
    struct bytes time = in->rest;
    if (scan_span(&time, " Tt").size && digits_ahead(time)) {
        in->rest = time;
        take_time_of_day(in, fields);
    }
    fields->zone = in->rest;
}

static void take_compact(struct scanner *in, struct fields *fields)
{
    fields->date.year = take_number(in, 4, 4, 9999);
    fields->date.month = take_number(in, 2, 2, 99);
    fields->date.day = take_number(in, 2, 2, 99);
    expect(in, "Tt");
    fields->has_time = true;
    fields->hour = take_number(in, 2, 2, 23);
    fields->minute = take_number(in, 2, 2, 59);
    if (digits_ahead(in->rest))
        take_seconds(in, fields);
    fields->zone = in->rest;
}

/* Takes the next word, if `number_of` knows it. Returns that number, or else -1. */
static int take_name(struct scanner *in, int (*number_of)(struct bytes name))
{
    struct bytes rest = in->rest;
    int number = number_of(scan_span(&rest, SCAN_LETTERS));
    if (number >= 0) {
        in->rest = rest;
        skip_gap(in);
    }
    return number;
}

static void take_with_month_name(struct scanner *in, struct fields *fields)
{
    fields->weekday = take_name(in, calendar_weekday_named);
    fields->date.month = take_name(in, calendar_month_named);
    fields->date.day = take_number(in, 1, 2, 99);
    skip_gap(in);
    if (fields->date.month < 0) {
        scan_one(&in->rest, "-");
        fields->date.month = take_name(in, calendar_month_named);
        scan_one(&in->rest, "-");
    }
    in->failed |= fields->date.month < 0;

    bool year_is_last = digits_ahead(in->rest) != 4;
    if (!year_is_last)
        fields->date.year = take_number(in, 4, 4, 9999);
    skip_gap(in);
    if (year_is_last || digits_ahead(in->rest))
        take_time_of_day(in, fields);
    skip_gap(in);

    struct bytes after_half = in->rest;
    struct bytes half = scan_span(&after_half, SCAN_LETTERS);
    bool is_afternoon = bytes_equal_any_case(half, BYTES("PM"));
    if (is_afternoon || bytes_equal_any_case(half, BYTES("AM"))) {
        in->rest = bytes_trim(after_half);
        in->failed |= fields->hour < 1 || fields->hour > 12;
        fields->hour = fields->hour % 12 + 12 * is_afternoon;
    }
    fields->zone = in->rest;
    if (year_is_last) {
        fields->zone = digits_ahead(in->rest) ? BYTES("") : scan_word(&in->rest);
        fields->date.year = take_number(in, 4, 4, 9999);
        in->failed |= in->rest.size > 0;
    }
}

/* "03/05/2027" is refused even where only one order gives a date, so that a program that writes
 * this form fails on its first day, and not on the first of the next month. */
static enum status refuse_layout(struct bytes text, struct error *error)
{
    struct scanner in = {.rest = bytes_trim(text)};
    int first = take_number(&in, 1, 2, 31);
    expect(&in, "-/.");
    int second = take_number(&in, 1, 2, 31);
    expect(&in, "-/.");
    int year = take_number(&in, 4, 4, 9999);
    if (in.failed)
        return refuse(text, "is not a date and time", EXAMPLE, error);

    error_set(error, STATUS_INVALID,
              "\"%s\" is not a date and time with one reading: some put the day first, and some "
              "the month",
              bytes_show(text).text);
    if (first <= 12 && second <= 12 && first != second)
        return error_hint(error, "write %04d-%02d-%02d or %04d-%02d-%02d", year, second, first,
                          year, first, second);
    return error_hint(error, "write %04d-%02d-%02d", year, first < second ? first : second,
                      first < second ? second : first);
}

static enum status read_fields(struct bytes text, struct fields *fields, struct error *error)
{
    struct scanner in = {.rest = bytes_trim(text)};
    *fields = (struct fields){.weekday = NO_WEEKDAY};
    if (digits_ahead(in.rest) == 4)
        take_year_first(&in, fields);
    else if (digits_ahead(in.rest) == 8)
        take_compact(&in, fields);
    else
        take_with_month_name(&in, fields);
    if (in.failed)
        return refuse_layout(text, error);

    fields->zone = bytes_trim(fields->zone);
    if (!is_in_calendar(fields->date))
        return refuse(text, "is not in the calendar", "the order is year, month, day", error);
    if (fields->date.year < YEAR_MIN)
        return refuse(text, "is before 1975", "check the year", error);
    return STATUS_OK;
}

/* ---- Zones ---- */

/* The offsets of a named zone, or else of the caller's local time. */
struct offsets {
    const struct zone *zone;
    int64_t (*local_offset_s)(int64_t time_s);
};

static int64_t offset_at(struct offsets offsets, int64_t time_s)
{
    return offsets.zone ? zone_span_at(offsets.zone, time_s).offset_s
                        : offsets.local_offset_s(time_s);
}

struct offset_text {
    char text[24];
};

static struct offset_text show_offset(int64_t offset_s)
{
    struct offset_text shown;
    int minutes = (int)((offset_s < 0 ? -offset_s : offset_s) / MINUTE_S);
    (void)snprintf(shown.text, sizeof(shown.text), "%c%02d:%02d", offset_s < 0 ? '-' : '+',
                   minutes / 60, minutes % 60);
    return shown;
}

/* Finds the offset with which the zone's clocks show `local_s`, which is counted as if in UTC. */
static enum status find_offset(struct bytes text, struct offsets offsets, int64_t local_s,
                               int64_t *offset_s, struct error *error)
{
    int64_t before_s = offset_at(offsets, local_s - DAY_S);
    int64_t after_s = offset_at(offsets, local_s + DAY_S);
    bool fits_before = offset_at(offsets, local_s - before_s) == before_s;
    bool fits_after = after_s != before_s && offset_at(offsets, local_s - after_s) == after_s;
    *offset_s = fits_before ? before_s : after_s;
    if (fits_before != fits_after)
        return STATUS_OK;
    error_set(error, STATUS_INVALID, "\"%s\" %s", bytes_show(text).text,
              fits_before ? "comes twice, as the clocks go back"
                          : "never comes, as the clocks go forward");
    return error_hint(error, "add the offset that you mean, %s or %s", show_offset(before_s).text,
                      show_offset(after_s).text);
}

/* Whether `rest` only describes the offset before it: java.time's "[Asia/Shanghai]", JavaScript's
 * "(China Standard Time)", or Go's "CST m=+0.001" and "+08". */
static bool is_zone_comment(struct bytes rest, int offset_s)
{
    if (scan_is_at(rest, "[("))
        return scan_is_at(bytes_after(rest, rest.size - 1), "])");
    int repeated_s;
    struct bytes word = scan_word(&rest);
    struct bytes after_letters = word;
    bool is_abbreviation = scan_span(&after_letters, SCAN_LETTERS).size >= 3 && !after_letters.size;
    return (word.size == 0 || is_abbreviation ||
            (zone_offset_parse(word, &repeated_s) && repeated_s == offset_s)) &&
           (rest.size == 0 || scan_prefix(&rest, "m="));
}

static bool read_offset(struct bytes zone, int64_t *offset_s)
{
    int parsed_s;
    if (!zone_offset_parse(scan_span(&zone, SCAN_LETTERS SCAN_DIGITS "+-:"), &parsed_s))
        return false;
    *offset_s = parsed_s;
    return is_zone_comment(bytes_trim(zone), parsed_s);
}

static enum status read_abbreviation(struct bytes text, struct bytes name, int64_t *offset_s,
                                     struct error *error)
{
    for (const struct abbreviation *row = abbreviations;
         row < abbreviations + COUNT_OF(abbreviations); row++) {
        if (!bytes_equal_any_case(name, bytes_of_text(row->name)))
            continue;
        *offset_s = row->offset_hours * HOUR_S;
        if (!row->readings)
            return STATUS_OK;
        error_set(error, STATUS_INVALID, "in \"%s\", %s can mean %s", bytes_show(text).text,
                  row->name, row->readings);
        return error_hint(error, "write the offset in its place");
    }
    error_set(error, STATUS_INVALID,
              "\"%s\" is not a date and time: \"%s\" is no zone, and no offset of up to 18 hours",
              bytes_show(text).text, bytes_show(name).text);
    return error_hint(error, EXAMPLE);
}

static enum status read_zone(struct bytes text, struct bytes name,
                             const struct instant_zones *zones, int64_t local_s, int64_t *offset_s,
                             struct error *error)
{
    struct offsets offsets = {.local_offset_s = zones->local_offset_s};
    if (read_offset(name, offset_s))
        return STATUS_OK;
    if (name.size > 2 && name.data[0] == '[' && name.data[name.size - 1] == ']')
        name = bytes_of(name.data + 1, name.size - 2);
    else if (name.size && !bytes_contain(name, '/'))
        return read_abbreviation(text, name, offset_s, error);
    else if (name.size == 0 && zones->default_zone)
        name = bytes_of_text(zones->default_zone);

    if (name.size == 0 && !zones->local_offset_s) {
        error_set(error, STATUS_INVALID,
                  "\"%s\" is not a time with a zone, so it can mean UTC or any local time",
                  bytes_show(text).text);
        return error_hint(error, "add Z for UTC, or an offset such as +08:00%s%s",
                          zones->no_zone_hint ? "; " : "",
                          zones->no_zone_hint ? zones->no_zone_hint : "");
    }
    if (name.size && zones_find(zones->database, name, &offsets.zone, error) != STATUS_OK)
        return error->status = STATUS_INVALID;
    return find_offset(text, offsets, local_s, offset_s, error);
}

enum status instant_parse(struct bytes text, const struct instant_zones *zones,
                          uint64_t *instant_ms, struct error *error)
{
    if (text.size > TEXT_BYTES_MAX)
        return refuse(text, "is not a date and time, which has at most 256 bytes", EXAMPLE, error);
    int64_t number;
    if (read_number(bytes_trim(text), &number)) {
        TRY(instant_check_ms(number, error));
        *instant_ms = (uint64_t)number;
        return STATUS_OK;
    }

    struct fields fields;
    TRY(read_fields(text, &fields, error));
    int64_t day = calendar_first_day(fields.date.year, fields.date.month) + fields.date.day - 1;
    if (fields.weekday != NO_WEEKDAY && fields.weekday != calendar_weekday(day))
        return refuse(text, "has a weekday on which that date does not fall",
                      "correct the date, or leave the weekday out", error);

    int64_t local_s = day * DAY_S + fields.hour * HOUR_S + fields.minute * MINUTE_S + fields.second;
    if (zones->is_end && !fields.has_time) {
        local_s += DAY_S - 1;
        fields.fraction_ms = SECOND_MS - 1;
    }
    int64_t offset_s = 0;
    TRY(read_zone(text, fields.zone, zones, local_s, &offset_s, error));
    if (fields.second == 60 && (local_s - offset_s) % DAY_S != 0)
        return refuse(text, "is not a date and time: only 23:59 UTC can have a second 60", EXAMPLE,
                      error);
    *instant_ms = (uint64_t)(local_s - offset_s) * SECOND_MS + fields.fraction_ms;
    return STATUS_OK;
}
