// A request as a form or as JSON, with the button that sends it and what came back.

import { button, chip, loading, notice } from "../kit/controls.js";
import { fill, h } from "../kit/dom.js";
import { duration } from "../kit/format.js";
import { jsonTree } from "../kit/tree.js";

export function requestForm(kernel, about) {
  const inputs = h(".ol-mcp-fields", loading());
  const actions = h(".ol-inline");
  const outcome = h(".ol-mcp-outcome", { role: "status" });
  const fail = (error) => fill(outcome, notice("error", error.message));
  let typed;
  let isSending = false;
  let canSend = false;

  async function send(anyway) {
    if (isSending || !canSend) return;
    isSending = true;
    fill(outcome, loading("Waiting for the server…"));
    await kernel.attempt("submit", { about, typed: typed(), anyway }).then(showOutcome, fail);
    isSending = false;
  }

  function showOutcome({ problem, result, seconds, failed }) {
    const anyway = button({ label: "Send anyway", kind: "outline", onclick: () => send(true) });
    if (problem) return fill(outcome, notice("wait", `Not sent. ${problem}`, anyway));
    const verdict = h(".ol-heading", failed ? chip("tool error", "error") : chip("ok", "ok"), duration(seconds));
    fill(outcome, verdict, jsonTree(kernel, result));
  }

  function draw({ fields, json, may_write: mayWrite, cannot_send: reason }, asJson) {
    canSend = !reason;
    const showsJson = asJson || !fields;
    if (showsJson) {
      const rows = Math.min(14, json.split("\n").length + 2);
      const area = h("textarea.ol-input.ol-mono", { "aria-label": "JSON", rows, spellcheck: "false", value: json });
      typed = () => area.value;
      fill(inputs, area);
    } else {
      const controls = fields.map(control);
      typed = () => Object.fromEntries(fields.map(({ name }, at) => [name, controls[at].value]));
      const labelled = fields.map((field, at) => labelFor(field, controls[at]));
      fill(inputs, fields.length ? labelled : h(".ol-muted", "It takes no arguments."));
    }
    const turn = () =>
      kernel.attempt("form", { about, typed: typed() }).then((form) => {
        fill(outcome, showsJson && !form.fields && notice("wait", "The form cannot hold these values."));
        draw(form, !showsJson);
        focusFirst();
      }, fail);
    fill(
      actions,
      button({ icon: "play", label: "Send", kind: "primary", disabled: Boolean(reason), onclick: () => send(false) }),
      (fields || asJson) && button({ label: showsJson ? "Edit as a form" : "Edit as JSON", onclick: turn }),
      mayWrite && !reason && chip("may change things", "wait", "The server does not mark this tool as read-only."),
      reason && h(".ol-muted", reason),
    );
  }

  const focusFirst = () => inputs.querySelector("textarea, input, select")?.focus({ preventScroll: true });
  kernel.attempt("form", { about }).then(
    (form) => {
      draw(form, false);
      if (el.closest(".ol-dialog")) focusFirst();
    },
    (error) => fill(inputs, notice("error", error.message)),
  );
  const onkeydown = (event) => {
    if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey) || !typed) return;
    event.preventDefault();
    send(false);
  };
  const el = h(".ol-mcp-form", { onkeydown }, inputs, actions, outcome);
  return el;
}

function control({ name, text, type, choices, default: usual }) {
  const hint = usual && `default: ${usual}`;
  if (choices) {
    const label = (choice) => (choice.startsWith('"') ? JSON.parse(choice) : choice);
    const options = choices.map((choice) => h("option", { value: choice, selected: choice === text }, label(choice)));
    return h("select.ol-input", { "aria-label": name }, h("option", { value: "" }, hint), options);
  }
  const attributes = { "aria-label": name, value: text, placeholder: hint, spellcheck: "false", rows: 1 };
  if (type === "integer" || type === "number") return h("input.ol-input.ol-mono", attributes);
  return h("textarea.ol-input", { ...attributes, class: type === "string" ? null : "ol-mono" });
}

function labelFor({ name, type, required, description }, input) {
  const title = h("span", h("b", name), h("span.ol-muted", ` ${type}${required ? ", required" : ""}`));
  return h("label", title, input, description && h("span.ol-muted", description));
}
