/* access.h: who may do what. Knows nothing of how requests are encoded. For the event loop alone.
 *
 * A request's credentials become a principal, and the operation layer then checks each thing that
 * the request touches. Every refusal is STATUS_DENIED, with a remedy.
 *
 *                     send, consume       observe         administer
 *   without users     anyone              loopback        loopback
 *   with users        by their grants     any user        admin users
 *
 * Whoever knows the shared secret may do all of it. */
#pragma once

#include "base/error.h"
#include "broker/auth/users.h"

struct access {
    const struct secret *secret;
    const struct users *users; /* NULL without a users file; a reload replaces it between turns */
};

/* Who is asking. It points to nothing, so it may be kept across a reload, and is then judged by the
 * new rules. One that is zeroed but for `ip` has shown no credentials. */
struct principal {
    struct ip ip;
    bool knows_secret;
    bool proven;                        /* it knew the user's password */
    char user[USER_NAME_BYTES_MAX + 1]; /* empty if none */
};

/* What a request shows. A front end with more to show embeds it in a struct of its own. */
struct credentials {
    struct bytes user;
    /* Whether they were made with this password. Must take constant time. */
    bool (*match)(const struct credentials *credentials, struct bytes password);
};

/* Adds to `principal`, whose `ip` is set, what the credentials prove. Fails if they are wrong,
 * unless they do not matter: there are no users, or the address needs none. */
enum status access_identify(const struct access *access, const struct credentials *credentials,
                            struct principal *principal, struct error *error);

/* May it be a client at all? */
enum status access_check_client(const struct access *access, const struct principal *principal,
                                struct error *error);

/* Unless a grant names it, a retry or dead-letter topic goes by the right to its group, and any
 * client may send to the topic for traces, and only an admin has that of undecided transactions,
 * which come from all topics. */
enum status access_check_topic(const struct access *access, const struct principal *principal,
                               enum right right, struct bytes topic, struct error *error);

enum status access_check_group(const struct access *access, const struct principal *principal,
                               struct bytes group, struct error *error);

/* May it resend or discard the group's dead letters? That needs PUB on the group, or an admin. */
enum status access_check_dead_letters(const struct access *access,
                                      const struct principal *principal, struct bytes group,
                                      struct error *error);

/* May it see the names, figures and settings of the whole broker? Never a message. */
enum status access_check_observer(const struct access *access, const struct principal *principal,
                                  struct error *error);

enum status access_check_admin(const struct access *access, const struct principal *principal,
                               struct error *error);
