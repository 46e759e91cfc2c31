/* settings_environment.c: reads settings from variables such as DUEMQ_RETENTION_SIZE. */
#include "base/spelling.h"
#include "broker/config/settings_values.h"

#define PREFIX "DUEMQ_"

/* duectl and the broker may share an environment, and these are the files of duectl's own TLS. The
 * broker's have SERVER after the prefix. */
static bool is_for_clients(const char *name)
{
    return same_word(name, "tls-cert-file") || same_word(name, "tls-key-file") ||
           same_word(name, "tls-ca-file");
}

/* Other programs use the prefix too, so an unknown name is an error only to the user who meant a
 * setting by it. */
static void warn_if_misspelt(const char *name, const struct logger *logger)
{
    char dashed[SETTINGS_NAME_BYTES_MAX];
    size_t size = strlen(name);
    for (size_t i = 0; i < size; i++)
        dashed[i] = (char)(name[i] == '_' ? '-' : name[i]);
    struct guess guess = {.typed = bytes_of(dashed, size)};
    for (const struct setting *setting = settings_table; setting->name; setting++)
        guess_consider(&guess, bytes_of_text(setting->name));
    if (guess.best.size)
        log_event(logger, LOG_WARNING, "ignoring " PREFIX "%s; is it meant for the setting %.*s?",
                  name, BYTES_ARG(guess.best));
}

static enum status take_variable(struct settings *settings, struct bytes suffix, const char *value,
                                 const struct logger *logger, struct error *error)
{
    char text[SETTINGS_NAME_BYTES_MAX];
    (void)snprintf(text, sizeof(text), "%.*s", BYTES_ARG(suffix));
    const char *name = text;
    if (bytes_start_with(suffix, BYTES("SERVER_")) && is_for_clients(text + strlen("SERVER_")))
        name += strlen("SERVER_");
    else if (is_for_clients(name))
        return STATUS_OK;

    /* For a service named duemq, Kubernetes sets DUEMQ_PORT to such a URL in every container. */
    if (!value[0] || bytes_start_with(bytes_of_text(value), BYTES("tcp://")))
        return STATUS_OK;
    if (!settings_find(name))
        warn_if_misspelt(name, logger);
    else if (settings_set(settings, name, value, error) != STATUS_OK)
        return error_wrap(error, PREFIX "%s", text);
    return STATUS_OK;
}

enum status settings_read_environment(struct settings *settings, char *const *variables,
                                      const struct logger *logger, struct error *error)
{
    for (; *variables; variables++) {
        const char *equals = strchr(*variables, '=');
        struct bytes name = bytes_of(*variables, equals ? (size_t)(equals - *variables) : 0);
        if (equals && bytes_start_with(name, BYTES(PREFIX)))
            TRY(take_variable(settings, bytes_after(name, strlen(PREFIX)), equals + 1, logger,
                              error));
    }
    return STATUS_OK;
}
