"""A topic's page: paging, filters, changes in bulk, and pausing."""

from selenium.webdriver import Keys

from console.scenes import TIMERS, TOPIC, schedule_orders


def keys(browser):
    return browser.text("td.main").split()


def test_the_page_and_the_filters_are_in_the_address(browser, server, api):
    schedule_orders(api, 120)
    browser.open(server, "timers")
    browser.click("orders")
    browser.see("120 timers · Page 1 of 3")
    browser.click("Next")
    browser.see("Page 2 of 3")
    browser.click("Next")
    browser.see("order-119")

    browser.driver.refresh()

    browser.see("Page 3 of 3", "order-100")
    browser.click("Previous")
    browser.see("Page 2 of 3", "order-50")
    browser.driver.back()
    browser.see("Page 3 of 3", "order-100")
    browser.type("Key starts with", " order-11")
    browser.type("Tag", "even\n")
    browser.see("5 timers")
    browser.driver.refresh()
    browser.see("5 timers", "order-118")
    assert keys(browser) == [f"order-{n}" for n in range(110, 120, 2)]
    browser.pick("Due before", "0027-01-01T09:00")  # would otherwise count as no limit
    assert not browser.run("return arguments[0].checkValidity()", browser.find("Due before"))
    browser.pick("Due before", "2001-01-01T09:00")
    browser.click("Filter")
    browser.see("No timer matches", "“order-11”, with the tag “even”, due before 2001-01-01 09:00")


def test_the_list_follows_the_broker_and_keeps_the_focus(browser, server, api):
    schedule_orders(api, 3)
    browser.open(server, "timers?topic=orders")
    browser.type("Tag", "half typed")
    browser.run("arguments[0].focus()", browser.find("Move", "order-1"))

    api.patch(f"{TIMERS}/order-0", fire=True).ok()
    api.patch(f"{TIMERS}/order-1", delay="9h").ok()

    browser.wait(lambda: keys(browser) == ["order-2", "order-1"], "the new order")
    assert browser.run("return document.activeElement.ariaLabel") == "Move: order-1"
    assert browser.find("Tag").get_property("value") == "half typed"
    server.stop()
    browser.see("Old figures", "order-2", within="section")
    server.start()
    browser.see_no("Old figures")


def test_a_dialog_works_by_keyboard(browser, server, api):
    schedule_orders(api, 1)
    browser.open(server, "timers?topic=orders")
    browser.wait(browser.find("Move", "order-0").is_enabled, "the user's rights")
    browser.find("Move", "order-0").send_keys(Keys.ENTER)
    browser.see("Topic orders", within="dialog")

    browser.press(Keys.RIGHT)
    browser.see("Date and time")
    browser.press(Keys.TAB, Keys.BACKSPACE)
    browser.see("Choose a time")
    browser.press("12")  # the rest of the date is still there
    browser.see_no("Choose a time")
    browser.press(Keys.ESCAPE)

    browser.wait(lambda: not browser.has_dialog(), "the dialog to close")
    assert browser.run("return document.activeElement.ariaLabel") == "Move: order-0"


def test_a_change_in_bulk_is_counted_first(browser, server, api):
    schedule_orders(api, 30)
    browser.open(server, "timers?topic=orders&prefix=order-1")

    browser.click("Cancel matching")
    browser.see("orders has 11 timers whose key starts with “order-1”", "cannot be undone")
    assert api.get(TOPIC).ok()["timers"]["pending"] == 30
    browser.confirm("Cancel 11 timers", "Cancelled 11 timers of orders")

    browser.click("Clear")
    browser.click("Fire all")
    assert not browser.find("Fire 19 timers").is_enabled()
    browser.type("Type orders to confirm", "orders")
    browser.confirm("Fire 19 timers", "Fired 19 timers")
    browser.see("No timer is pending", "Finished 19 Cancelled 11")


def test_a_topic_is_paused_paced_and_resumed(browser, server, api):
    schedule_orders(api, 2)
    browser.open(server, "timers?topic=orders")
    browser.click("Pause")
    browser.confirm("Pause", "Paused orders")
    browser.click("Fire now", "order-0")
    browser.see("is held until orders is resumed")
    browser.confirm("Fire now", "It is held")
    browser.see("Held", within="tbody")

    browser.click("Rate and expiry")
    browser.type("Timers a second, at most", "200")
    browser.type("Expire after", "1h")
    browser.confirm("Save", "Saved")
    browser.click("Resume")
    browser.see("1 held timer will fire at 200 a second")
    browser.confirm("Resume", "Resumed orders")

    browser.see("200/s at most", "Expires after 1h", "Finished 1")
    assert not api.get(TOPIC).ok().get("paused")
