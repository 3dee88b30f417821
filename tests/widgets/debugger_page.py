"""A Debugger in the browser, as its user meets it."""

import re

from playwright.sync_api import expect

TOUR = """
import orkas_lab as ol
from orkas_lab.demo import INSTRUCTIONS, TASK, SupportDesk, scripted_clerk
desk = SupportDesk()
agent = ol.Agent(scripted_clerk(), desk.tools, instructions=INSTRUCTIONS)
"""
FINISHED_TOUR = TOUR + "run = agent.run(TASK, grant=['refund'])\n"
SHOP = """
import asyncio, threading
import orkas_lab as ol
from tests.shop import LOOK, PAY, Shop, agent_with
shop = Shop()
"""


class DebuggerPage:
    """Runs a cell whose last line makes a Debugger, which the kernel then knows as `debugger`."""

    def __init__(self, lab, code, cell=None):
        *setup, making = code.strip().splitlines()
        self.lab = lab
        self.root = lab.run("\n".join([*setup, f"debugger = {making}", "debugger"]), cell).locator(".ol-frame").first
        self.transcript = self.root.get_by_role("log")
        self.pane = self.root.locator(".ol-dbg-detail")
        self.card = self.root.get_by_role("group", name="Waiting call")
        self.dialog = self.root.get_by_role("dialog")
        self.caption = self.root.locator(".ol-dbg-scrubber")
        self.statusbar = self.root.locator(".ol-statusbar")
        expect(self.root.get_by_role("slider")).to_be_visible()

    def button(self, name):
        return self.root.get_by_role("button", name=name, exact=True).last

    def click(self, name):
        self.button(name).click()

    def tab(self, name):
        self.root.get_by_role("tab", name=re.compile(rf"^{name}( ?\d+)?$")).last.click()

    def fill(self, name, text):
        self.root.get_by_role("textbox", name=name, exact=True).fill(text)

    def press(self, key):
        self.lab.page.keyboard.press(key)

    def select(self, step):
        self.transcript.locator(f"[data-step='{step}'] .ol-dbg-number").click()
        self.is_at(step)

    def is_at(self, step, state=None):
        """And at rest, so that the next click is not taken for one that was queued."""
        expect(self.root.get_by_role("slider")).to_have_attribute("aria-valuenow", str(step))
        if state is not None:
            expect(self.root.locator(".ol-dbg-state[aria-current=true] text")).to_have_text(state)
        expect(self.caption).not_to_contain_text(re.compile("running|looking for"))
