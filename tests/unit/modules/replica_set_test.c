/* How a node's HTTP port reaches the other nodes, so that they can redirect HTTP clients to it. */
#include <criterion/criterion.h>

#include "broker/cluster/repl_msg.h"

static const struct node master = {
    .id = 1, .address = {{.bytes = {10, 0, 0, 1}}, 10911}, .http_port = 8080, .in_sync = true};

static struct master_addresses after_storing(struct node node)
{
    struct replica_set stored = replica_set_led_by(&(struct replica_set){.group = 7}, node);
    struct buffer text = {0};
    struct error error;
    replica_set_encode(&text, &stored);
    cr_assert_eq(replica_set_decode(buffer_bytes(&text), &stored, &error), STATUS_OK);
    buffer_deinit(&text);
    return replica_set_master_addresses(&stored);
}

Test(replica_set, names_the_http_port_on_the_host_that_routes_name)
{
    cr_assert_str_eq(address_show(after_storing(master).main).text, "10.0.0.1:10911");
    cr_assert_str_eq(address_show(after_storing(master).http).text, "10.0.0.1:8080");

    struct node advertised = master;
    advertised.advertise.ip = ip_of_ipv4(0x0A000009);
    cr_assert_str_eq(address_show(after_storing(advertised).http).text, "10.0.0.9:8080");
}

Test(replica_set, a_record_of_the_older_release_names_no_http_address)
{
    struct bytes text =
        BYTES("{\"v\":1,\"group\":\"0000000000000007\",\"epoch\":1,\"version\":1,"
              "\"elected\":false,\"opened\":true,\"master\":\"0000000000000001\",\"nodes\":["
              "{\"node\":\"0000000000000001\",\"address\":\"10.0.0.1:10911\","
              "\"advertise\":\"0.0.0.0:0\",\"inSync\":true}]}");
    struct replica_set old;
    struct error error;
    cr_assert_eq(replica_set_decode(text, &old, &error), STATUS_OK);
    cr_assert_eq(replica_set_master_addresses(&old).main.port, 10911);
    cr_assert(address_equal(replica_set_master_addresses(&old).http, (struct address){0}));

    struct replica_set upgraded = old;
    upgraded.nodes[0].http_port = 8080;
    cr_assert_not(replica_set_says_same(&old, &upgraded), "the master must record the port");
}

Test(replica_set, a_slave_states_its_http_port_when_it_connects)
{
    struct buffer out = {0};
    struct frame_writer writer =
        repl_msg_begin(&out, (struct repl_msg){.code = REQUEST_DUE_FOLLOW, .node = master});
    frame_end(&writer);

    struct buffer scratch = {0};
    struct frame frame;
    struct repl_msg greeting;
    struct bytes rest;
    struct error error;
    cr_assert_eq(frame_decode(buffer_bytes(&out), &frame, &scratch, &error), STATUS_OK);
    cr_assert_eq(repl_msg_decode(&frame, &greeting, &rest, &error), STATUS_OK);
    cr_assert_eq(greeting.node.http_port, 8080);
    buffer_deinit(&scratch);
    buffer_deinit(&out);
}
