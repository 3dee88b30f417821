"""Stepping, reading and breakpoints, clicked through in JupyterLab."""

from playwright.sync_api import expect

from tests import needs
from tests.models.llama import llama_server
from tests.widgets.debugger_page import FINISHED_TOUR, SHOP, TOUR, DebuggerPage

THINKING = (
    SHOP
    + """
released = threading.Event()
class Thinker(ol.ScriptedModel):
    async def decide(self, prompt, progress):
        if prompt.step == 2:
            progress.text("Let me see ")
            while not released.is_set():
                await asyncio.sleep(0.01)
        return await super().decide(prompt, progress)
agent = ol.Agent(Thinker([LOOK, "Thought"]), [shop.look])
"""
)


def test_the_tours_live_agent_steps_forwards_and_backwards(lab):
    page = DebuggerPage(lab, TOUR + "agent.debug(TASK)")
    expect(page.statusbar).to_contain_text("scripted")
    page.click("Step")
    page.is_at(1, "OBSERVING")
    expect(page.pane).to_contain_text('order_id "1042" → 1042')
    page.press("ArrowRight")
    page.is_at(2, "RETRYING")
    expect(page.pane).to_contain_text("Refused by the gateway")
    page.click("Next transition")
    page.is_at(2, "PLANNING")
    page.click("Continue")
    expect(page.card).to_contain_text("86.5")
    assert lab.value("desk.refunds()") == []
    page.click("Approve")
    page.is_at(5, "TERMINATED")

    page.click("Step back")
    page.is_at(4, "OBSERVING")
    expect(page.pane).to_contain_text("Approved by")
    assert lab.value("debugger.state == debugger.run.state_at(4)")
    page.tab("Prompt")
    expect(page.pane).to_contain_text("refund the price of each damaged item")
    page.pane.get_by_text("Tools", exact=True).click()
    page.pane.get_by_text("refund", exact=True).click()
    expect(page.pane).to_contain_text("This cannot be undone")
    page.tab("State")
    expect(page.pane).to_contain_text("Changed since step 3")
    page.press("Home")
    page.is_at(0, "PLANNING")
    page.press("e")
    page.is_at(2)
    page.press("c")
    page.is_at(5)
    assert lab.value("len(desk.refunds())") == 1

    page.fill("Send a further message", "The mug in order 1041 is chipped.")
    page.press("Enter")
    expect(page.card).to_contain_text("Stoneware mug")
    page.click("Stop")
    expect(page.caption).to_contain_text("cancelled")


def test_a_tau_bench_run_is_read_searched_and_noted(lab):
    path = needs.shared("data/traces/openai-chat/tau-bench")
    code = f"import orkas_lab as ol\ntraces = ol.load({str(path)!r})\n"
    code += "run = traces.run(traces.runs.sort_values(['steps', 'run_id']).run_id.iloc[-1])\n"
    page = DebuggerPage(lab, code + "ol.Debugger(run, step=0)")
    expect(page.transcript).to_contain_text(lab.value("run.task")[:40])
    page.click("Step")
    page.is_at(1)
    expect(page.statusbar).to_contain_text("tokens not recorded")
    page.tab("Prompt")
    expect(page.pane.locator("[data-source=tools]")).to_contain_text("not recorded")
    expect(page.pane).to_contain_text("Airline Agent Policy")

    last = lab.value("len(run.steps)")
    while not page.transcript.locator(f"[data-step='{last}']").count():
        page.transcript.evaluate("(element) => { element.scrollTop = element.scrollHeight; }")
    numbers = page.transcript.locator("[data-step]").evaluate_all("(all) => all.map((one) => +one.dataset.step)")
    assert numbers == list(range(last + 1))

    step, tool = lab.value("next((s.number, s.calls[0].tool) for s in run.steps if s.calls)")
    page.root.get_by_role("searchbox").fill(tool.upper())
    page.root.get_by_role("option", name=f"{step} arguments {tool}").first.click()
    page.is_at(step)
    page.click("Note")
    page.fill("Note", "Looks wrong")
    page.fill("Label", "cause")
    page.click("Save")
    lab.wait_until(f"[(n.step, n.text, n.label) for n in run.notes] == [({step}, 'Looks wrong', 'cause')]")
    page.tab("Steps")
    expect(page.root.get_by_role("option", selected=True)).to_contain_text("cause")

    page.click("Fork")
    expect(page.dialog).to_contain_text("Tool schemas were not recorded")
    expect(page.dialog).to_contain_text("This notebook has no agent yet")
    page.click("Close")
    lab.execute("mine = ol.Agent(ol.ScriptedModel(lambda prompt: 'I read: ' + prompt.messages[0].content))")
    page.click("Fork")
    expect(page.dialog.get_by_role("combobox", name="Agent")).to_have_value("mine")
    expect(page.dialog).not_to_contain_text("Instructions were not recorded")
    expect(page.dialog.get_by_role("textbox")).to_have_value(lab.value("run.state.messages[0].content"))
    page.fill("Instructions", "Be brief.")
    page.click("Fork and run")
    page.tab("Transcript")
    expect(page.transcript).to_contain_text("I read: Be brief.")
    assert lab.value("len(debugger.run.steps)") == step


def test_a_live_run_on_a_real_model_server(lab):
    with llama_server() as address:
        model = f"ol.OpenAIModel('small', base_url='{address}/v1', temperature=0, max_tokens=30)"
        page = DebuggerPage(lab, f"import orkas_lab as ol\nol.Agent({model}).debug('What is the capital of France?')")
        page.click("Step")
        page.is_at(1, "TERMINATED")
    expect(page.transcript).to_contain_text("Paris")
    page.tab("Usage")
    expect(page.pane).to_contain_text(f"Input tokens{lab.value('debugger.state.usage.input_tokens')}")
    expect(page.statusbar).to_contain_text("tokens so far")


def test_breakpoints_by_click_and_what_can_be_done_before_a_call(lab):
    page = DebuggerPage(lab, SHOP + "shop.agent(LOOK, PAY, PAY, LOOK, LOOK, 'Done', grant=['pay']).debug('Go')")
    page.tab("Breakpoints")
    page.pane.get_by_role("checkbox", name="pay").check()
    page.fill("Condition", "state.step >")
    page.click("Add")
    expect(page.pane).to_contain_text("no Python expression")
    page.fill("Condition", "len(shop.looked) == 2")
    page.click("Add")
    expect(page.pane).to_contain_text("when len(shop.looked) == 2")
    page.click("Continue")
    expect(page.caption).to_contain_text("Breakpoint before pay")

    page.click("Edit arguments")
    page.fill("Arguments", '{"amount": "many"}')
    page.click("Save arguments")
    expect(page.card).to_contain_text("do not fit pay")
    page.fill("Arguments", '{"amount": 8}')
    page.click("Save arguments")
    expect(page.card.locator(".ol-json")).to_have_text("amount8")
    page.click("Run it")
    page.is_at(2, "OBSERVING")
    page.click("Continue")
    page.click("Supply result")
    page.fill("Result", '{"paid": true}')
    page.click("Supply")
    expect(page.caption).to_contain_text("Breakpoint when len(shop.looked) == 2")
    page.is_at(4, "OBSERVING")
    assert lab.value("[shop.paid, debugger.state.observations[2].result]") == [[8], {"paid": True}]

    page.root.get_by_role("switch", name="Break on ACTING").click()
    page.click("Continue")
    page.click("Refuse")
    page.fill("Reason", "Enough")
    page.click("Refuse")
    expect(page.transcript).to_contain_text("Their reason: Enough")
    assert lab.value("shop.looked") == [1, 1]


def test_approving_with_edits_settling_and_answering(lab):
    code = """
from orkas_lab.gateway.context import current_call
@ol.tool(effect="write")
def ship() -> str:
    raise ol.OutcomeUnknownError("The line went dead")
@ol.tool(effect="read")
async def choose() -> dict:
    return await current_call.get().ask("How many?", {"type": "object", "properties": {"n": {"type": "integer"}}})
model = ol.ScriptedModel([PAY, PAY, ol.Call("ship"), ol.Call("choose"), "Done"])
agent = ol.Agent(model, [shop.pay, ship, choose], grant=[ship])
agent.run("Go")
ol.Debugger(ol.last_run())
"""
    page = DebuggerPage(lab, SHOP + code)
    expect(page.root.get_by_role("combobox", name="Agent")).to_have_value("agent")
    page.click("Use this agent")
    expect(page.button("Use this agent")).to_have_count(0)
    page.click("Edit arguments")
    page.fill("Arguments", '{"amount": 9007199254740993}')
    page.click("Approve with these")
    page.is_at(2)
    page.click("Reject")
    page.click("Reject")
    expect(page.card).to_contain_text("may or may not have happened")
    page.click("It happened")
    page.fill("Result", "shipped")
    page.click("Go on")
    expect(page.card).to_contain_text("How many?")
    page.click("Answer")
    page.fill("Answer", '{"n": 3}')
    page.press("Control+Enter")
    page.is_at(5, "TERMINATED")
    assert lab.value("shop.paid") == [9007199254740993]
    assert lab.value("[o.result for o in debugger.state.observations][1:]") == [None, "shipped", {"n": 3}]
    page.tab("Audit")
    expect(page.pane.get_by_role("option")).to_have_count(4)
    expect(page.pane.get_by_role("option").first).to_contain_text("edited by")


def test_a_waiting_model_is_paused_by_click_by_interrupt_and_by_running_the_cell_again(lab):
    lab.execute(THINKING)
    page = DebuggerPage(lab, "agent.debug('Go')")

    def set_going():
        page.click("Continue")
        expect(page.transcript).to_contain_text("Let me see Waiting for the model")

    set_going()
    page.click("Pause")
    page.click("Pause now")
    page.is_at(1, "PLANNING")
    set_going()
    for _ in range(100):  # An interrupt that meets a request of the view ends only that request.
        if page.button("Continue").count():
            break
        lab.interrupt()
        lab.page.wait_for_timeout(200)
    page.is_at(1, "PLANNING")
    set_going()

    lab.execute("old = [debugger]")
    page = DebuggerPage(lab, "agent.debug('Again')", cell=-1)
    lab.wait_until("not old[0].run.is_running and old[0].comm is None")
    assert lab.value("old[0].run.outcome") is None
    lab.execute("released.set()")
    page.click("Continue")
    expect(page.transcript).to_contain_text("Thought")


def test_a_tools_exception_opens_in_debug(lab):
    code = """
def divide(amount: int) -> float:
    people = amount - 6
    return amount / people
ol.Debugger(agent_with(divide, ol.Call("divide", {"amount": 6}), "Done").run("Go"), step=1)
"""
    page = DebuggerPage(lab, SHOP + code)
    expect(page.pane).to_contain_text("return amount / people")
    page.click("Open in %debug")
    expect(page.pane).to_contain_text("Now run %debug")
    typing = "from unittest.mock import patch\nwith patch('builtins.input', side_effect=['p people, amount', 'q']):\n"
    for opening in ("%debug", "debugger.post_mortem()"):
        expect(lab.run(f"{typing}    {opening}")).to_contain_text("(0, 6)")


def test_markup_and_chinese_stay_text_in_every_pane_of_a_narrow_window(lab):
    code = """
from tests.widgets.sample import MARKUP
text = MARKUP + "订单已退款"
def echo(value: str) -> dict:
    return {value: value}
model = ol.ScriptedModel([[text, ol.Call("echo", {"value": text}), ol.Call(text, text)], text], name=text)
run = ol.Agent(model, [echo], instructions=text).run(text, metadata={text: text})
run.note(1, text, text)
ol.Debugger(run, step=1)
"""
    lab.resize(480)
    page = DebuggerPage(lab, SHOP + code)
    lab.execute("debugger.sample(2); debugger.fork(message=text * 2); debugger.compare(); debugger.show_run(run, 1)")
    expect(page.root.get_by_role("tab", name="Diff")).to_be_visible()
    for name in ("Step", "Prompt", "State", "Branches", "Audit", "Samples", "Diff"):
        page.tab(name)
        lab.wait_until(f"debugger._pane == {name.lower()!r}")
        expect(page.pane).to_contain_text("<img src=x")
        assert page.pane.evaluate("(pane) => pane.firstChild.scrollWidth <= pane.firstChild.clientWidth")
    for name in ("Steps", "Events", "Transcript"):
        page.tab(name)
        expect(page.root.locator(".ol-dbg-run")).to_contain_text("订单已退款")
    page.root.get_by_role("searchbox").fill("退款")
    expect(page.root.get_by_role("option").first.locator("mark").first).to_have_text("退款")
    assert page.root.locator("img").count() == 0
    assert lab.page.evaluate("window.injected") is None


def test_the_static_view_shows_where_there_is_no_widget(lab):
    lab.execute(FINISHED_TOUR)
    output = lab.run("display({'text/html': ol.Debugger(run)._repr_mimebundle_()[0]['text/html']}, raw=True)")
    expect(output.get_by_role("row").last).to_contain_text("Refunded $86.50")


def test_each_part_of_a_prompt_says_where_it_came_from(lab):
    code = """
from tests.memory.toys import words
memory = ol.Memory(":memory:", embedder=words, cutoff=0.75)
memory.add(["Refund the damaged parcel", "Track the damaged letter"], ids=["near", "far"])
script = [ol.Call("look", {"key": key}) for key in range(8)]
run = shop.agent(*script, "Done", memory=memory, window=ol.Window(messages=8)).run("Refund the damaged parcel")
ol.Debugger(run).show("prompt")
"""
    page = DebuggerPage(lab, SHOP + code)
    experience, summary = (page.pane.locator(f"[data-source={source}]") for source in ("experience", "summary"))
    expect(experience).to_contain_text("mid-term")
    expect(experience.locator(".ol-dbg-item").first).to_contain_text("1.000Refund the damaged parcel")
    expect(experience.locator(".ol-dbg-missed")).to_contain_text("0.500Track the damaged letter")
    expect(experience.locator(".ol-dbg-missed")).to_contain_text("below the cutoff 0.75")
    expect(summary).to_contain_text("Summarised away")
    summary.get_by_role("button").click()
    expect(summary.locator(".ol-dbg-message").first).to_contain_text('look({"key":0})')


def test_a_long_live_run_is_followed_and_scrubbed_with_few_steps_in_the_page(lab):
    code = "shop.agent(*(ol.Call('look', {'key': key}) for key in range(1500)), 'Done', max_steps=2000).debug('Go')"
    page = DebuggerPage(lab, SHOP + code)
    page.click("Continue")
    page.is_at(1501, "TERMINATED")
    expect(page.transcript.get_by_text("Done")).to_be_in_viewport()
    page.root.get_by_role("slider").click()
    lab.wait_until("700 < debugger.step_number < 800")
    selected = page.transcript.locator("[data-when=now]")
    expect(selected).to_contain_text(f"key: {lab.value('debugger.step_number - 1')}")
    expect(selected).to_be_in_viewport()
    numbers = page.transcript.locator("[data-step]").evaluate_all("(all) => all.map((one) => +one.dataset.step)")
    assert numbers == list(range(numbers[0], numbers[0] + len(numbers)))
    assert len(numbers) < 100


def test_a_long_search_for_a_breakpoint_can_be_paused(lab):
    lab.execute(FINISHED_TOUR + "import threading, time\nreleased = threading.Event()")
    page = DebuggerPage(lab, "ol.Debugger(run, step=0)")
    lab.execute(
        "def slow(state):\n"
        "    released.wait(0.02 if threading.current_thread() is threading.main_thread() else None)\n"
        "debugger.break_on(when=slow)"
    )
    page.click("Continue")
    expect(page.caption).to_contain_text("looking for a breakpoint")
    page.click("Pause")
    expect(page.button("Continue")).to_be_visible()
    paused_at = lab.value("debugger.position")
    lab.execute("released.set(); debugger.wait()")
    assert lab.value("debugger.position") == paused_at < lab.value("len(run.events)")
