// A view's line to its Python widget.

const SLOW_MS = 400;
const DISCONNECTED = "This view has lost its kernel. Run the cell again.";

export function connect(model, signal, { showError, showWaiting, hideError }) {
  const prefix = Math.random().toString(36).slice(2);
  const waiting = new Map();
  const failures = new Map();
  let asked = 0;
  let slowTimer;
  const listen = (event, handler) => {
    model.on(event, handler);
    signal.addEventListener("abort", () => model.off(event, handler));
  };

  function settle(reply) {
    const request = waiting.get(reply.id);
    if (!request) return;
    waiting.delete(reply.id);
    if (!waiting.size) {
      clearTimeout(slowTimer);
      showWaiting(false);
    }
    if ("error" in reply) {
      failures.set(request.name, new Error(reply.error));
      request.reject(failures.get(request.name));
    } else {
      if (failures.has(request.name)) hideError(failures.get(request.name));
      request.resolve(JSON.parse(reply.json));
    }
  }

  function disconnect() {
    for (const id of [...waiting.keys()]) settle({ id, error: DISCONNECTED });
    showError(DISCONNECTED);
  }

  listen("msg:custom", settle);
  listen("comm_live_update", disconnect);

  const kernel = {
    signal,
    showError,
    /** The widget's latest `_snapshot()`. */
    state: JSON.parse(model.get("_snapshot_json")),

    /** Calls `draw(state)` now, and after each change. */
    watch(draw) {
      listen("change:_snapshot_json", () => draw(kernel.state));
      draw(kernel.state);
    },

    /** Calls a `@request` method. Rejects with Python's message, for a view that shows the error in place. */
    attempt(name, keywords = {}) {
      const id = `${prefix}-${asked++}`;
      if (!waiting.size) slowTimer = setTimeout(() => showWaiting(true), SLOW_MS);
      return new Promise((resolve, reject) => {
        waiting.set(id, { name, resolve, reject });
        try {
          model.send({ id, ask: name, with: keywords });
        } catch {
          disconnect();
        }
      });
    },

    /** Like `attempt`, but an error also appears in the widget's banner. */
    ask(name, keywords) {
      const answer = kernel.attempt(name, keywords);
      answer.catch(showError);
      return answer;
    },

    /** For sliders and search boxes: a function that keeps one request in flight and skips all but the newest. */
    latest(name, draw = () => {}) {
      let next = null;
      let busy = false;
      return async (keywords = {}) => {
        next = keywords;
        if (busy) return;
        busy = true;
        while (next) {
          const sent = next;
          next = null;
          await kernel
            .attempt(name, sent)
            .then((result) => draw(result, sent))
            .catch(showError);
        }
        busy = false;
      };
    },
  };
  listen("change:_snapshot_json", () => {
    kernel.state = JSON.parse(model.get("_snapshot_json"));
  });
  return kernel;
}
