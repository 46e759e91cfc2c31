"""Finding one timer, and acting on it."""

import threading
from datetime import UTC, datetime
from urllib.parse import quote
from zoneinfo import ZoneInfo

from client.shell import NEXT_YEAR
from console.browser import ZONE
from console.scenes import TIMERS, TOPIC, schedule, schedule_orders
from harness.timing import HOUR, PATIENCE_S

MARKUP = "<img src=x onerror=alert(1)>/é&key=?"


def test_a_timer_is_shown_moved_and_fired_and_its_history_tells(browser, server, api):
    timer = f"{TIMERS}/{quote(MARKUP, safe='')}"
    api.put(timer, body=f'{{"id":12345678901234567890,"is":"<b>{MARKUP}"}}', delay="30m").ok()
    browser.open(server, "timers?topic=orders")
    browser.click(MARKUP)
    browser.see(f'"id": 12345678901234567890, "is": "<b>{MARKUP}"', "Scheduled")

    browser.click("Move")
    browser.see(f"Move {MARKUP}", "Topic orders", within="dialog")
    browser.click("At a time")
    browser.pick(f"Date and time in {ZONE}", f"{NEXT_YEAR - 2}-12-01T09:00")
    browser.see("is not in the future, so the message is delivered at once", "Deliver now")
    browser.pick(f"Date and time in {ZONE}", f"{NEXT_YEAR}-12-01T09:00")
    browser.see(f"{NEXT_YEAR}-12-01 09:00:00 ({ZONE})", within="dialog")
    browser.confirm("Move", f"to {datetime(NEXT_YEAR, 12, 1):%a %F} 09:00:00")

    due = datetime(NEXT_YEAR, 12, 1, 9, tzinfo=ZoneInfo(ZONE))
    assert api.get(timer).ok()["dueMs"] == due.timestamp() * 1000
    browser.click("Fire now")
    browser.confirm("Fire now", f"Fired {MARKUP}.")
    browser.see("Fired", "Moved", "Scheduled", within=".timeline")
    browser.see("is pending in orders")


def test_timers_that_no_path_can_name_are_changed_too(browser, server, api):
    schedule(api, [{"id": "keyless", "delay": "1h"}, {"key": "..", "delay": "2h"}])
    browser.open(server, "timers?topic=orders")
    browser.click("Cancel", "..")
    browser.confirm("Cancel timer", "Cancelled ..")

    browser.click("keyless")
    browser.see("Handle")
    browser.click("Move")
    browser.pick("Unit", "days")
    browser.confirm("Move", "Moved keyless")

    browser.driver.refresh()
    browser.see("Pending", "in 1 d")
    browser.click("Move")
    browser.type("Delay from now", "0")
    browser.confirm("Deliver now", "Made keyless due now")
    browser.see("No timer with this handle is pending")


def test_a_key_that_is_not_utf_8_is_not_taken_for_one_that_looks_the_same(browser, server, api):
    shown = "order-\N{REPLACEMENT CHARACTER}"
    api.put(f"{TIMERS}/order-%E9", delay="1h", body="in Latin-1").ok()
    schedule(api, [{"key": shown, "delay": "2h", "body": "the other"}])
    browser.open(server, "timers?topic=orders")
    browser.click(shown)
    browser.see("in Latin-1")

    browser.click("Cancel")
    browser.confirm("Cancel timer", "Cancelled")

    assert [each["body"] for each in api.get(f"{TIMERS}?bodies=true").ok()["timers"]] == [
        "the other"
    ]


def test_the_hour_that_comes_twice_is_told_apart_and_kept(browser, server, api):
    day = 7 - datetime(NEXT_YEAR, 11, 7).isoweekday() % 7  # the first Sunday
    first_ms = int(datetime(NEXT_YEAR, 11, day, 5, 30, tzinfo=UTC).timestamp() * 1000)
    second_ms = first_ms + HOUR
    schedule(api, [{"key": "first", "dueMs": first_ms}, {"key": "second", "dueMs": second_ms}])
    browser.use_zone("America/New_York")
    browser.open(server, "timers?topic=orders")
    browser.see("01:30:00 UTC-4", "01:30:00 UTC-5")

    browser.open(server, f"timers?topic=orders&from={second_ms}")
    browser.see("1 timer")
    browser.type("Key starts with", "f\n")
    browser.see("No timer matches", "01:30:00 UTC-5")
    browser.click("Clear")
    browser.click("Move", "second")
    browser.click("At a time")
    browser.pick("Date and time in America/New_York", f"{NEXT_YEAR}-11-{day:02}T01:45")
    browser.confirm("Move", "01:45:00 UTC-5")

    assert api.get(f"{TIMERS}/second").ok()["dueMs"] == second_ms + HOUR // 4


def test_a_dialog_changes_only_what_was_edited(browser, server, api):
    api.put(f"{TIMERS}/digest", every="1h", times=5).ok()
    api.patch("/v1/groups/billing", retries=1).ok()

    browser.open(server, "timers?topic=orders&key=digest")
    browser.click("Change rule")
    browser.type("Every", "2h")
    api.patch(f"{TIMERS}/digest", times=3).ok()
    browser.confirm("Change rule", "Changed the rule")
    browser.click("orders")
    browser.click("Rate and expiry")
    browser.type("Expire after", "1h")
    api.patch(TOPIC, rate=50).ok()
    browser.confirm("Save", "Saved")
    browser.open(server, "groups?group=billing")
    browser.click("Change: settings")
    browser.type("Back-off", "90s")
    api.patch("/v1/groups/billing", retries=7).ok()
    browser.confirm("Save", "Saved")

    repeat, topic = api.get(f"{TIMERS}/digest").ok(), api.get(TOPIC).ok()
    group = api.get("/v1/groups/billing").ok()
    assert (repeat["every"], repeat["times"]) == ("2h", 3)
    assert (topic["expire"], topic["rate"]) == ("1h", 50)
    assert (group["backoffMs"], group["retries"]) == (90_000, 7)


def test_an_act_follows_the_key_after_someone_else_has_moved_it(browser, server, api, proxy):
    schedule_orders(api, 2)
    browser.open(proxy, "timers?topic=orders")
    browser.click("Cancel", "order-0")
    browser.see("Topic orders", within="dialog")
    proxy.passes = lambda method, path: method != "GET"  # so the page knows only the old handle

    api.patch(f"{TIMERS}/order-0", delay="5h").ok()

    browser.confirm("Cancel timer", "Cancelled order-0")
    api.get(f"{TIMERS}/order-0").refused("not_pending")


def test_an_act_that_comes_too_late_says_that_it_changed_nothing(browser, server, api, proxy):
    schedule_orders(api, 2)
    browser.open(proxy, "timers?topic=orders")
    browser.click("Cancel", "order-0")
    api.delete(f"{TIMERS}/order-0").ok()
    browser.see("no longer pending", within="dialog")
    browser.click("Close")

    browser.click("Fire now", "order-1")
    browser.see("Topic orders", within="dialog")
    proxy.passes = lambda method, path: method != "GET"
    api.delete(f"{TIMERS}/order-1").ok()

    browser.confirm("Fire now", "Nothing was changed", "cancelled")


def test_an_act_shows_progress_and_a_lost_answer_may_have_had_effect(browser, api, proxy):
    schedule_orders(api, 1)
    lost = threading.Event()
    proxy.passes = lambda method, path: method == "GET" or not lost.wait(PATIENCE_S)
    browser.open(proxy, "timers?topic=orders")
    browser.click("Cancel", "order-0")

    browser.click("Cancel timer")

    browser.see("Working…")
    assert not browser.find("Go back").is_enabled()
    lost.set()
    browser.see("Cancel order-0", "may or may not have been made", within=".notice")
    browser.see("No timer is pending")


def test_a_search_offers_near_matches_and_other_topics(browser, server, api):
    schedule_orders(api, 12)
    schedule(api, [{"key": "refund-9", "delay": "1h"}], "refunds")
    api.delete("/v1/topics/refunds/timers/refund-9").ok()
    browser.open(server, "timers?topic=orders")

    browser.search("order-7 ")
    browser.see("“order-7 ” is pending in orders", "Did you mean", "order-7 orders Pending")
    browser.search("refund-9")
    browser.see("refund-9 refunds Cancelled", "Searched 2 topics")
    browser.search("ORDER-1")
    browser.see("Similar keys", "order-11")
    browser.search("unheard-of")
    browser.see("Nothing was found for “unheard-of”")
    browser.click("Overview")
    browser.search("order-3")
    browser.see("Found", "order-3 orders Pending")


def test_a_late_answer_does_not_replace_a_newer_search(browser, api, proxy):
    schedule(api, ({"key": key, "delay": "1h", "body": f"{key} body"} for key in ("slow", "quick")))
    asked, released = threading.Event(), threading.Event()
    proxy.passes = lambda method, path: (
        "key=slow" not in path or asked.set() or released.wait(PATIENCE_S)
    )
    browser.open(proxy, "timers?topic=orders")
    browser.search("slow")
    assert asked.wait(PATIENCE_S)
    browser.search("quick")
    browser.see("quick body")
    browser.run("""window.texts = [];
        new MutationObserver(() => texts.push(document.body.innerText))
          .observe(document.body, {subtree: true, childList: true, characterData: true});""")

    released.set()

    api.patch(f"{TIMERS}/quick", delay="5h").ok()
    browser.see("Moved")
    assert not any("slow body" in text for text in browser.run("return texts"))


def test_a_repeat_is_previewed_and_each_act_says_what_it_does_to_the_series(browser, server, api):
    api.put(TOPIC).ok()
    browser.open(server, "timers?topic=orders")
    browser.click("Schedule a timer")
    browser.click("By cron rule")
    browser.type("Key", "digest")
    browser.type("Cron rule", "0 25 * * *")
    browser.see("hour", within="dialog .bad")
    browser.type("Cron rule", "30 9 * * MON")
    browser.type("Runs", "4")
    browser.wait(lambda: browser.text("dialog ol").count("09:30:00") == 4, "four runs")
    browser.confirm("Schedule", "Scheduled for Mon")
    browser.click("Show the timer")
    browser.see("Rule 30 9 * * MON Zone Asia/Tokyo Runs left 4", "Next runs")
    planned = api.get(f"{TIMERS}/digest").ok()["nextMs"]

    browser.click("Fire now")
    browser.see("goes on at its planned times, with 3 runs left")
    browser.confirm("Fire now", "Fired digest", "3 runs left")
    browser.see("Runs left 3")
    assert api.get(f"{TIMERS}/digest").ok()["nextMs"] == planned[:3]
    browser.click("Skip next run")
    browser.confirm("Skip", "Skipped a run")
    assert api.get(f"{TIMERS}/digest").ok()["dueMs"] == planned[1]
    browser.click("Change rule")
    browser.click("At an interval")
    browser.type("Every", "2h")
    browser.see("replaces all the runs")
    browser.confirm("Change rule", "Changed the rule")
    browser.click("Move")
    browser.see("All later runs shift too: they follow every 2h")
    browser.click("Go back")
    browser.click("Cancel")
    browser.confirm("Cancel timer", "The whole repeat ends")
