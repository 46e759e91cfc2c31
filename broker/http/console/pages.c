/* pages.c: the files of the web console. README.md says how they fit together. */
#include "broker/http/embed.h"
#include "broker/http/routes.h"

#define SCRIPT "text/javascript; charset=utf-8"

#define FILES(X)                                                                                   \
    X(index_html, "index.html", "text/html; charset=utf-8")                                        \
    X(icon_svg, "icon.svg", "image/svg+xml")                                                       \
    X(console_css, "console.css", "text/css; charset=utf-8")                                       \
    X(console_js, "console.js", SCRIPT)                                                            \
    X(lib_address_js, "lib/address.js", SCRIPT)                                                    \
    X(lib_api_js, "lib/api.js", SCRIPT)                                                            \
    X(lib_dialog_js, "lib/dialog.js", SCRIPT)                                                      \
    X(lib_dom_js, "lib/dom.js", SCRIPT)                                                            \
    X(lib_format_js, "lib/format.js", SCRIPT)                                                      \
    X(lib_live_js, "lib/live.js", SCRIPT)                                                          \
    X(lib_paging_js, "lib/paging.js", SCRIPT)                                                      \
    X(lib_when_js, "lib/when.js", SCRIPT)                                                          \
    X(lib_widgets_js, "lib/widgets.js", SCRIPT)                                                    \
    X(views_callbacks_js, "views/callbacks.js", SCRIPT)                                            \
    X(views_cluster_js, "views/cluster.js", SCRIPT)                                                \
    X(views_dead_letters_js, "views/dead_letters.js", SCRIPT)                                      \
    X(views_group_controls_js, "views/group_controls.js", SCRIPT)                                  \
    X(views_groups_js, "views/groups.js", SCRIPT)                                                  \
    X(views_overview_js, "views/overview.js", SCRIPT)                                              \
    X(views_schedule_js, "views/schedule.js", SCRIPT)                                              \
    X(views_search_js, "views/search.js", SCRIPT)                                                  \
    X(views_sign_in_js, "views/sign_in.js", SCRIPT)                                                \
    X(views_timer_js, "views/timer.js", SCRIPT)                                                    \
    X(views_timer_acts_js, "views/timer_acts.js", SCRIPT)                                          \
    X(views_timer_list_js, "views/timer_list.js", SCRIPT)                                          \
    X(views_topic_controls_js, "views/topic_controls.js", SCRIPT)                                  \
    X(views_topics_js, "views/topics.js", SCRIPT)

#define EMBED_FILE(name, path, type) EMBED(name, "broker/http/console/" path)
#define LIST_FILE(name, path, type)  {path, type, name},

FILES(EMBED_FILE)

static const struct page {
    const char *path;
    const char *content_type;
    struct bytes (*content)(void);
} pages[] = {FILES(LIST_FILE)};

static bool is_at(const struct page *page, struct bytes folder, struct bytes name)
{
    struct bytes path = bytes_of_text(page->path);
    return (!folder.size || bytes_equal(bytes_split(&path, '/'), folder)) &&
           bytes_equal(path, name);
}

enum status serve_page(struct exchange *exchange, struct error *error)
{
    struct bytes folder = exchange_parameter(exchange, "folder");
    struct bytes name = exchange_parameter(exchange, "file");
    for (const struct page *page = pages; page < pages + COUNT_OF(pages); page++) {
        if (is_at(page, folder, name.size ? name : BYTES("index.html"))) {
            exchange_reply_bytes(exchange, page->content_type, page->content());
            return STATUS_OK;
        }
    }
    return error_set(error, STATUS_NOT_FOUND, "the console has no file \"%s\"",
                     bytes_show(name).text);
}
