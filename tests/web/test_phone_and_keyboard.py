"""These tests use the page in Chromium at a phone's width, by keyboard alone, and in print."""

from agent.records import LabResult
from agent.service.requests import AddResult
from tests.web.browsing import expect, fill, open_logged_in, open_page
from tests.web.gateway import NOW, TAGS, free_lime, running

PHONE = {"viewport": {"width": 390, "height": 844}, "has_touch": True, "is_mobile": True}

# This lists the text and controls that stick out of their card or overlap, and the buttons too small to tap.
LAYOUT_FAULTS = """() => {
  const faults = [];
  for (const card of document.querySelectorAll("main > *")) {
    const controls = [...card.querySelectorAll("button, input, select")];
    const pieces = controls.map((control) => [control, control.getBoundingClientRect()]);
    const walker = document.createTreeWalker(card, NodeFilter.SHOW_TEXT);
    while (walker.nextNode()) {
      const text = walker.currentNode;
      if (!text.data.trim() || text.parentElement.closest("button, select")) continue;
      const range = document.createRange();
      range.selectNode(text);
      for (const line of range.getClientRects()) pieces.push([text, line]);
    }
    const edge = card.getBoundingClientRect();
    const shown = pieces.filter(([, box]) => box.width > 0);
    shown.forEach(([node, box], place) => {
      if (box.left < edge.left - 1 || box.right > edge.right + 1) faults.push(`outside: ${node.textContent}`);
      if (node.tagName === "BUTTON" && box.height < 40) faults.push(`small: ${node.textContent}`);
      for (const [other, beside] of shown.slice(place + 1)) {
        const across = Math.min(box.right, beside.right) - Math.max(box.left, beside.left);
        const down = Math.min(box.bottom, beside.bottom) - Math.max(box.top, beside.top);
        const overlaps = other !== node && across > 1 && down > 5;
        if (overlaps) faults.push(`overlap: ${node.textContent} | ${other.textContent}`);
      }
    });
  }
  return faults;
}"""


def add_result(gateway, value, seconds_ago, comment=""):
    result = LabResult("free_lime", value, NOW - seconds_ago, NOW, comment=comment)
    gateway.ask(lambda service: service.handle(AddResult(result, "ana")))


def test_on_a_phone_nothing_leaves_its_card_or_overlaps(browser, history, tmp_path):
    targets = free_lime(history) | {"lime_saturation_factor_of_the_clinker": {"inputs": TAGS[:2]}}
    with running(history, tmp_path, targets=targets) as gateway, open_page(browser, **PHONE) as page:
        add_result(gateway, 12.345, 90_000, "taken at the cooler's outlet, on the second attempt")
        open_logged_in(page, gateway)
        page.get_by_label("kiln_coal").fill("12.5")
        page.get_by_role("button", name="What if").tap()
        expect(page.locator("#whatif table")).to_be_visible()
        fill(page.locator("#add"), value="1.1", sampled_at="14:30")
        expect(page.locator("#lab-message button")).to_have_count(2)
        expect(page.get_by_role("button", name="Accept free_lime 12.345, sampled 2026-03-03")).to_be_visible()
        assert page.evaluate(LAYOUT_FAULTS) == []
        assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_the_focus_stays_with_its_result_through_redraws_and_a_dialog(page, gateway):
    add_result(gateway, 12, 1800)
    open_logged_in(page, gateway)
    accept = page.get_by_role("button", name="Accept free_lime 12,")
    page.get_by_role("button", name="Add", exact=True).focus()
    page.keyboard.press("Tab")
    expect(accept).to_be_focused()

    add_result(gateway, 1.0, 600)
    expect(page.locator("#results")).to_contain_text("13:40")
    expect(accept).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name="Correct free_lime 12,")).to_be_focused()

    page.keyboard.press("Enter")
    add_result(gateway, 1.0, 300)
    expect(page.locator("#results")).to_contain_text("13:45")
    page.keyboard.press("Control+A")
    page.keyboard.type("1.2\n")
    expect(page.get_by_role("button", name="Correct free_lime 1.2, sampled 13:20")).to_be_focused()


def test_a_button_keeps_the_focus_while_its_form_is_sent(page, gateway):
    page.goto(gateway.page.url)
    advise = page.get_by_role("button", name="Advise")
    advise.press("Enter")
    expect(page.locator("#advise output")).to_contain_text("Worked out at")
    expect(advise).to_be_focused()


def test_a_printout_has_every_tag_and_no_controls(page, gateway):
    page.goto(gateway.page.url)
    page.emulate_media(media="print")
    expect(page.locator("button:visible, input:visible")).to_have_count(0)
    assert page.eval_on_selector("#tags", "tags => tags.scrollHeight <= tags.clientHeight")
