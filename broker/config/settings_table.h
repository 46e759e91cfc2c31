/* settings_table.h: the rows behind settings.h, for what lists them or reads them from text. */
#pragma once

#include "broker/config/settings.h"

struct setting;

/* Checks `text` and stores it in `field`, which a failure leaves alone. */
typedef enum status setting_parser(const struct setting *setting, const char *text, void *field,
                                   struct error *error);

struct setting {
    const char *name;
    const char *argument; /* what --help calls the value */
    const char *initial;  /* the default, as it would be typed; NULL if there is none */
    const char *help;

    setting_parser *parse;
    size_t field_offset;
    uint64_t min; /* of a number, or of a text's length */
    uint64_t max;

    size_t field_size;
    bool live; /* a reload may change it; see broker_settings_changed */
};

/* Ends with a row that has no name. */
extern const struct setting settings_table[];

/* Case, '-' and '_' do not count. NULL if there is no such setting. */
const struct setting *settings_find(const char *name);

/* Applies a file of `name = value` lines. An error names the file and the line. */
enum status settings_read_text(struct settings *settings, struct bytes text, const char *path,
                               struct error *error);

/* Applies the DUEMQ_* variables among `variables`, a list like `environ`. */
enum status settings_read_environment(struct settings *settings, char *const *variables,
                                      const struct logger *logger, struct error *error);

/* Once all are read: fills in what is still unset, and refuses those that do not go together. */
enum status settings_settle(struct settings *settings, bool has_broker_conf, struct error *error);
