/* settings_values.h: a parser for each kind of value in the table of settings. */
#pragma once

#include "broker/config/settings_table.h"

setting_parser parse_count, parse_duration, parse_size, parse_path, parse_name, parse_io,
    parse_word, parse_choice, parse_level, parse_ip, parse_address, parse_master,
    parse_delay_levels, parse_secret, parse_urls;

/* Whether they differ only in case, '-' and '_'. */
bool same_word(const char *a, const char *b);
