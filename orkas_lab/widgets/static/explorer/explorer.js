// The TraceExplorer: filters on top, and under them three pages about the runs that pass.

import { button, chip, empty, notice, searchBox, tabs } from "../kit/controls.js";
import { fill, h } from "../kit/dom.js";
import { count } from "../kit/format.js";
import { shortcuts } from "../kit/keys.js";
import { filterBar } from "./filters.js";
import { findingsPage } from "./findings.js";
import { histogramStrip } from "./histograms.js";
import { otherFiles } from "./other_files.js";
import { overviewPage } from "./overview.js";
import { runsPage } from "./runs.js";

const PAGES = [
  { id: "overview", label: "Overview" },
  { id: "runs", label: "Runs" },
  { id: "findings", label: "Findings" },
];
const UNCHECKED = "These runs come with expected calls, which can show missing, extra and wrong writes.";

export function render(root, kernel) {
  root.classList.add("ol-explorer");
  const filters = filterBar(root, kernel);
  const histograms = histogramStrip(kernel);
  const runs = runsPage(kernel);
  const overview = overviewPage(kernel, {
    narrow: filters.narrow,
    showFailure: (at) => {
      strip.choose("findings");
      findings.show(at);
    },
  });
  const findings = findingsPage(root, kernel, {
    showRuns: (failure) => filters.narrow({ failure }).then(() => strip.choose("runs")),
    onLoaded: (answer) => {
      overview.showFailures(answer);
      strip.badge("findings", answer.total && count(answer.total));
    },
  });
  const pages = { overview, runs, findings };
  const strip = tabs(PAGES, turnTo);
  const sendQuery = kernel.latest("narrow");
  const search = searchBox({
    placeholder: "Search messages and results",
    oninput: (query) => {
      if (strip.selected === "overview") strip.choose("runs");
      sendQuery({ changes: { query } });
    },
  });
  const nothing = h(".ol-pane");
  const nameWrites = button({ label: "Name the write tools", kind: "outline", onclick: findings.chooseWrites });
  const hint = h(".ol-ex-hint", notice("accent", UNCHECKED, nameWrites));
  const body = h(".ol-pane", histograms.el, filters.el, hint, overview.el, runs.el, findings.el);
  const others = otherFiles(root, kernel);

  function turnTo(id) {
    const hadFocus = body.contains(document.activeElement);
    for (const [each, page] of Object.entries(pages)) page.el.hidden = each !== id;
    if (hadFocus) root.focus({ preventScroll: true });
    pages[id].update(kernel.state);
  }

  const { waterfall } = runs;
  const help = shortcuts(root, [
    { keys: ["j", "ArrowDown"], label: "Next row", run: () => pages[strip.selected].move(1) },
    { keys: ["k", "ArrowUp"], label: "Previous row", run: () => pages[strip.selected].move(-1) },
    { keys: ["Enter"], label: "Open in the Debugger", run: () => pages[strip.selected].open?.() },
    { keys: ["/"], label: "Search", run: () => search.input.focus() },
    { keys: ["f"], label: "Filter with SQL", run: filters.askForSql },
    { keys: ["x"], label: "Clear the filters", run: filters.clear },
    { keys: ["+", "="], label: "Zoom the waterfall in", run: () => waterfall.zoom(0.5) },
    { keys: ["-"], label: "Zoom out", run: () => waterfall.zoom(2) },
    { keys: ["0"], label: "Show the whole run", run: waterfall.fit },
    { keys: ["ArrowLeft"], label: "Earlier in the run", run: () => waterfall.pan(-0.25) },
    { keys: ["ArrowRight"], label: "Later in the run", run: () => waterfall.pan(0.25) },
    ...strip.bindings,
  ]);
  const keys = button({ icon: "keyboard", title: "Keyboard shortcuts (?)", onclick: help });
  const top = h(
    ".ol-toolbar.ol-ex-top",
    strip.el,
    h(".ol-grow"),
    kernel.state.live && chip("live", "ok"),
    search,
    keys,
  );
  fill(root, top, nothing, body, others.el);

  const { live, total, run } = kernel.state;
  fill(nothing, live ? empty("Waiting for runs", "They appear here as your agent works.") : empty("No runs"));
  let { jumps } = kernel.state;
  let query;
  strip.choose(live || run || total === 1 ? "runs" : "overview");
  kernel.watch((state) => {
    nothing.hidden = state.total > 0;
    body.hidden = !state.total;
    hint.hidden = !state.needs_writes;
    others.update(state);
    if (state.conditions.query !== query && document.activeElement !== search.input) {
      search.input.value = state.conditions.query ?? "";
    }
    query = state.conditions.query;
    histograms.update(state);
    filters.update(state);
    if (state.jumps !== jumps) strip.choose("runs");
    else pages[strip.selected].update(state);
    findings.update(state);
    jumps = state.jumps;
  });
}
