"""The overview, and the verdict that is on every page."""

from client.shell import Duectl
from console.scenes import TIMERS, TOPIC, schedule
from harness.timing import wait_for


def test_an_empty_broker_says_what_to_do_first(browser, server, api):
    browser.open(server)
    browser.see("Nothing is scheduled yet", "Healthy", f"NAMESRV_ADDR={server.address}")

    browser.click("Schedule a timer")
    browser.type("Topic", "orders")
    browser.type("Key (optional)", "first")
    browser.type("Body", "hello")
    browser.see("This creates it", "Due ", "(Asia/Tokyo), in 1 h")
    browser.confirm("Schedule", "Scheduled for")

    browser.see("Pending 1 ", "Falling due")
    assert api.get(f"{TIMERS}/first").ok()["body"] == "hello"


def test_the_chart_counts_what_is_ahead_and_leads_to_it(browser, server, api):
    delays = ["30m", "30m", "5h", "20d", "364d", "368d"]
    schedule(api, ({"key": f"k{i}-{delay}", "delay": delay} for i, delay in enumerate(delays)))
    schedule(api, [{"delay": "3h"}], "reminders")
    api.patch(TOPIC, paused=True).ok()
    api.put(f"{TIMERS}/held", delay="1ms").ok()
    wait_for(lambda: api.get("/v1/cluster").ok()["held"], "a held timer")
    pending = Duectl(server.address).json("health")["pending"]

    browser.open(server)

    browser.see(f"Pending {pending} 1 held Overdue 0", "orders Paused 7")
    browser.see("2 in the next hour, and 5 later. 1 already due")
    browser.click("Year")
    browser.see("6 in the next 365 days, and 1 later")
    browser.click("Hour")
    browser.see("2 in the next hour")
    browser.driver.find_element("css selector", ".bars a").click()
    browser.see("Timers due from", "orders 2")
    assert "reminders" not in browser.text()
    browser.click("orders")
    browser.see("k0-30m", "k1-30m", "2 timers")
    assert "k2-5h" not in browser.text()


def test_every_page_has_the_verdict_of_duectl(browser, server, api):
    api.put(f"{TIMERS}/a", delay="1h").ok()
    server.restart(disk_reserve="1000000GB")
    line = Duectl(server.address).start("health").communicate()[0].decode()
    word, _, problems = line.strip().partition(" - ")
    assert word == "CRITICAL"

    for page in ("overview", "timers?topic=orders", "groups", "callbacks", "cluster"):
        browser.open(server, page)
        browser.see("Critical", *problems.split("; "), within=".health")


def test_old_figures_are_marked_until_the_broker_is_back(browser, server, api, proxy):
    api.put(f"{TIMERS}/a", delay="1h").ok()
    browser.open(proxy)
    browser.see("Healthy", "Pending 1 ")

    proxy.passes = lambda method, path: False

    browser.see("Unknown", "a proxy gave status 502", "Old figures, as of", "Pending 1 ")
    browser.picture("outage")
    browser.run("location.hash = 'timers?topic=orders'")
    browser.see("does not answer", within="section")
    proxy.passes = lambda method, path: True
    browser.see("Healthy", "1 timer")
    browser.see_no("does not answer")
