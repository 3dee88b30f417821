// The filter, the overview of the whole trace, and the table with a bar for each request.

import { empty, searchBox } from "../kit/controls.js";
import { fill, h } from "../kit/dom.js";
import { duration, plural } from "../kit/format.js";
import { icon } from "../kit/icons.js";
import { pagedTable } from "../kit/list.js";
import { arrow, statusChip, subject, toneOf } from "./labels.js";

const KINDS = [
  ["all", "Everything"],
  ["requests", "Requests"],
  ["tools", "Tool calls"],
  ["problems", "Problems"],
  ["notifications", "Notifications"],
  ["logs", "Logs"],
];
const STILL_OPEN = ["pending", "open", "unanswered"];

export function timelinePane(kernel, pick) {
  const filters = filterBar(kernel);
  const overview = h(".ol-mcp-overview", { "aria-hidden": true });
  const scale = h("span");
  const nothing = h(".ol-pane");
  const flag = h("span.ol-toned", { "data-tone": "error", title: "Has a finding" }, icon("warning"));
  const message = (row) => [
    row.flagged && [flag.cloneNode(true), " "],
    kernel.state.servers.length > 1 && h("span.ol-muted", `${row.server ?? ""} · `),
    subject(row),
  ];
  const columns = [
    { title: "At", width: "52px", right: true, optional: true, cell: (row) => h("span.ol-muted", offset(row.start)) },
    kernel.state.has_steps && { title: "Step", width: "34px", right: true, cell: (row) => row.step },
    { title: "", width: "12px", cell: arrow },
    { title: "Message", cell: message },
    { title: "Status", width: "92px", cell: (row) => statusChip(row.status) },
    { title: "Took", width: "50px", right: true, cell: (row) => row.seconds != null && duration(row.seconds) },
    { title: scale, width: "18%", optional: true, cell: bar },
  ];
  const table = pagedTable({
    label: "Timeline",
    columns: columns.filter(Boolean),
    placeholder: nothing,
    load: (start, stop) => kernel.ask("rows", { start, stop }),
    onSelect: ({ row }) => pick({ row }),
  });
  const fit = () => fitBars(table.body, scale);
  new MutationObserver(fit).observe(table.body, { childList: true, subtree: true });
  new ResizeObserver(fit).observe(table.body);
  table.body.addEventListener("scroll", fit);
  const drawOverview = kernel.latest("overview", (spans) =>
    fill(
      overview,
      overviewBars(spans, (position) => table.select(position, { notify: true })),
    ),
  );

  let drawn = {};
  function update(state, { opened }) {
    const filter = JSON.stringify(state.filter);
    const { scrollTop, clientHeight, scrollHeight } = table.body;
    const follows = state.live && state.total > drawn.total && scrollTop + clientHeight >= scrollHeight - 4;
    const moved = opened || filter !== drawn.filter;
    if (state.edition !== drawn.edition) {
      fill(nothing, whyEmpty(state));
      if (filter === drawn.filter) table.refresh(state.total, state.rows);
      else table.reset(state.total, state.rows);
      drawOverview();
    }
    if (moved) table.select(state.position ?? -1);
    else if (follows) table.body.scrollTop = table.body.scrollHeight;
    filters.update(state);
    drawn = { filter, edition: state.edition, total: state.total };
  }

  const el = h(".ol-pane.ol-mcp-list", filters.el, overview, table.el);
  return { el, update, move: table.move, search: filters.search };
}

function filterBar(kernel) {
  const ask = kernel.latest("filter");
  const apply = () => ask({ query: box.input.value, show: kind.value, method: method.value, server: server.value });
  const box = searchBox({ placeholder: "Search frames", oninput: apply });
  const [kind, method, server] = ["Kind", "Method", "Server"].map((name) =>
    h("select.ol-input", { "aria-label": name, onchange: apply }),
  );

  function offer(select, options, value) {
    const same = options.length === select.length && options.every(([id], at) => select.options[at].value === id);
    if (!same)
      fill(
        select,
        options.map(([id, label]) => h("option", { value: id }, label)),
      );
    if (!same || select !== document.activeElement) select.value = value ?? "";
  }

  function update({ filter, methods, servers }) {
    const all = (label, names) => [["", label], ...names.map((name) => [name, name])];
    if (box.input !== document.activeElement) box.input.value = filter.query;
    offer(kind, KINDS, filter.show);
    offer(method, all("Any method", methods), filter.method);
    offer(server, all("Any server", servers), filter.server);
    server.hidden = servers.length < 2;
  }

  return { el: h(".ol-mcp-filters", box, kind, method, server), update, search: box.input };
}

function whyEmpty({ frames, live }) {
  if (frames) return empty("Nothing matches", "Change the search or the filter.");
  if (live) return empty("No frames yet", "They appear here as they cross the wire.");
  return empty("No MCP traffic", "Nothing here used an MCP server.");
}

const offset = (seconds) => (seconds != null && Math.abs(seconds) < 999 ? seconds.toFixed(3) : duration(seconds));

function bar({ start, seconds, status, flagged }) {
  if (start == null) return null;
  const tone = status ? toneOf(status) : flagged ? "error" : "muted";
  const element = h(".ol-mcp-bar", { "data-tone": tone, "data-open": STILL_OPEN.includes(status) });
  return h(".ol-mcp-track", Object.assign(element, { start, end: start + (seconds ?? 0) }));
}

/** The scale covers only the rows in sight. On the whole trace's scale, a millisecond would be no bar at all. */
function fitBars(list, scale) {
  const { top, bottom } = list.getBoundingClientRect();
  const bars = [...list.querySelectorAll(".ol-mcp-bar")].filter((element) => {
    const box = element.getBoundingClientRect();
    return box.bottom >= top && box.top <= bottom;
  });
  const from = Math.min(...bars.map(({ start }) => start));
  const span = Math.max(...bars.map(({ end }) => end)) - from;
  for (const { style, start, end } of bars) {
    style.setProperty("--from", span > 0 ? (start - from) / span : 0);
    style.setProperty("--length", span > 0 ? (end - start) / span : 0);
  }
  scale.textContent = span > 0 ? `↔ ${duration(span)}` : "";
}

function overviewBars({ buckets, from, to }, goTo) {
  const most = Math.max(...buckets.map(([rows]) => rows));
  return buckets.map(([rows, problems, position], at) => {
    if (!rows) return h("div");
    const when = duration(from + ((to - from) * at) / (buckets.length - 1));
    return h("div", {
      "data-tone": problems ? "error" : "accent",
      title: `${plural(rows, "row")} at ${when}${problems ? `, ${plural(problems, "problem")}` : ""}`,
      style: { "--height": `${20 + 80 * Math.sqrt(rows / most)}%` },
      onclick: () => goTo(position),
    });
  });
}
