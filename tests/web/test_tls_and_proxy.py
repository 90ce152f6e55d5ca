"""These tests use the page in Chromium over TLS, and through a real nginx with the site that deploy/ ships."""

from contextlib import ExitStack

import pytest

from agent.web.access.users import Users
from tests.peers.web_servers import running_nginx
from tests.web.browsing import expect, fill, log_in, open_page
from tests.web.certificates import make_certificate
from tests.web.gateway import PASSWORD, USER, running


@pytest.fixture
def page(browser):
    with open_page(browser, ignore_https_errors=True) as page:
        yield page


@pytest.fixture
def two_gateways(history, tmp_path):
    """Run two gateways on loopback, whose configs say nothing of a proxy."""
    with ExitStack() as stack:
        gateways = []
        for name in ("one", "two"):
            (tmp_path / name).mkdir()
            gateways.append(stack.enter_context(running(history, tmp_path / name)))
            Users(tmp_path / name / "data").set("wall", PASSWORD, read_only=True)
        yield gateways


def use_the_page(page, url):
    """Log in, enter a result, ask a question, follow every link and log out. Everything must stay under `url`."""
    replies = []
    page.goto(url)
    log_in(page)
    expect(page.locator("#user")).to_have_text(USER)
    page.on("response", lambda reply: replies.append((reply.url, reply.status)))
    page.reload()
    assert [cookie["secure"] for cookie in page.context.cookies()] == [True]
    fill(page.locator("#add"), value="1.1", sampled_at="13:20")
    expect(page.locator("#results")).to_contain_text("13:20")
    page.get_by_label("kiln_coal").fill("12.5")
    page.get_by_role("button", name="What if").click()
    expect(page.locator("#whatif output")).to_contain_text("would settle near")
    links = set(page.eval_on_selector_all("a[href]", "links => links.map((link) => link.href)"))
    assert links
    page.evaluate("links => Promise.all(links.map((link) => fetch(link)))", list(links))
    assert [(address, status) for address, status in replies if status != 200 or not address.startswith(url)] == []
    page.get_by_role("button", name="Log out").click()
    expect(page.locator("main")).to_have_count(0)
    assert page.context.cookies() == []


def test_the_page_works_over_tls(page, history, tmp_path):
    with running(
        history, tmp_path, web={"port": 0, "names": ["gateway.test"], **make_certificate(tmp_path)}
    ) as gateway:
        assert gateway.page.url.startswith("https:")
        use_the_page(page, gateway.page.url)


@pytest.mark.parametrize("prefix", ["/", "/plant/kiln-1/"])
def test_the_page_works_behind_nginx(page, gateway, tmp_path, prefix):
    with running_nginx(tmp_path, make_certificate(tmp_path), [gateway.page.url] * 2, prefix) as proxy:
        use_the_page(page, proxy + prefix)


def test_gateways_behind_one_proxy_keep_their_logins_apart_and_a_display_waits_for_its_own(
    page, two_gateways, tmp_path
):
    with running_nginx(tmp_path, make_certificate(tmp_path), [each.page.url for each in two_gateways]) as proxy:
        for name in ("kiln-1", "kiln-2"):
            page.goto(f"{proxy}/{name}")
            log_in(page, name="wall")
            expect(page.locator("#user")).to_have_text("wall")
        cookies = {cookie["path"]: cookie["secure"] for cookie in page.context.cookies()}
        assert cookies == {"/kiln-1": True, "/kiln-2": True}
        two_gateways[0].stop_serving()
        page.goto(f"{proxy}/kiln-1/")
        expect(page.locator("body")).to_contain_text("The gateway does not answer")
        two_gateways[0].serve_again()
        expect(page.locator("#user")).to_have_text("wall")
