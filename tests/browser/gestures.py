from playwright.sync_api import expect


def follow(page, name):
    page.get_by_role("link", name=name, exact=True).first.click()


def press(page, name):
    page.get_by_role("button", name=name).click()


def expect_status(page, word):
    expect(page.locator("h1 .status")).to_have_text(word)
