// One step in full: the decision, and each call with its way through the gateway.

import { button, chip, facts, notice, section } from "../../kit/controls.js";
import { fill, h } from "../../kit/dom.js";
import { count, duration, plural } from "../../kit/format.js";
import { icon } from "../../kit/icons.js";
import { jsonTree, preview, textBlock } from "../../kit/tree.js";
import { effectChip, folded, muted, page, sourceChip, statusChip } from "../parts.js";

export function stepPane(view) {
  const pane = page(view, (content) => [
    content.findings.length > 0 && notice("wait", content.findings.map(finding)),
    content.step ? step(view, content) : start(view, content),
  ]);
  let shown;
  function draw(content, { run, call }) {
    pane.draw(content);
    const place = `${run.id} ${content.step} ${call}`;
    if (place === shown) return;
    shown = place;
    const card = call ? pane.el.querySelector(`[data-call="${call}"]`) : null;
    pane.el.scrollTop = card ? card.offsetTop - 8 : 0;
  }
  return { el: pane.el, draw };
}

const finding = ([code, message]) => h("div", h("b", code), " ", message);

const said = ({ kernel, query }, messages) =>
  messages.map(({ role, text }) => section(role === "user" ? "User" : role, textBlock(kernel, text, { query })));

function start(view, content) {
  const { kernel, query } = view;
  const instructions =
    content.instructions === null ? muted("not recorded") : content.instructions === "" && muted("none");
  return [
    said(view, content.said),
    !(content.instructions === null && content.said[0]?.role === "system") &&
      section("Instructions", instructions || textBlock(kernel, content.instructions, { query })),
    content.metadata && section("Metadata", jsonTree(kernel, content.metadata, { query, lines: 16 })),
    content.started && section("Started", new Date(content.started * 1000).toLocaleString()),
    content.events.rows.length > 0 && section("Also recorded", stages(content.events)),
  ];
}

function step(view, content) {
  const { kernel, query } = view;
  const { usage, calls } = content;
  const about = [
    content.source === "live" && content.model,
    content.seconds != null && duration(content.seconds),
    usage?.input_tokens != null && `${count(usage.input_tokens)} in`,
    usage?.output_tokens != null && `${count(usage.output_tokens)} out`,
    content.stop_reason,
  ];
  const turn = (label, index) =>
    button({ label, kind: "outline", onclick: () => view.select({ step: content.step, index }) });
  const [before, after] = calls.length ? [calls[0].index, content.call_count - calls.at(-1).index - 1] : [0, 0];
  return [
    said(view, content.said),
    section(
      [
        calls.length || content.problem ? "Decision" : "Answer",
        sourceChip(content.source),
        h(".ol-dbg-about.ol-clip", about.filter(Boolean).join(" · ")),
      ],
      content.reasoning.map((text) =>
        folded(muted("Reasoning"), () => textBlock(kernel, text, { query }), { open: true }),
      ),
      content.text
        ? textBlock(kernel, content.text, { query })
        : muted(calls.length ? plural(content.call_count, "call") : "No text."),
      content.problem && notice("error", `The reply could not be used, and the model was told: ${content.problem}`),
    ),
    before > 0 && turn(plural(before, "earlier call"), before - 1),
    calls.map((call) => callCard(view, content.step, call)),
    after > 0 && turn(plural(after, "more call"), calls.at(-1).index + 1),
    content.events.rows.length > 0 && section("Also recorded", stages(content.events)),
  ];
}

function stages({ rows, left_out: leftOut }) {
  const row = ({ type, known, text, tone, seconds }) =>
    h(
      "li",
      { "data-tone": tone ?? "none" },
      h(".ol-grow", !known && h("b", `${type} `), text),
      seconds > 0 && h("span.ol-dbg-time", `+${duration(seconds)}`),
    );
  const lines = rows.map(row);
  if (leftOut)
    lines.splice(lines.length / 2, 0, h("li", { "data-tone": "none" }, muted(`${count(leftOut)} more under Events`)));
  return h("ol.ol-dbg-stages", lines);
}

function callCard({ kernel, query }, number, call) {
  const { index, error } = call;
  const { imported_from: format, fork } = kernel.state.run;
  const isImported = format && number <= (fork?.steps ?? number);
  const tree = (node, lines) => jsonTree(kernel, node, { query, lines });
  const code = (node) => textBlock(kernel, node, { query, mono: true });
  const change = ({ path, before, after, rule }) =>
    h(
      "div",
      h("span.ol-mono", `${path} `, h("span.ol-dbg-old", preview(before)), " → ", h("span.ol-dbg-new", preview(after))),
      muted(` (${rule})`),
    );
  const hint = h("span.ol-muted", { role: "status" });
  const debug = () =>
    kernel
      .ask("step.offer_exception", { step: number, index })
      .then(() => fill(hint, "Now run ", h("kbd", "%debug"), "in a cell."));
  const frames = () => kernel.ask("step.show_frames", { step: number, index });
  const rows = [
    [
      "Arguments",
      [
        tree(call.arguments, 14),
        "raw_arguments" in call && folded(muted("As the model wrote them"), () => tree(call.raw_arguments, 14)),
      ],
    ],
    call.changes.length > 0 && ["Repaired", call.changes.map(change)],
    "result" in call && [
      "Result",
      [
        call.result === "" ? muted("An empty text") : tree(call.result, 24),
        call.conversion && notice("wait", call.conversion),
        "result_text" in call && folded(muted("As text"), () => code(call.result_text)),
      ],
    ],
    error && [
      "Error",
      [
        h(".ol-toned", code(error.message)),
        error.traceback && folded(muted("Traceback"), () => h(".ol-dbg-code", code(error.traceback)), { open: true }),
        error.traceback &&
          call.exception &&
          h(".ol-inline", button({ label: "Open in %debug", kind: "outline", onclick: debug }), hint),
      ],
    ],
    "shown" in call && ["Model saw", folded(muted("Other than the whole result"), () => code(call.shown))],
    call.stages.rows.length > 0 && [isImported ? "Timeline" : "Gateway", stages(call.stages)],
  ];
  return h(
    "section.ol-section.ol-dbg-callcard",
    { "data-call": index, "data-tone": error ? "error" : "tool" },
    h(
      "header",
      h("span.ol-toned", icon(error ? "warning" : "tool")),
      h("b.ol-mono.ol-toned.ol-clip", { title: call.id }, call.tool),
      effectChip(call.effect) || (call.effect && chip(call.effect)),
      error && chip(error.kind.replaceAll("_", " "), "error"),
      statusChip(call.status) ||
        sourceChip(call.source) ||
        (call.source === "live" && !isImported && chip("live", null, "The tool itself answered.")),
      h(".ol-grow"),
      call.frames > 0 && button({ icon: "open", label: "Show frames", onclick: frames }),
      call.seconds != null && h("span.ol-dbg-time", duration(call.seconds)),
    ),
    facts(rows),
  );
}
