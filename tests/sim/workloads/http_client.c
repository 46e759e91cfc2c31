#include "tests/sim/workloads/http_client.h"

struct http_client http_connect(struct node *node)
{
    struct sim *sim = node->sim;
    struct stream_quality quality = {.delay_us = 100, .buffer_bytes = MIB, .split_one_in = 2};
    struct http_client client = {
        sim, .end = stream_open(&sim->agenda, quality, random_next(&sim->random))};
    client.end->address = (struct address){IP_LOOPBACK, 40000};
    SIM_CHECK(sim, sim_net_admit_http(&node->net, client.end->peer), "the HTTP port is closed");
    return client;
}

void http_disconnect(struct http_client *client)
{
    stream_close(client->end);
    buffer_deinit(&client->input);
    buffer_deinit(&client->response);
}

void http_send_text(struct http_client *client, const char *text)
{
    for (struct bytes rest = bytes_of_text(text); rest.size;) {
        int size = stream_write(client->end, rest);
        SIM_CHECK(client->sim, size > 0, "an HTTP request cannot be written");
        rest = bytes_after(rest, (size_t)size);
    }
}

void http_send(struct http_client *client, const char *line, const char *body)
{
    char text[512];
    (void)snprintf(text, sizeof(text),
                   "%s HTTP/1.1\r\nContent-Type: application/json\r\nContent-Length: %zu\r\n\r\n%s",
                   line, strlen(body), body);
    http_send_text(client, text);
}

bool http_take_response(struct http_client *client)
{
    while (!client->ended && stream_readable(client->end)) {
        int size = stream_read(client->end, buffer_reserve(&client->input, 4 * KIB), 4 * KIB);
        client->ended = size <= 0;
        client->input.size += client->ended ? 0 : (size_t)size;
    }
    buffer_printf(&client->input, "%s", "");
    const char *text = (const char *)client->input.data;
    const char *head_end = strstr(text, "\r\n\r\n");
    if (!head_end)
        return false;
    const char *length = strstr(text, "Content-Length: ");
    size_t size = (size_t)(head_end + 4 - text) +
                  (length && length < head_end ? strtoul(length + 16, NULL, 10) : 0);
    if (size > client->input.size)
        return false;
    client->response.size = 0;
    buffer_printf(&client->response, "%.*s", (int)size, text);
    buffer_drop(&client->input, size);
    return true;
}
