// The sources that gave no runs: MCP traffic, which opens in its inspector, and what could not be read.

import { button, dialog } from "../kit/controls.js";
import { fill, h } from "../kit/dom.js";
import { plural } from "../kit/format.js";

export function otherFiles(root, kernel) {
  const traffic = h("button.ol-more", { type: "button", onclick: chooseTraffic });
  const unread = h("button.ol-more.ol-clip", { type: "button", onclick: explain });
  const el = h(".ol-statusbar", traffic, unread);

  function chooseTraffic() {
    const names = kernel.state.mcp_traces;
    if (names.length === 1) return kernel.ask("inspect", { place: 0 });
    const open = (place) => () => {
      close();
      kernel.ask("inspect", { place });
    };
    const choices = names.map((label, place) => button({ label, onclick: open(place) }));
    const close = dialog(root, "Open MCP traffic", h(".ol-ex-choices", choices));
  }

  function explain() {
    const lines = kernel.state.skipped.map((line) => h("p", line));
    dialog(root, "Not read", lines, h("p.ol-muted", "The traces' report table has every such file and line."));
  }

  function update({ skipped, mcp_traces: names }) {
    traffic.hidden = !names.length;
    unread.hidden = !skipped.length;
    el.hidden = traffic.hidden && unread.hidden;
    fill(traffic, `Open MCP traffic: ${names.length === 1 ? names[0] : plural(names.length, "file")}`);
    const files = skipped.map((line) => line.split(": ")[0]).join("; ");
    fill(unread, h("span.ol-toned", { "data-tone": "wait" }, `Not read: ${files}`));
  }
  return { el, update };
}
