#include <criterion/criterion.h>

#include "base/check.h"
#include "base/io/address.h"
#include "base/random.h"

Test(address, what_is_shown_reads_back)
{
    struct random random = {1};
    for (int round = 0; round < 2000; round++) {
        uint8_t bytes[16];
        for (size_t i = 0; i < sizeof(bytes); i++)
            bytes[i] = random_next(&random) % 3 ? 0 : (uint8_t)random_next(&random);
        struct address address = {ip_of_bytes(bytes_of(bytes, round % 2 ? 16 : 4)),
                                  (uint16_t)random_next(&random)};
        struct address_text shown = address_show(address);
        struct address read;
        cr_assert(address_read(bytes_of_text(shown.text), &read), "%s", shown.text);
        cr_assert(address_equal(read, address), "%s", shown.text);
    }
}

Test(address, a_mapped_address_is_plain_ipv4)
{
    struct ip ip;
    cr_assert(ip_read(BYTES("::ffff:127.0.0.1"), &ip));
    cr_assert(ip_equal(ip, IP_LOOPBACK));
}

Test(address, only_loopback_is_loopback)
{
    const char *texts[] = {"127.0.0.9", "::1", "[::1]", "::", "7f00::1", "::2", "0.0.0.1"};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        struct ip ip;
        cr_assert(ip_read(bytes_of_text(texts[i]), &ip));
        cr_assert_eq(ip_is_loopback(ip), i < 3, "%s", texts[i]);
    }
}

Test(address, an_ipv6_address_needs_brackets_before_a_port)
{
    const char *texts[] = {"fd00::1:9876", "[fd00::1]", "10.0.0.1", "10.0.0.1:", "[::1]:65536", ""};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        cr_assert_not(address_read(bytes_of_text(texts[i]), &(struct address){0}), "%s", texts[i]);
}
