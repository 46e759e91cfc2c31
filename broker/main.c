/* main.c: hosts a broker on the real clock, disk and network.
 *
 * Each with_ function acquires one thing, calls the next, and releases it. */
#include <errno.h>
#include <inttypes.h>
#include <jansson.h>
#include <malloc.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "base/linux/boot_id.h"
#include "base/linux/clock_sync.h"
#include "base/linux/folder.h"
#include "base/linux/memory_limit.h"
#include "base/linux/reactor.h"
#include "base/linux/socket.h"
#include "base/linux/worker.h"
#include "base/units.h"
#include "broker/auth/security_files.h"
#include "broker/broker.h"
#include "broker/callbacks/curl/config_file.h"
#include "broker/callbacks/curl/curl_poster.h"
#include "broker/cluster/election/etcd/etcd.h"
#include "broker/config/reload.h"
#include "broker/master_lookup.h"
#include "store/keys/rocks/rocks_index.h"

enum {
    EXIT_USAGE = 2,
    OWN_DESCRIPTORS = 640,     /* kept back from clients: for files, and for what the node dials */
    KEY_DESCRIPTORS_MIN = 128, /* kept back too, for the key index */
    KEY_DESCRIPTORS_MAX = 1024,
    HTTP_SOCKETS_KEPT_MAX = 1024, /* that the main port's clients cannot take */
    DESCRIPTORS_MIN = 1024,
    SLEEP_US_MAX = 1000000, /* so that a step of the wall clock is noticed */
    TIMER_SLACK_NS = 1000,  /* by default the kernel may end a sleep 50 microseconds late */
};

/* A thread beside the event loop. */
struct side_thread {
    struct worker worker;
    struct broker *broker;
    enum broker_thread role;
};

struct process {
    struct settings settings;
    struct clock clock;
    struct trusted_clock trusted_clock;
    struct logger logger;
    struct reactor *reactor;
    struct folder folder;
    struct settings_reload settings_reload;
    struct master_lookup master_lookup;
    struct security_files security_files;
    int listener;
    int further_listeners[SERVER_LISTENERS_MAX - 1];
    size_t further_listener_count;
    struct http_host http;
    struct socket_pool socket_pool;
    size_t key_descriptors;
    struct callbacks_file callbacks_file;
    struct poster *poster;                           /* NULL if the settings allow no callback */
    struct registry *registry;                       /* NULL without etcd */
    struct side_thread threads[BROKER_THREAD_COUNT]; /* by role; the loop has none */
    struct broker *broker;
    atomic_int stop_signal; /* 0 until one arrives */
    bool must_reopen;
};

static struct address listen_address(const struct settings *settings)
{
    return (struct address){settings->bind, (uint16_t)settings->port};
}

static sigset_t awaited_signals(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGHUP);
    return signals;
}

/* Before any thread starts, since threads inherit the mask. */
static void arrange_signals(void)
{
    sigset_t signals = awaited_signals();
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    (void)signal(SIGPIPE, SIG_IGN); /* a closed standard error */
    (void)signal(SIGXFSZ, SIG_IGN); /* the write fails instead, as on a full disk */
}

/* The signal thread's function. A signal from the process itself only ends the thread. */
static void *await_signals(void *context)
{
    struct process *process = context;
    sigset_t signals = awaited_signals();
    struct waker *waker = &process->reactor->eventfd_waker.waker;
    siginfo_t info;
    /* SIGCONT interrupts the wait. */
    for (int number; (number = sigwaitinfo(&signals, &info)) < 0 || number == SIGHUP;) {
        if (number == SIGHUP) {
            settings_reload_read(&process->settings_reload);
            security_files_reload(&process->security_files);
            callbacks_file_reload(&process->callbacks_file);
        }
        waker->wake(waker);
    }
    if (info.si_pid != getpid())
        atomic_store(&process->stop_signal, info.si_signo);
    waker->wake(waker);
    return NULL;
}

static void lower_setting(const struct process *process, const char *name, uint64_t *setting,
                          uint64_t fitting, uint64_t allowed)
{
    if (*setting <= fitting)
        return;
    log_event(&process->logger, LOG_WARNING,
              "%s is lowered to %" PRIu64 " to fit the limit of %" PRIu64
              " open files; raise ulimit -n for more",
              name, fitting, allowed);
    *setting = fitting;
}

/* Raises the limit on descriptors as far as allowed, and keeps back those for files. The two ports
 * share the rest, and neither can take all of it. */
static enum status fit_connections(struct process *process, struct error *error)
{
    struct settings *settings = &process->settings;
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) < 0)
        return error_system(error, errno, "cannot read the limit on open files");
    if (setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max}) == 0)
        limit.rlim_cur = limit.rlim_max;

    uint64_t allowed = limit.rlim_cur;
    uint64_t for_callbacks = 0;
    if (settings->callbacks_file[0] || settings->callback_hosts[0]) {
        for_callbacks = curl_poster_descriptors(&process->callbacks_file.configs,
                                                minus_u64(allowed, DESCRIPTORS_MIN));
        process->poster = curl_poster_create(for_callbacks);
    }
    if (allowed < DESCRIPTORS_MIN + for_callbacks) {
        error_set(error, STATUS_INVALID, "the limit of %" PRIu64 " open files is too low", allowed);
        return error_hint(error, "raise ulimit -n to %" PRIu64 " or more",
                          DESCRIPTORS_MIN + for_callbacks);
    }
    uint64_t rest = allowed - for_callbacks;
    process->key_descriptors =
        min_u64(max_u64(rest / 32, KEY_DESCRIPTORS_MIN), KEY_DESCRIPTORS_MAX);
    process->socket_pool.size = rest - OWN_DESCRIPTORS - process->key_descriptors;
    uint64_t left = process->socket_pool.size - SERVER_SPARE_CONNECTIONS;
    if (settings->http_port) {
        lower_setting(process, "http-connections", &settings->http_connections,
                      left - min_u64(left / 4, settings->connections_max), allowed);
        left -= min_u64(min_u64(left / 4, HTTP_SOCKETS_KEPT_MAX), settings->http_connections);
    }
    lower_setting(process, "connections-max", &settings->connections_max, left, allowed);
    return STATUS_OK;
}

/* The other half of a container's memory is for the program itself, and for the page cache. */
static void fit_memory(struct process *process)
{
    struct settings *settings = &process->settings;
    uint64_t limit = memory_limit_read("");
    if (settings->memory_is_default && settings->memory_bytes > limit / 2) {
        settings->memory_bytes = max_u64(limit / 2 / MIB, 1) * MIB;
        log_event(&process->logger, LOG_INFO, "memory is %s, half of the cgroup's limit",
                  units_show_size(settings->memory_bytes).text);
    } else if (settings->memory_bytes > limit / 4 * 3) {
        log_event(
            &process->logger, LOG_WARNING,
            "memory is too large for the cgroup's limit of %s; the kernel may kill the broker",
            units_show_size(limit).text);
    }
}

static uint64_t random_seed(struct clock *clock)
{
    uint64_t seed;
    if (getrandom(&seed, sizeof(seed), GRND_NONBLOCK) != sizeof(seed))
        seed = clock->wall_us(clock) ^ (uint64_t)getpid() << 40;
    return seed;
}

static uint64_t resident_bytes(void)
{
    char text[128] = "";
    FILE *file = fopen("/proc/self/statm", "re");
    if (file && !fgets(text, sizeof(text), file))
        text[0] = '\0';
    if (file)
        (void)fclose(file);
    return strtoull(text + strcspn(text, " "), NULL, 10) * (uint64_t)sysconf(_SC_PAGESIZE);
}

static uint64_t step_side_thread(void *context)
{
    const struct side_thread *thread = context;
    return broker_step(thread->broker, thread->role);
}

static void take_reloaded(struct process *process)
{
    if (settings_reload_apply(&process->settings_reload, &process->settings)) {
        process->logger.level = process->settings.log_level;
        broker_settings_changed(process->broker);
    }
    callbacks_file_take_over(&process->callbacks_file);
    struct users *old_users = security_files_take_over(&process->security_files);
    if (old_users) {
        broker_set_users(process->broker, process->security_files.users);
        users_destroy(old_users);
    }
    master_lookup_step(&process->master_lookup, broker_replication_fails(process->broker));
}

static void run_loop(struct process *process)
{
    uint64_t wait_us = broker_step(process->broker, BROKER_LOOP);
    if (!broker_stopped(process->broker)) {
        (void)sd_notify(false, "READY=1");
        log_event(&process->logger, LOG_INFO, "duemq %s is ready on %s with %s, data in %s",
                  DUEMQ_VERSION, address_show(listen_address(&process->settings)).text,
                  process->reactor->name, process->settings.data);
    }

    for (bool stopping = false; !broker_stopped(process->broker);) {
        process->reactor->turn(process->reactor, min_u64(wait_us, SLEEP_US_MAX));
        take_reloaded(process);
        int number = atomic_load(&process->stop_signal);
        if (number && !stopping && !broker_stopped(process->broker)) {
            log_event(&process->logger, LOG_INFO, "stopping on SIG%s", sigabbrev_np(number));
            broker_stop(process->broker);
            stopping = true;
        }
        if (!broker_stopped(process->broker))
            wait_us = broker_step(process->broker, BROKER_LOOP);
    }
}

static enum status with_signal_thread(struct process *process, struct error *error)
{
    pthread_t thread;
    int code = pthread_create(&thread, NULL, await_signals, process);
    if (code != 0)
        return error_system(error, code, "cannot start the thread for signals");
    run_loop(process);
    pthread_kill(thread, SIGINT);
    pthread_join(thread, NULL);

    process->must_reopen = broker_must_reopen(process->broker);
    const struct error *failure = broker_failure(process->broker);
    if (!failure)
        return STATUS_OK;
    *error = *failure;
    return error->status;
}

static const char *thread_name(enum broker_thread role)
{
    if (role >= BROKER_READER)
        return "duemq-reader";
    return role == BROKER_DISPATCH ? "duemq-dispatch" : "duemq-saver";
}

static enum status with_workers(struct process *process, struct error *error)
{
    enum status status = STATUS_OK;
    for (enum broker_thread role = BROKER_DISPATCH;
         role < BROKER_THREAD_COUNT && status == STATUS_OK; role++) {
        struct side_thread *thread = &process->threads[role];
        thread->broker = process->broker;
        thread->role = role;
        status = worker_start(&thread->worker, thread_name(role), step_side_thread, thread, error);
    }
    if (status == STATUS_OK)
        status = with_signal_thread(process, error);
    for (size_t role = BROKER_DISPATCH; role < BROKER_THREAD_COUNT; role++)
        worker_stop(&process->threads[role].worker);
    return status;
}

static enum status with_broker(struct process *process, struct error *error)
{
    char keys_path[sizeof(process->settings.data) + sizeof("/keys")];
    (void)snprintf(keys_path, sizeof(keys_path), "%s/keys", process->settings.data);
    struct rocks_limits key_limits = {process->settings.memory_bytes / 8, process->key_descriptors};
    struct zone_source zones = zone_source_real();
    struct broker_host host = {
        .settings = &process->settings,
        .logger = &process->logger,
        .clock = &process->trusted_clock,
        .disk = &process->folder.disk,
        .key_index = rocks_index_create(keys_path, key_limits, &process->trusted_clock.clock),
        .zones = &zones,
        .net = &process->reactor->net,
        .registry = process->registry,
        .wakers = {[BROKER_LOOP] = &process->reactor->eventfd_waker.waker},
        .users = process->security_files.users,
        .listener = process->listener,
        .further_listener_count = process->further_listener_count,
        .http = process->settings.http_port ? &process->http : NULL,
        .socket_pool = &process->socket_pool,
        .callbacks = &process->callbacks_file.configs,
        .poster = process->poster,
        .tls = &process->security_files.tls,
        .io_name = process->reactor->name,
        .seed = random_seed(&process->clock),
    };
    memcpy(host.further_listeners, process->further_listeners, sizeof(host.further_listeners));
    for (size_t role = BROKER_DISPATCH; role < BROKER_THREAD_COUNT; role++)
        host.wakers[role] = &process->threads[role].worker.waker;
    enum status status = broker_open(&host, &process->broker, error);
    if (status == STATUS_OK) {
        status = with_workers(process, error);
        process->reactor->abandon(process->reactor);
        broker_close(process->broker);
    }
    rocks_index_destroy(host.key_index);
    return status;
}

static enum status with_registry(struct process *process, struct error *error)
{
    if (!process->settings.etcd.urls[0])
        return with_broker(process, error);
    TRY(etcd_open(&process->settings.etcd, &process->reactor->eventfd_waker.waker,
                  &process->registry, error));
    enum status status = with_broker(process, error);
    etcd_close(process->registry);
    return status;
}

static enum status with_http_listener(struct process *process, struct error *error)
{
    struct address address = {process->settings.bind, (uint16_t)process->settings.http_port};
    if (!address.port)
        return with_registry(process, error);
    if (socket_listen(address, &process->http.listener, error) != STATUS_OK) {
        if (error->status == STATUS_BUSY || error->status == STATUS_DENIED)
            error_hint(error, "give another --http-port, or 0 for none; without that flag it is "
                              "the port after --port");
        return error_wrap(error, "cannot serve HTTP");
    }
    enum status status = with_registry(process, error);
    close(process->http.listener);
    return status;
}

/* Does nothing for the port 0. */
static enum status listen_further(struct process *process, uint64_t port, struct error *error)
{
    if (!port)
        return STATUS_OK;
    TRY(socket_listen((struct address){process->settings.bind, (uint16_t)port},
                      &process->further_listeners[process->further_listener_count], error));
    process->further_listener_count++;
    return STATUS_OK;
}

/* A port that a broker.conf only suggests may belong to the old name server still, or to another
 * broker on this machine. */
static enum status open_name_server_port(struct process *process, struct error *error)
{
    struct settings *settings = &process->settings;
    if (listen_further(process, settings->name_server_port, error) == STATUS_OK)
        return STATUS_OK;
    if (!settings->likely_name_server_port)
        return error_hint(error, "DueMQ is its own name server: stop the one on that port, or give "
                                 "--name-server-port another, or 0 for none");
    log_event(&process->logger, LOG_WARNING,
              "%s: %s; clients must name port %" PRIu64 " as their name server", error->message,
              error->cause, settings->port);
    settings->name_server_port = 0;
    return STATUS_OK;
}

static enum status open_vip_port(struct process *process, struct error *error)
{
    struct settings *settings = &process->settings;
    if (listen_further(process, settings->vip_port, error) == STATUS_OK)
        return STATUS_OK;
    if (!settings->likely_vip_port)
        return error_hint(error, "give another --vip-port, or 0 for none");
    log_event(&process->logger, LOG_WARNING,
              "%s: %s; the Dashboard and Java clients up to 4.4.0 need "
              "-Dcom.rocketmq.sendMessageWithVIPChannel=false",
              error->message, error->cause);
    settings->vip_port = 0;
    return STATUS_OK;
}

static enum status open_further_ports(struct process *process, struct error *error)
{
    TRY(open_name_server_port(process, error));
    if (listen_further(process, process->settings.grpc_port, error) != STATUS_OK)
        return error_hint(error, "give --grpc-port another port, or 0 for none");
    return open_vip_port(process, error);
}

static enum status with_further_listeners(struct process *process, struct error *error)
{
    enum status status = open_further_ports(process, error);
    if (status == STATUS_OK)
        status = with_http_listener(process, error);
    while (process->further_listener_count)
        close(process->further_listeners[--process->further_listener_count]);
    return status;
}

static enum status with_listener(struct process *process, struct error *error)
{
    TRY(socket_listen(listen_address(&process->settings), &process->listener, error));
    enum status status = with_further_listeners(process, error);
    close(process->listener);
    return status;
}

static enum status with_folder(struct process *process, struct error *error)
{
    TRY(folder_open(&process->folder, process->settings.data, process->reactor, error));
    enum status status = with_listener(process, error);
    folder_close(&process->folder);
    return status;
}

static enum status open_reactor(struct process *process, struct error *error)
{
    if (process->settings.io != IO_EPOLL) {
        enum status status = reactor_open_uring(&process->reactor, error);
        if (status == STATUS_OK || process->settings.io == IO_URING)
            return status;
        log_event(&process->logger, LOG_WARNING, "falling back to epoll: %s",
                  error_line(error).text);
    }
    return reactor_open_epoll(&process->reactor, error);
}

static enum status with_reactor(struct process *process, struct error *error)
{
    TRY(open_reactor(process, error));
    enum status status = with_folder(process, error);
    process->reactor->close(process->reactor);
    return status;
}

static enum status with_wakers(struct process *process, struct error *error)
{
    for (size_t role = BROKER_DISPATCH; role < BROKER_THREAD_COUNT; role++)
        worker_init(&process->threads[role].worker);
    enum status status = with_reactor(process, error);
    for (size_t role = BROKER_DISPATCH; role < BROKER_THREAD_COUNT; role++)
        worker_deinit(&process->threads[role].worker);
    return status;
}

static enum status with_master_lookup(struct process *process, struct error *error)
{
    TRY(master_lookup_start(&process->master_lookup, &process->settings, &process->logger, error));
    enum status status = with_wakers(process, error);
    while (status == STATUS_OK && process->must_reopen) {
        log_event(&process->logger, LOG_INFO, "reopening the data folder, to follow the master");
        status = with_wakers(process, error);
    }
    master_lookup_stop(&process->master_lookup);
    return status;
}

static enum status configure(struct process *process, int argc, char **argv, struct error *error)
{
    TRY(settings_parse(&process->settings, argc, argv, &process->logger, error));
    process->logger.level = process->settings.log_level;
    process->settings_reload = (struct settings_reload){
        .argc = argc, .argv = argv, .logger = &process->logger, .parsed = process->settings};
    fit_memory(process);
    TRY(callbacks_file_open(&process->callbacks_file, process->settings.callbacks_file,
                            &process->logger, error));
    return security_files_open(&process->security_files, &process->settings, &process->logger,
                               error);
}

int main(int argc, char **argv)
{
    struct process process = {.clock = clock_real(), .http.resident_bytes = resident_bytes};
    struct error error;
    process.logger = (struct logger){stderr, &process.clock, LOG_INFO};
    if (configure(&process, argc, argv, &error) != STATUS_OK) {
        error_print(&error, stderr);
        callbacks_file_close(&process.callbacks_file);
        return error.status == STATUS_BUSY ? EXIT_FAILURE : EXIT_USAGE;
    }
    /* Left to itself, glibc comes to serve the largest messages from its heaps, and keeps them. */
    mallopt(M_MMAP_THRESHOLD, 2 * MIB);
    mallopt(M_TRIM_THRESHOLD, 4 * MIB);
    clock_sync_await(process.settings.clock_wait_ms, &process.logger);
    arrange_signals();
    trusted_clock_init(&process.trusted_clock, &process.clock,
                       boot_id_read(random_seed(&process.clock)));
    json_object_seed(0); /* before threads can race to do it */
    (void)prctl(PR_SET_TIMERSLACK, (unsigned long)TIMER_SLACK_NS);

    enum status status = fit_connections(&process, &error);
    if (status == STATUS_OK)
        status = with_master_lookup(&process, &error);
    settings_reload_deinit(&process.settings_reload);
    curl_poster_destroy(process.poster);
    callbacks_file_close(&process.callbacks_file);
    security_files_close(&process.security_files);
    if (status != STATUS_OK) {
        error_print(&error, stderr);
        return EXIT_FAILURE;
    }
    log_event(&process.logger, LOG_INFO, "stopped cleanly");
    return EXIT_SUCCESS;
}
