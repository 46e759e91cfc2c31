"""Consumer groups, their dead letters, and callbacks."""

import pytest

from client.shell import Duectl
from console.scenes import TOPIC, dead_keys, kill, schedule
from harness.timing import wait_for


def test_dead_letters_are_searched_selected_resent_and_discarded(browser, server, api):
    kill(api, "billing", "a", "b", "c", "d")
    browser.open(server, "groups")
    browser.see("billing 0 0 \N{EN DASH} 0 0 4")
    browser.click("billing")
    browser.see("a orders no stock for a", "4 dead letters", "Lag 0")
    assert "%DLQ%" not in browser.text()
    browser.click("c")
    browser.see("about c", within="dialog")
    browser.click("Close")

    browser.click("Select b")
    browser.click("Select d")
    browser.click("Resend 2 selected")
    browser.see("Resend dead letters of billing", "2 letters: ")
    browser.confirm("Resend", "Resent 2 dead letters of billing")
    assert dead_keys(api, "billing") == ["a", "c"]
    browser.type("Key", "c \n")
    browser.click("Discard matching")
    browser.confirm("Discard", "Discarded 1 dead letter")

    browser.see("No dead letter has the key “c”")
    assert dead_keys(api, "billing") == ["a"]
    browser.click("Clear")
    kill(api, "billing", "later")
    browser.see("no stock for later")


def test_dead_letters_of_every_queue_are_paged_through(browser, server, api):
    kill(api, "billing", "first")
    letters = "%25DLQ%25billing"
    api.put(f"/v1/topics/{letters}", queues=2).ok()
    schedule(api, ({"id": f"letter-{n}", "queue": n % 2} for n in range(59)), letters)
    browser.open(server, "groups?group=billing")
    browser.see("60 dead letters · Page 1 of 2", "letter-1 ")

    browser.click("Next")
    browser.see("Page 2 of 2", "letter-57")
    browser.click("Select all on this page")
    browser.click("Discard 10 selected")
    browser.confirm("Discard", "Discarded 10")

    browser.click("Previous")
    browser.see("50 dead letters", "first")


def test_resending_letters_that_are_gone_says_so(browser, server, api):
    kill(api, "billing", "a")
    browser.open(server, "groups?group=billing")
    browser.click("Select a")
    browser.click("Resend 1 selected")

    api.post("/v1/groups/billing/dead-letters/discard").ok()

    browser.confirm("Resend", "Nothing was resent")


def test_a_dialog_goes_with_its_page(browser, server, api):
    kill(api, "billing", "a")
    kill(api, "shipping", "b")
    browser.open(server, "groups?group=shipping")
    browser.see("no stock for b")
    browser.open(server, "groups?group=billing")
    browser.see("no stock for a")
    browser.click("Discard all")
    browser.see("Discard dead letters of billing")

    browser.driver.back()

    browser.see("no stock for b")
    assert not browser.has_dialog()


def test_a_group_is_paused_set_and_replayed(browser, server, api):
    schedule(api, [{"body": "x"}] * 3)
    api.post(f"{TOPIC}/groups/billing/receive").ok()
    lag = Duectl(server.address).json("group", "show", "billing")["lag"]
    browser.open(server, "groups?group=billing")
    browser.see(f"Lag {lag} ", f"orders * 4 {lag}")

    browser.click("Pause")
    browser.confirm("Pause", "Paused billing")
    browser.click("Change: settings")
    browser.type("Retries", "3")
    browser.type("Back-off", "90s")
    browser.confirm("Save", "Saved")
    browser.see("Retries 3 Back-off 1 min 30 s, doubling")
    browser.click("Replay")
    browser.click("Skip to the end")
    browser.see("billing skips every message")
    browser.confirm("Skip", "from the end")

    group = api.get("/v1/groups/billing").ok()
    assert (group["paused"], group["retries"], group["lag"]) == (True, 3, 0)


@pytest.mark.long
def test_every_group_can_be_reached(browser, server, api):
    for number in range(210):
        api.patch(f"/v1/groups/group-{number:03}", retries=1).ok()

    browser.open(server, "groups?page=5")

    browser.see("210 groups · Page 5 of 5", "group-209")
    browser.type("Name contains", "UP-20\n")
    browser.see("10 groups", "group-200")


def test_a_callback_is_added_and_shows_its_failures(browser, server, api):
    browser.open(server, "callbacks")
    browser.click("Add a callback")
    browser.type("Name", "hook")
    browser.type("Topic", "orders")
    browser.type("URL", "http://localhost/hook")
    browser.click("Add")
    browser.see("callback-hosts", within="dialog .bad")
    browser.type("URL", f"http://{server.host}:{server.port + 1}/nowhere")
    browser.confirm("Add", "never shown again: whsec_")

    def fails():
        schedule(api, [{"body": "x"}])
        return "lastFailure" in api.get("/v1/callbacks/hook").ok()

    wait_for(fails, "a failed post")
    browser.see("Last failure", "404")
    browser.click("Change: hook")
    browser.type("Retries", "2")
    browser.confirm("Save", "Saved")
    browser.click("Pause: hook")
    browser.confirm("Pause", "Paused hook")
    callback = api.get("/v1/callbacks/hook").ok()
    assert (callback["state"], callback["retries"]) == ("paused", 2)
    browser.click("Delete: hook")
    browser.confirm("Delete", "Deleted hook")
    browser.see("No callbacks yet")
