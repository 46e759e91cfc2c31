#include "broker/config/compat/entries.h"
#include "broker/config/settings.h"
#include "tests/support/expect.h"
#include "tests/support/scratch.h"

TestSuite(conf, .init = scratch_enter, .fini = scratch_leave);

static struct settings settings;
static struct error error;
static char said[16 * KIB];

#define START(text, ...) start(text, (char *[]){"duemq", "-c", "broker.conf", __VA_ARGS__, NULL})
#define QUIET            "--log-level=info"

static enum status start(const char *text, char **words)
{
    FILE *file = fopen("broker.conf", "w");
    cr_assert(file && fputs(text, file) >= 0 && fclose(file) == 0);
    cr_assert(setenv("HOME", "/home/mq", 1) == 0 && unsetenv("ROCKETMQ_HOME") == 0);
    int count = 0;
    while (words[count])
        count++;

    struct clock clock = clock_real();
    struct logger logger = {fmemopen(said, sizeof(said), "w"), &clock, LOG_INFO};
    enum status status = settings_parse(&settings, count, words, &logger, &error);
    cr_assert_eq(fclose(logger.stream), 0);
    return status;
}

Test(conf, lines_are_split_as_java_does)
{
    static const struct {
        const char *key;
        const char *value;
        size_t line;
    } expected[] = {
        {"a", "1", 1},       {"b", "2 3", 2}, {"c", "= 4", 5},  {"d e", "x:\\y", 6},
        {"f", "one two", 7}, {"g", "é😀", 9},  {"h", "a#b", 10}, {"i", "", 11},
    };
    conf_entries entries = {0};
    conf_entries_read(&entries,
                      BYTES("\xef\xbb\xbf"
                            "a=1\r\n  b : 2 3 \r# no \\\n! no\nc = = 4\nd\\ e\tx\\:\\\\y\n"
                            "f=one \\\r\n   two\ng=\\u00E9\\ud83d\\ude00\nh=\"a#b\" # c\ni\\"),
                      "path");
    cr_assert_eq(entries.count, COUNT_OF(expected));
    for (size_t i = 0; i < entries.count; i++) {
        cr_assert_str_eq(entries.items[i].key, expected[i].key);
        cr_assert_str_eq(entries.items[i].value, expected[i].value);
        cr_assert_eq(entries.items[i].line, expected[i].line);
    }
    conf_entries_cut(&entries, 0);
    free(entries.items);
}

Test(conf, counterparts_take_rocketmqs_units)
{
    ASSERT_OK(START("fileReservedTime=048\nserverChannelMaxIdleTimeSeconds=7\n"
                    "transactionTimeOut=8000\ntransactionCheckInterval=9000\n"
                    "transactionCheckMax=3\nmessageDelayLevel=1s  2m 3h 4d\n"
                    "maxMessageSize=8388608\nstorePathRootDir=/mq/\nbrokerIP2=\nmemory=1GB\n",
                    QUIET),
              &error);
    cr_assert_eq(settings.retention_ms, 48 * HOUR_MS);
    cr_assert_eq(settings.idle_timeout_ms, 7000);
    cr_assert_eq(settings.transaction_timeout_ms, 8000);
    cr_assert_eq(settings.transaction_check_interval_ms, 9000);
    cr_assert_eq(settings.transaction_checks, 3);
    cr_assert_eq(settings.delay_levels.count, 4);
    cr_assert_eq(settings.delay_levels.delays_ms[3], 4 * DAY_MS);
    cr_assert_eq(settings.body_bytes_max, 4 * MIB);
    cr_assert(strstr(said, "line 7: maxMessageSize asks for bodies over 4 MB"));
    cr_assert_str_eq(settings.data, "/mq/duemq");
    cr_assert_eq(settings.memory_bytes, GIB);
}

Test(conf, what_it_leaves_out_is_as_in_rocketmq_but_for_the_address)
{
    ASSERT_OK(START("deleteWhen=04\n", QUIET), &error);
    cr_assert_str_eq(settings.data, "/home/mq/store/duemq");
    cr_assert_eq(settings.tls.mode, TLS_PERMISSIVE);
    cr_assert_eq(ip_to_ipv4(settings.bind), 0x7f000001);
    cr_assert(settings.port == 9876 && settings.name_server_port == 0);
    cr_assert(strstr(said, "only on loopback"));

    ASSERT_OK(START("listenPort=10911\nbrokerIP1=192.0.2.1\n", QUIET), &error);
    cr_assert(ip_equal(settings.bind, (struct ip){0}) && settings.name_server_port == 9876);
    cr_assert(address_equal(settings.advertise, (struct address){ip_of_ipv4(0xc0000201), 10911}));
}

Test(conf, flags_and_later_lines_win)
{
    ASSERT_OK(START("listenPort=none\nlistenPort=2\nnamesrvAddr=a:3\nbrokerIP1=192.0.2.1\n",
                    "--bind=127.0.0.2", "--name-server-port=0", "--data=d"),
              &error);
    cr_assert(settings.port == 2 && settings.name_server_port == 0);
    cr_assert_eq(ip_to_ipv4(settings.bind), 0x7f000002);
    cr_assert_str_eq(settings.data, "d");
}

Test(conf, a_demand_stops_the_start_until_it_is_met)
{
    static char *const cases[][3] = {
        {"aclEnable=false", "aclEnable=TRUE", "--users-file=u"},
        {"authenticationEnabled=false", "authenticationEnabled=true", "--users-file=u"},
        {"authorizationEnabled=false", "authorizationEnabled=true", "--users-file=u"},
        {"brokerRole=ASYNC_MASTER", "brokerRole=SYNC_MASTER", "--etcd=127.0.0.1:1"},
        {"brokerRole=", "brokerRole=SLAVE", "--slave-of=127.0.0.1:1"},
        {"brokerId=0", "brokerId=1", "--slave-of=127.0.0.1:1"},
        {"inSyncReplicas=1", "inSyncReplicas=2", "--etcd=127.0.0.1:1"},
        {"enableDLegerCommitLog=false", "enableDLegerCommitLog=true", "--etcd=127.0.0.1:1"},
        {"enableControllerMode=false", "enableControllerMode=true", "--etcd=127.0.0.1:1"},
        {"brokerPermission=6", "brokerPermission=4", NULL},
        {"rejectTransactionMessage=false", "rejectTransactionMessage=true", NULL},
        {"messageStorePlugIn=", "messageStorePlugIn=a.Tiered", NULL},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        ASSERT_OK(START(cases[i][0], QUIET), &error);
        cr_assert_eq(START(cases[i][1], QUIET), STATUS_INVALID, "%s", cases[i][1]);
        ASSERT_SAYS(&error, "line 1");
        ASSERT_SAYS(&error, "would not give");
        if (cases[i][2])
            ASSERT_OK(START(cases[i][1], cases[i][2]), &error);
    }
}

Test(conf, a_bad_value_names_its_line_and_key)
{
    static const char *const cases[][2] = {
        {"\nlistenPort=1O911", "line 2: listenPort"},
        {"aclEnable=ture", "false|true"},
        {"brokerRole=MASTER", "ASYNC_MASTER|"},
        {"namesrvAddr=host", "HOST:PORT"},
        {"messageDelayLevel=1s 5 10s", "lacks a unit"},
        {"storePathRootDir=C:\\users", "four hexadecimal digits"},
        {"tls.server.mode=strict", "disabled|permissive|enforcing"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        cr_assert_eq(START(cases[i][0], QUIET), STATUS_INVALID, "%s", cases[i][0]);
        ASSERT_SAYS(&error, cases[i][1]);
    }
}

Test(conf, an_unknown_key_warns_without_its_value_but_is_fatal_in_a_file_of_our_own)
{
    ASSERT_OK(START("brokerId=0\nflushIntervalCommitLgo=hush\nzzz=1\n", QUIET), &error);
    cr_assert(strstr(said, "line 2: the key \"flushIntervalCommitLgo\" is unknown"));
    cr_assert(strstr(said, "the nearest is flushIntervalCommitLog\n"));
    cr_assert(strstr(said, "line 3: the key \"zzz\" is unknown") && !strstr(said, "hush"));

    cr_assert_eq(START("brokerName=b\nzzz=1\n", "--data=d"), STATUS_INVALID);
}
