"""Every page, empty and full, on a desktop in light colours and on a phone in dark ones."""

import json
import random

import pytest

from console.browser import DESKTOP, PHONE
from console.scenes import TIMERS, TOPIC, kill, schedule
from harness import axe
from harness.timing import DAY, HOUR

AUDIT = """
const done = arguments[0];
axe.run({resultTypes: ["violations"]}).then(({violations}) => done(violations
  .filter(({impact}) => impact === "serious" || impact === "critical")
  .map(({id, nodes}) => `${id}: ${nodes[0].html} ${nodes[0].failureSummary}`)));
"""

# Figures that are broken over two lines, and whatever needs scrolling sideways.
MISFITS = """
const lines = (cell) => {
  const range = new Range();
  range.selectNodeContents(cell);
  return range.getBoundingClientRect().height / parseFloat(getComputedStyle(cell).lineHeight);
};
const all = (selector) => [...document.querySelectorAll(selector)];
const overflows = (box) => box.scrollWidth > box.clientWidth + 1;
return [...all("td.number, td .pill, .tiles dt + dd").filter((cell) => lines(cell) > 1.6),
        ...all("html, dialog, .card, .tiles > div").filter(overflows)]
  .map((element) => element.outerHTML.slice(0, 200));
"""

# A name, an address, a text that shows that it has loaded, and what to click then.
EMPTY = [
    ("overview", "overview", "Nothing is scheduled"),
    ("topics", "timers", "No topics yet"),
    ("groups", "groups", "No consumer groups"),
    ("callbacks", "callbacks", "No callbacks"),
]
FULL = [
    ("overview", "overview", "in the next hour"),
    ("topics", "timers", "4 topics"),
    ("timers", "timers?topic=orders", "Page 1 of"),
    ("repeat", "timers?topic=orders&key=weekly-digest", "Moved"),
    ("history", "timers?topic=orders&key=order-901", "Its last firing"),
    ("search", "timers?topic=orders&key=ORDER-1001", "Similar keys"),
    ("groups", "groups", "3 groups"),
    ("group", "groups?group=billing", "no stock", "Select order-902"),
    ("callbacks", "callbacks", "Last failure"),
    ("cluster", "cluster", "Up for"),
    ("move", "timers?topic=orders&key=weekly-digest", "Next runs", "Move", "At a time"),
    ("schedule", "timers?topic=escrow", "Page 1 of", "Schedule a timer", "By cron rule"),
    ("in-bulk", "timers?topic=orders&prefix=order-10", "100 timers", "Cancel matching"),
    ("letter", "groups?group=billing", "no stock", "order-901"),
]


def fill(server, api):
    chance = random.Random(8)
    kill(api, "billing", "order-901", "order-902", "order-903")
    api.post(f"{TOPIC}/groups/shipping/receive").ok()
    schedule(api, [{"body": "waiting"}] * 93)
    for topic, noun, count, ahead_ms in (
        ("orders", "order", 1000, lambda: chance.triangular(0.05, 0.98, 0.3) * HOUR),
        ("reminders", "visit", 500, lambda: chance.uniform(0.1, 9) * HOUR),
        ("escrow", "deal", 200, lambda: chance.uniform(2, 300) * DAY),
        ("warranties", "serial", 7, lambda: 700 * DAY),
    ):
        items = (
            {"key": f"{noun}-{1000 + n}", "delayMs": int(ahead_ms()), "tag": "unpaid"}
            for n in range(count)
        )
        schedule(api, items, topic)
    body = json.dumps({"user": 17, "sections": ["orders", "refunds"], "draft": False})
    rule = {"cron": "0 9 * * MON", "zone": "Europe/Berlin", "times": 12, "expire": "1h"}
    api.put(f"{TIMERS}/weekly-digest", body=body, properties={"tenant": "acme"}, **rule).ok()
    api.patch(f"{TIMERS}/weekly-digest", skip=True).ok()
    api.put(f"{TIMERS}/{'long-key-' * 12}", every="2m").ok()
    api.patch("/v1/topics/reminders", rate=200).ok()
    api.patch("/v1/topics/escrow", paused=True).ok()
    nowhere = f"http://{server.host}:{server.port + 1}/hooks/escrow"
    api.put("/v1/callbacks/notify", topic="warranties", url=nowhere).ok()
    schedule(api, [{"body": "x"}], "warranties")


@pytest.mark.parametrize(
    "pages",
    [pytest.param(EMPTY, id="empty"), pytest.param(FULL, id="full", marks=pytest.mark.long)],
)
def test_every_page_fits_its_screen_and_passes_axe(browser, server, api, pages, request):
    if pages is FULL:
        fill(server, api)
    browser.open(server)
    browser.run(axe.script())
    findings = {}

    for name, address, loaded, *clicks in pages:
        browser.open(server, address)
        browser.see(loaded)
        for control in clicks:
            browser.click(control)
        browser.see_no("Loading…")
        for screen, colours in ((PHONE, "dark"), (DESKTOP, "light")):
            browser.resize(*screen)
            browser.use_colours(colours)
            browser.picture(f"{request.node.callspec.id}-{name}-{screen[0]}")
            if found := browser.run(MISFITS) + browser.driver.execute_async_script(AUDIT):
                findings[name, screen] = found

    assert findings == {}
