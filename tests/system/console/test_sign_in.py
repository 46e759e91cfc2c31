"""Users and their rights, over TLS."""

from console.scenes import kill, schedule_orders


def test_a_user_signs_in_and_is_offered_only_what_it_may_do(
    browser, new_broker, users_file, certificate, visit
):
    server = new_broker(users_file=users_file, tls_cert_file=certificate).start()
    schedule_orders(visit(server, "boss"), 1)
    kill(visit(server, "boss"), "readers", "a")
    browser.open(server, "timers?topic=orders", "https")
    browser.sign_in("billing", "guess")
    browser.see("The user or the password is wrong")
    browser.picture("sign-in")

    browser.sign_in("billing")

    browser.see("billing Sign out", "order-0")
    for name in ("Move", "Fire now", "Cancel all", "Pause", "Schedule a timer"):
        assert not browser.find(name).is_enabled()
    browser.open(server, "groups?group=readers", "https")
    browser.driver.refresh()
    assert not browser.find("Discard all").is_enabled()
    browser.click("Sign out")
    browser.driver.refresh()
    browser.sign_in("boss")
    browser.click("Discard all")
    browser.confirm("Discard", "Discarded 1")
    browser.open(server, "timers?topic=orders&key=order-0", "https")
    browser.click("Cancel")
    browser.confirm("Cancel timer", "Cancelled order-0")
    browser.see("by boss")


def test_rights_are_reported_and_a_script_gets_no_challenge(new_broker, users_file, visit):
    server = new_broker(users_file=users_file).start()
    path = "/v1/rights?topic=orders&group=readers"

    def granted(user):
        rights = visit(server, user).get(path).ok()
        assert rights.pop("user") == user
        return {name for name, has in rights.items() if has}

    assert granted("shop") == {"send"}
    assert granted("billing") == {"read", "consume"}
    assert granted("boss") == {"admin", "send", "read", "consume", "clear"}
    reply = visit(server).raw("GET", path, headers={"X-Requested-With": "XMLHttpRequest"})
    assert (reply.status, reply.headers["WWW-Authenticate"]) == (401, None)
