/* settings_flags.c: reads settings from the command line. It is walked twice, first for the file
 * and then for the flags, so that flags win wherever -c stands. Variables are read in between. */
#include "broker/config/settings_table.h"

#include <argp.h>
#include <errno.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/memory.h"
#include "broker/config/compat/conf.h"
#include "broker/config/text_file.h"

enum {
    KEY_FIRST_SETTING = 256, /* past the keys that are letters */
    FILE_BYTES_MAX = MIB,
};

static const struct argp_option own_options[] = {
    {"config", 'c', "FILE", 0,
     "Read \"name = value\" lines, or a RocketMQ broker.conf; flags override them", -1},
    {"help", 'h', NULL, 0, "Show this help", -1},
    {"version", 'V', NULL, 0, "Show the version", -1},
};

static const char about[] =
    "A delay broker for RocketMQ clients: name server and broker in one process.\v"
    "A TIME is like 250ms, 90s, 1h30m or 7d. A SIZE is like 4096, 64KB or 1.5GB. "
    "A variable such as DUEMQ_LOG_LEVEL sets the flag of that name. "
    "SIGHUP changes those that are marked [live].\n\n"
    "Example: duemq --data ./data --port 9876";

struct walk {
    struct settings *settings;
    struct conf conf;
    bool takes_flags; /* or else the file */
    struct error *error;
    enum status status;
};

/* One option for each setting, then our own, then a zeroed one. */
static struct argp_option *options_create(void)
{
    struct buffer options = {0};
    for (const struct setting *setting = settings_table; setting->name; setting++) {
        struct buffer help = {0};
        buffer_printf(&help, "%s%s", setting->help, setting->live ? " [live]" : "");
        if (setting->initial)
            buffer_printf(&help, " (default %s)", setting->initial);
        int row = (int)(setting - settings_table);
        struct argp_option option = {.name = setting->name,
                                     .key = KEY_FIRST_SETTING + row,
                                     .arg = setting->argument,
                                     .doc = (char *)help.data,
                                     .group = row + 1}; /* or argp would sort them by name */
        buffer_append(&options, bytes_of(&option, sizeof(option)));
    }
    buffer_append(&options, bytes_of(own_options, sizeof(own_options)));
    buffer_append(&options, bytes_of(&(struct argp_option){0}, sizeof(struct argp_option)));
    return (struct argp_option *)(void *)options.data;
}

static void options_destroy(struct argp_option *options)
{
    for (struct argp_option *option = options; option->key >= KEY_FIRST_SETTING; option++)
        free((void *)option->doc);
    free(options);
}

static enum status refuse_word(const char *word, bool is_last, struct error *error)
{
    const struct setting *setting = settings_find(word);
    struct shown shown = bytes_show(bytes_of_text(word));
    if (word[0] != '-') {
        error_set(error, STATUS_INVALID, "\"%s\" belongs to no flag", shown.text);
        return error_hint(error, "start like this: duemq --data DIR, or duemq -c FILE");
    }
    if (is_last && (strcmp(word, "-c") == 0 || strcmp(word, "--config") == 0)) {
        error_set(error, STATUS_INVALID, "%s lacks its value", shown.text);
        return error_hint(error, "write %s FILE", shown.text);
    }
    error_set(error, STATUS_INVALID, setting && is_last ? "%s lacks its value" : "%s is not a flag",
              shown.text);
    if (setting)
        return error_hint(error, "write --%s %s", setting->name, setting->argument);
    return error_hint(error, "duemq --help lists the flags");
}

static enum status read_file(struct walk *walk, const char *path)
{
    struct buffer text = {0};
    enum status status = text_file_read("settings file", path, FILE_BYTES_MAX, &text, walk->error);
    if (status != STATUS_OK)
        error_hint(walk->error, "give -c a readable file of \"name = value\" lines");
    else if ((status = conf_apply(&walk->conf, buffer_bytes(&text), path, walk->settings,
                                  walk->error)) == STATUS_UNSUPPORTED)
        status = settings_read_text(walk->settings, buffer_bytes(&text), path, walk->error);
    buffer_deinit(&text);
    return status;
}

static error_t take_option(int key, char *value, struct argp_state *state)
{
    struct walk *walk = state->input;
    switch (key) {
    case 'h':
        argp_help(state->root_argp, stdout, ARGP_HELP_STD_HELP, "duemq");
        exit(EXIT_SUCCESS);
    case 'V':
        puts("duemq " DUEMQ_VERSION);
        exit(EXIT_SUCCESS);
    case 'c':
        if (!walk->takes_flags)
            walk->status = read_file(walk, value);
        break;
    case ARGP_KEY_ARG:
    case ARGP_KEY_ERROR:
        if (walk->status == STATUS_OK)
            walk->status =
                refuse_word(state->argv[state->next - 1], state->next == state->argc, walk->error);
        break;
    default:
        if (key < KEY_FIRST_SETTING || key >= ARGP_KEY_END)
            return ARGP_ERR_UNKNOWN;
        if (walk->takes_flags)
            walk->status = settings_set(
                walk->settings, settings_table[key - KEY_FIRST_SETTING].name, value, walk->error);
    }
    return walk->status == STATUS_OK ? 0 : EINVAL;
}

enum status settings_parse(struct settings *settings, int argc, char **argv,
                           const struct logger *logger, struct error *error)
{
    const unsigned mode = ARGP_SILENT | ARGP_IN_ORDER | ARGP_LONG_ONLY;
    struct argp_option *options = options_create();
    struct argp parser = {.options = options, .parser = take_option, .doc = about};
    struct walk walk = {.settings = settings, .error = error};

    settings_init(settings);
    settings->http_port = settings->name_server_port = settings->vip_port = SETTINGS_UNSET;
    settings->bind = SETTINGS_BIND_UNSET;
    uint64_t default_memory_bytes = settings->memory_bytes;
    settings->memory_bytes = SETTINGS_UNSET;
    if (argp_parse(&parser, argc, argv, mode, NULL, &walk) == 0)
        walk.status = settings_read_environment(settings, environ, logger, error);
    walk.takes_flags = true;
    if (walk.status == STATUS_OK)
        argp_parse(&parser, argc, argv, mode, NULL, &walk);
    options_destroy(options);
    settings->memory_is_default = settings->memory_bytes == SETTINGS_UNSET;
    if (settings->memory_is_default)
        settings->memory_bytes = default_memory_bytes;

    struct logger notices = *logger;
    notices.level = settings->log_level;
    if (walk.status == STATUS_OK)
        walk.status = conf_finish(&walk.conf, settings, &notices, error);
    bool has_broker_conf = walk.conf.entries.count > 0;
    conf_deinit(&walk.conf);

    TRY(walk.status);
    return settings_settle(settings, has_broker_conf, error);
}
