// What surrounds every view: its root, its error banner, and the widget that it opens below itself.

import { button, notice } from "./controls.js";
import { fill, h } from "./dom.js";
import { connect } from "./kernel.js";
import { holdKeys } from "./keys.js";

export function mount({ model, el, host, signal }, render) {
  const root = h(".ol.ol-root", { tabindex: 0 });
  const banner = h(".ol.ol-banner", { role: "alert" });
  const waiting = h(".ol.ol-waiting", { hidden: true }, "Waiting for the kernel…");
  const below = h(".ol-below");
  el.append(h(".ol-frame", root, banner, waiting), below);

  let shownError;
  const hideError = (error) => error === shownError && fill(banner);
  function showError(error) {
    shownError = error;
    const dismiss = () => {
      fill(banner);
      if (model.get("_problem")) kernel.ask("dismiss");
    };
    const close = button({ icon: "close", title: "Dismiss", onclick: dismiss });
    fill(banner, error && notice("error", error.message ?? error, close));
  }

  let belowView = new AbortController();
  async function showBelow() {
    belowView.abort();
    belowView = new AbortController();
    const viewSignal = AbortSignal.any([signal, belowView.signal]);
    fill(below);
    if (!model.get("below")) return;
    const place = h("div");
    const close = () => kernel.ask("close_below").then(() => root.focus());
    fill(below, h(".ol.ol-below-bar", button({ icon: "up", label: "Close and go back", onclick: close })), place);
    const widget = await host.getWidget(model.get("below"));
    await widget.render({ el: place, signal: viewSignal });
    place.querySelector(".ol-root")?.focus({ preventScroll: true });
    below.scrollIntoView({ block: "nearest" });
  }

  const showWaiting = (on) => waiting.toggleAttribute("hidden", !on);
  const kernel = connect(model, signal, { showError, showWaiting, hideError });
  holdKeys(root, signal);
  model.on("change:_problem", () => showError(model.get("_problem")));
  model.on("change:below", () => showBelow().catch(showError));
  showError(model.get("_problem"));
  showBelow().catch(showError);
  try {
    render(root, kernel);
  } catch (error) {
    showError(error);
    throw error;
  }
}
