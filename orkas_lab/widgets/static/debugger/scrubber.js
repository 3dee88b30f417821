// Where the selected moment is in the run, and a strip with a mark for each step to drag along.

import { chip } from "../kit/controls.js";
import { h } from "../kit/dom.js";
import { count, plural } from "../kit/format.js";
import { muted, redrawn } from "./parts.js";

const TONES = ["model", "tool", "wait", "error"];
const LEGEND = "Purple: a reply. Teal: calls. Amber: a write. Red: a failure.";
const OUTCOMES = { max_steps: "out of steps", budget: "out of budget", loop: "ended in a loop" };

function standing({ obstacle, elsewhere, outcome, waiting, has_delegated, scanning, run }) {
  if (scanning) return ["looking for a breakpoint", "tool"];
  if (obstacle === "running") return [elsewhere ? "running elsewhere" : "running", "tool"];
  if (waiting?.reason) return ["waits for you", "wait"];
  if (outcome === "finished" && run.passed === false) return ["failed its task", "error"];
  if (outcome) return [OUTCOMES[outcome] ?? outcome, outcome === "finished" ? "ok" : "error"];
  if (has_delegated) return ["waits for an agent", "wait"];
  return obstacle === "recording" ? ["recording"] : ["paused", "accent"];
}

export function scrubber(view) {
  const { kernel, commands } = view;
  const [caption, marks, flags, handle] = ["caption", "marks", "flags", "handle"].map((name) => h(`.ol-dbg-${name}`));
  const seek = (event) => {
    const { left, width } = track.getBoundingClientRect();
    const { steps } = kernel.state;
    view.select({ step: Math.max(0, Math.min(steps, Math.floor(((event.clientX - left) / width) * (steps + 1)))) });
  };
  const attributes = {
    role: "slider",
    tabindex: 0,
    title: LEGEND,
    "aria-label": "Step",
    "aria-valuemin": 0,
    onpointerdown(event) {
      track.setPointerCapture(event.pointerId);
      seek(event);
    },
    onpointermove: (event) => track.hasPointerCapture(event.pointerId) && seek(event),
  };
  const track = h(".ol-dbg-track", attributes, marks, flags, handle);

  const place = h("span.ol-dbg-place");
  const drawPlace = redrawn(place, (step, steps) => [
    h("b", step ? `Step ${count(step)}` : "Start"),
    steps > 0 && muted(step ? ` of ${count(steps)}` : ` of ${plural(steps, "step")}`),
  ]);
  const facts = h(".ol-dbg-caption.ol-grow");
  const drawFacts = redrawn(facts, (state, pausedBy, failures) => [
    chip(...state),
    h("span.ol-clip.ol-muted", { title: pausedBy }, pausedBy !== "Paused" && pausedBy),
    h(".ol-grow"),
    failures > 0 &&
      h(
        "button.ol-more.ol-toned",
        { type: "button", "data-tone": "error", title: "Go to the next (e)", onclick: commands.failure.run },
        plural(failures, "failed step"),
      ),
  ]);
  caption.append(place, facts);
  const drawMarks = redrawn(marks, (digits) => [
    h("i"),
    [...digits].map((digit) => h("i", { "data-tone": TONES[digit] })),
  ]);
  const drawFlags = redrawn(flags, (noted, steps) =>
    noted.map((step) => h("i", { style: { left: `${((Number(step) + 0.5) / (steps + 1)) * 100}%` } })),
  );

  function draw(state) {
    const { step, steps } = state;
    drawPlace(step, steps);
    drawFacts(standing(state), state.paused_by, state.failures);
    drawMarks(state.marks);
    drawFlags(Object.keys(state.notes), steps);
    marks.classList.toggle("ol-dbg-dense", steps > 100);
    track.setAttribute("aria-valuemax", steps);
    track.setAttribute("aria-valuenow", step);
    handle.style.left = `${(step / (steps + 1)) * 100}%`;
    handle.style.width = `${100 / (steps + 1)}%`;
  }
  return { el: h(".ol-dbg-scrubber", caption, track), draw };
}
