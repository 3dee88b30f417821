// Everything that a button or a key can do, with its keys and when it applies.

import { shortcuts } from "../kit/keys.js";
import { noteDialog } from "./note.js";
import { replayDialog } from "./replay.js";
import { saveDialog } from "./save.js";
import { whatIfDialog } from "./what_if.js";

const isBehind = (state) => state.position < state.events;
const isRunning = (state) => state.scanning || (state.obstacle === "running" && !state.elsewhere);
const canGoOn = (state) => isBehind(state) || !(state.obstacle || state.waiting?.reason);

export function commands(view, finder) {
  const { kernel, root } = view;
  // A key that is held down runs through the recording, and stops short of calling the model.
  const forward = (how) => (event) => kernel.ask("move", { how, seen: event?.repeat ? null : kernel.state.events });
  const back = (how) => () => kernel.ask("move_back", { how });
  const failure = (backwards) => () => kernel.ask("select_failure", { backwards });
  let isPausing = false;
  kernel.watch((state) => {
    isPausing &&= isRunning(state);
  });
  const pause = () => {
    // Asked again, it stops waiting for the model or the tool.
    kernel.ask(isPausing ? "interrupt" : "pause");
    isPausing = true;
    view.redraw();
  };
  const hasSteps = (state) => state.steps > 0;
  const all = {
    back: { label: "Step back", keys: ["ArrowLeft", "k"], run: back("step"), when: (state) => state.step > 0 },
    step: { label: "Step", keys: ["ArrowRight", "j", "F10"], run: forward("step"), when: canGoOn },
    transition: {
      label: "Next transition",
      keys: ["Shift+ArrowRight", "F11"],
      run: forward("transition"),
      when: canGoOn,
    },
    previous: { label: "Previous transition", keys: ["Shift+ArrowLeft"], run: back("transition") },
    resume: {
      label: "Continue or pause",
      keys: ["c", "F8"],
      run: (event) => (isRunning(kernel.state) ? pause() : forward("continue")(event)),
      when: (state) => isRunning(state) || canGoOn(state),
      name: (state) => (isRunning(state) ? (isPausing ? "Pause now" : "Pause") : "Continue"),
    },
    stop: {
      label: "Stop",
      keys: [],
      run: () => kernel.ask("stop"),
      when: (state) => !["recording", "ended"].includes(state.obstacle) && !state.elsewhere,
    },
    first: { label: "Go to the start", keys: ["Home"], run: () => view.select({ step: 0 }) },
    last: { label: "Go to the latest step", keys: ["End"], run: () => view.select({ step: kernel.state.steps }) },
    failure: { label: "Next failure", keys: ["e"], run: failure(false) },
    earlierFailure: { label: "Previous failure", keys: ["E"], run: failure(true) },
    search: { label: "Search", keys: ["/"], run: () => finder.box.input.select() },
    note: { label: "Note", keys: ["n"], run: () => noteDialog(view) },
    fork: { label: "Fork", keys: ["f"], run: () => whatIfDialog(view, "fork") },
    sample: { label: "Sample", keys: ["s"], run: () => whatIfDialog(view, "sample") },
    replay: { label: "Replay", keys: ["r"], run: () => replayDialog(view), when: hasSteps },
    freeze: { label: "Freeze", keys: [], run: () => saveDialog(view, "freeze"), when: hasSteps },
    export: { label: "Export", keys: [], run: () => saveDialog(view, "export") },
  };
  for (const command of Object.values(all)) {
    const { run, when = () => true } = command;
    Object.assign(command, { when, run: (event) => when(kernel.state) && run(event) });
  }
  const showPane = ({ key }) => {
    const pane = Object.keys(kernel.state.panes)[key - 1];
    if (pane) kernel.ask("show_pane", { pane });
  };
  const help = shortcuts(root, [
    ...Object.values(all).filter(({ keys }) => keys.length),
    { keys: [..."123456789"], label: "Show a pane", run: showPane },
  ]);
  return { ...all, help: { label: "Keyboard shortcuts", keys: ["?"], run: help, when: () => true } };
}
