// Small parts. A `tone` is one of the data-tone names in frame.css.

import { fill, h } from "./dom.js";
import { icon } from "./icons.js";

/** `kind` is "primary", "outline" or "danger"; without it the button is flat, as in a toolbar. */
export function button({ icon: name, label, title, kind, ...attributes }) {
  const described = { type: "button", title, "aria-label": label ?? title, "data-kind": kind, ...attributes };
  return h("button.ol-button", described, name && icon(name), label && h("span", label));
}

export const chip = (text, tone, title) => h("span.ol-chip", { "data-tone": tone, title }, text);

export const empty = (title, ...hint) => h(".ol-empty", h("strong", title), h("div", hint));

export const loading = (text = "Loading…") => h(".ol-empty", h(".ol-spinner"), text);

export function notice(tone, text, ...actions) {
  const name = { error: "warning", wait: "warning", ok: "check" }[tone] ?? "info";
  return h(".ol-notice", { "data-tone": tone }, icon(name), h(".ol-grow", text), actions);
}

export const section = (title, ...content) => h("section.ol-section", h(".ol-heading", title), content);

/** Pairs of [name, value] as two columns. A null value reads "not recorded"; a false pair is skipped. */
export function facts(pairs) {
  const line = ([name, value]) => [h("dt", name), h("dd", value ?? h("span.ol-muted", "not recorded"))];
  return h("dl.ol-facts", pairs.filter(Boolean).map(line));
}

/** A box whose `input` property is the field itself. */
export function searchBox({ placeholder = "Search", oninput, onkeydown }) {
  const input = h("input", { type: "search", placeholder, "aria-label": placeholder, spellcheck: "false", onkeydown });
  input.addEventListener("input", () => oninput(input.value));
  return Object.assign(h("label.ol-search", icon("search"), input), { input });
}

/**
 * A strip of [{id, label}]. `select(id)` marks one, `badge(id, text)` puts a count beside it, and `offer(id, false)`
 * hides it. `bindings` gives `shortcuts` a digit for each.
 */
export function tabs(items, onSelect) {
  const buttons = new Map();
  const select = (id) => {
    strip.selected = id;
    for (const [each, tab] of buttons) {
      tab.setAttribute("aria-selected", each === id);
      tab.tabIndex = each === id ? 0 : -1;
    }
  };
  const choose = (id) => {
    select(id);
    onSelect(id);
  };
  for (const { id, label, title } of items) {
    const attributes = { role: "tab", type: "button", title, "data-tab": id, onclick: () => choose(id) };
    buttons.set(id, h("button.ol-tab", attributes, label, h("span.ol-badge")));
  }
  const onkeydown = (event) => {
    const move = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    // After a click, the arrows stay with the widget.
    if (!move || !event.target.matches(":focus-visible") || clicked) return;
    event.preventDefault();
    const offered = items.filter((item) => !buttons.get(item.id).hidden);
    const { id } = offered.at((offered.findIndex((item) => item.id === strip.selected) + move) % offered.length);
    choose(id);
    buttons.get(id).focus();
  };
  let clicked = false;
  const el = h(".ol-tabs", { role: "tablist", onkeydown }, [...buttons.values()]);
  el.addEventListener("pointerup", () => {
    clicked = true;
  });
  el.addEventListener("focusout", () => {
    clicked = false;
  });
  const badge = (id, text) => fill(buttons.get(id).lastChild, text || null);
  const offer = (id, isOffered) => buttons.get(id).toggleAttribute("hidden", !isOffered);
  const bindings = items.map(({ id, label }, at) => ({ keys: [`${at + 1}`], label, run: () => choose(id) }));
  const strip = { el, select, choose, badge, offer, bindings };
  select(items[0].id);
  return strip;
}

/** A sheet over the widget that Escape closes. Returns the function that closes it. */
export function dialog(root, title, ...content) {
  root.querySelector(":scope > .ol-scrim")?.remove();
  const close = () => {
    scrim.remove();
    root.focus({ preventScroll: true });
  };
  const sheet = h(
    ".ol-dialog",
    { role: "dialog", "aria-label": title, tabindex: -1, onkeydown: (event) => event.key === "Escape" && close() },
    h(".ol-toolbar", h("strong.ol-grow", title), button({ icon: "close", title: "Close", onclick: close })),
    h(".ol-scroll.ol-pad", content),
  );
  const scrim = h(".ol-scrim", { onpointerdown: (event) => event.target === scrim && close() }, sheet);
  root.append(scrim);
  sheet.scrollIntoView({ block: "nearest" });
  (sheet.querySelector("textarea, input, select") ?? sheet).focus({ preventScroll: true });
  return close;
}
