#include "broker/config/settings_table.h"

#include "base/buffer.h"
#include "tests/support/expect.h"
#include "tests/support/scratch.h"

TestSuite(settings, .init = scratch_enter, .fini = scratch_leave);

static struct settings settings;
static struct error error;

#define PARSE(...) parse((char *[]){"duemq", __VA_ARGS__, NULL})

static enum status parse(char **words)
{
    int count = 0;
    while (words[count])
        count++;
    return settings_parse(&settings, count, words, &(struct logger){0}, &error);
}

static void write_file(struct bytes text)
{
    FILE *file = fopen("duemq.conf", "w");
    cr_assert_eq(fwrite(text.data, 1, text.size, file), text.size);
    cr_assert_eq(fclose(file), 0);
}

Test(settings, a_data_folder_is_all_that_is_needed)
{
    cr_assert_eq(PARSE("--port", "1"), STATUS_INVALID);
    ASSERT_SAYS(&error, "--data");

    ASSERT_OK(PARSE("--data", "here"), &error);
    cr_assert_str_eq(settings.data, "here");
    cr_assert_eq(ip_to_ipv4(settings.bind), 0x7f000001);
    cr_assert_eq(settings.port, 9876);
    cr_assert_not(ip_is_set(settings.advertise.ip));
    cr_assert_str_eq(settings.broker_name, "broker-a");
    cr_assert_eq(settings.log_level, LOG_INFO);
    cr_assert_eq(settings.retention_ms, 72 * HOUR_MS);
}

Test(settings, each_flag_sets_its_own_field)
{
    ASSERT_OK(PARSE("--data=d", "--bind=0.0.0.0", "--port=2", "--advertise=127.0.0.3:4",
                    "--cluster=c", "--broker-name=b", "--io=io-uring", "--log-level=WARN",
                    "--memory=5m", "--connections-max=6", "--idle-timeout=7s", "--window=8s",
                    "--bucket=9s", "--log-file-size=10k", "--checkpoint-size=11k",
                    "--checkpoint-interval=12s", "--retention=13s", "--retention-size=14",
                    "--disk-reserve=15"),
              &error);
    cr_assert(ip_equal(settings.bind, (struct ip){0}) && settings.port == 2);
    cr_assert(ip_to_ipv4(settings.advertise.ip) == 0x7f000003 && settings.advertise.port == 4);
    cr_assert(strcmp(settings.cluster, "c") == 0 && strcmp(settings.broker_name, "b") == 0);
    cr_assert(settings.io == IO_URING && settings.log_level == LOG_WARNING);
    cr_assert(settings.memory_bytes == 5 * MIB && settings.connections_max == 6);
    cr_assert(settings.idle_timeout_ms == 7000 && settings.window_ms == 8000);
    cr_assert(settings.bucket_ms == 9000 && settings.log_file_bytes == 10 * KIB);
    cr_assert(settings.checkpoint_bytes == 11 * KIB && settings.checkpoint_interval_ms == 12000);
    cr_assert(settings.retention_ms == 13000 && settings.retention_bytes == 14);
    cr_assert(settings.disk_reserve_bytes == 15);
}

Test(settings, values_are_taken_up_to_their_limits)
{
    static const struct {
        const char *name;
        const char *taken;
        const char *refused;
    } rows[] = {
        {"port", "1", "0"},
        {"port", "65535", "65536"},
        {"port", "+80", "-80"},
        {"port", "80", "80x"},
        {"memory", "1MB", "1023KB"},
        {"idle-timeout", "100ms", "99ms"},
        {"window", "10ms", "10"},
        {"bucket", "30d", "30d1ms"},
        {"log-file-size", "4096", "4095"},
        {"bind", "::1", "[::1]:9876"},
        {"advertise", "localhost:1", "127.0.0.1:0"},
        {"advertise", "127.0.0.1", "9876"},
        {"advertise", "127.0.0.1:65535", "0.0.0.0"},
        {"cluster", "a-B_1.c", "a b"},
        {"data", "./~", "~/data"},
        {"io", "EPOLL", "kqueue"},
        {"log-level", "warning", "loud"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        ASSERT_OK(settings_set(&settings, rows[i].name, rows[i].taken, &error), &error);
        cr_assert_eq(settings_set(&settings, rows[i].name, rows[i].refused, &error), STATUS_INVALID,
                     "%s", rows[i].refused);
        ASSERT_SAYS(&error, rows[i].name);
        ASSERT_SAYS(&error, rows[i].refused);
        cr_assert_str_not_empty(error.hint);
    }
}

Test(settings, a_name_may_fill_its_field)
{
    char name[SETTINGS_NAME_BYTES_MAX + 2] = "";
    memset(name, 'n', SETTINGS_NAME_BYTES_MAX + 1);
    cr_assert_eq(settings_set(&settings, "cluster", name, &error), STATUS_INVALID);
    ASSERT_OK(settings_set(&settings, "cluster", name + 1, &error), &error);
    cr_assert_str_eq(settings.cluster, name + 1);
}

Test(settings, a_wrong_command_line_is_explained)
{
    cr_assert_eq(PARSE("--data", "d", "--prot", "1"), STATUS_INVALID);
    ASSERT_SAYS(&error, "--prot is not a flag");
    cr_assert_eq(PARSE("--broker_name", "b"), STATUS_INVALID);
    ASSERT_SAYS(&error, "write --broker-name");
    cr_assert_eq(PARSE("--data", "d", "--port"), STATUS_INVALID);
    ASSERT_SAYS(&error, "--port lacks its value");
    cr_assert_eq(PARSE("-c"), STATUS_INVALID);
    ASSERT_SAYS(&error, "-c lacks its value");
    cr_assert_eq(PARSE("stray", "--data", "d"), STATUS_INVALID);
    ASSERT_SAYS(&error, "\"stray\" belongs to no flag");
    cr_assert_eq(PARSE("-c", "missing.conf"), STATUS_NOT_FOUND);
    ASSERT_SAYS(&error, "missing.conf");
    cr_assert_neq(PARSE("-c", "."), STATUS_OK);
    ASSERT_SAYS(&error, "Is a directory");
}

Test(settings, flags_override_the_file_on_either_side_of_it)
{
    write_file(BYTES("data = file\nport = 1\nwindow = 1s\n"));
    ASSERT_OK(PARSE("--port", "2", "-c", "duemq.conf", "--data", "flag"), &error);
    cr_assert_str_eq(settings.data, "flag");
    cr_assert_eq(settings.port, 2);
    cr_assert_eq(settings.window_ms, 1000);
}

Test(settings, a_file_is_read_as_people_and_editors_write_it)
{
    write_file(BYTES("\xef\xbb\xbf# a comment\r\n"
                     "[broker]\r\n"
                     "DATA = \"/my data #1\"  # quoted\r\n"
                     "\r\n"
                     "    brokerName: 'b'\r"
                     "; another comment\n"
                     "\tLog_File_Size=1 MB ; inline\n"
                     "port = 1\n"
                     "advertise: 127.0.0.2:7\n"
                     "port = 2"));
    ASSERT_OK(PARSE("-c", "duemq.conf"), &error);
    cr_assert_str_eq(settings.data, "/my data #1");
    cr_assert_str_eq(settings.broker_name, "b");
    cr_assert_eq(settings.log_file_bytes, MIB);
    cr_assert_eq(settings.advertise.port, 7);
    cr_assert_eq(settings.port, 2);
}

Test(settings, a_bad_line_is_named_with_its_value_and_the_fix)
{
    static const struct {
        struct bytes text;
        const char *words;
    } rows[] = {
        {BYTES_INIT("\nprot = 1\nport = x\n"), "no setting \"prot\""},
        {BYTES_INIT("\r\nwindow = 15\r\n"), "\"15\" lacks a unit"},
        {BYTES_INIT("\nport 1\nport = x\n"), "\"port 1\" is not a setting"},
        {BYTES_INIT("\ndata = \"open\n"), "unbalanced quotes"},
        {BYTES_INIT("\ndata = # none\n"), "empty"},
        {BYTES_INIT("\ndata = \u00a0/var\n"), "no-break space"},
        {BYTES_INIT("\ndata = \u201c/var\u201d\n"), "curly quote"},
        {BYTES_INIT("\nd\0a\0"), "UTF-8"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        write_file(rows[i].text);
        cr_assert_eq(PARSE("-c", "duemq.conf"), STATUS_INVALID);
        ASSERT_SAYS(&error, "duemq.conf, line 2");
        ASSERT_SAYS(&error, rows[i].words);
        cr_assert_str_not_empty(error.hint);
    }
}

Test(settings, a_long_line_is_read_whole_or_refused)
{
    struct buffer text = {0};
    buffer_printf(&text, "data = %8185s\n", "end");
    write_file(buffer_bytes(&text));
    ASSERT_OK(PARSE("-c", "duemq.conf"), &error);
    cr_assert_str_eq(settings.data, "end");

    buffer_printf(&text, "data = %8186s\n", "end");
    write_file(buffer_bytes(&text));
    cr_assert_eq(PARSE("-c", "duemq.conf"), STATUS_INVALID);
    ASSERT_SAYS(&error, "line 2");
    ASSERT_SAYS(&error, "too long");
    buffer_deinit(&text);
}

Test(settings, the_manual_has_every_row_with_its_default)
{
    static char manual[64 * KIB];
    FILE *file = fopen(TESTS_FOLDER "/../docs/reference/settings.md", "r");
    cr_assert(file && fread(manual, 1, sizeof(manual) - 1, file) > 0);
    (void)fclose(file);

    for (const struct setting *setting = settings_table; setting->name; setting++) {
        struct buffer row = {0};
        buffer_printf(&row, "| `%s` | %s |", setting->name,
                      setting->initial ? setting->initial : "none");
        cr_expect(strstr(manual, (char *)row.data), "no row starts %s", row.data);
        buffer_deinit(&row);
    }
}
