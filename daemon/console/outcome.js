// A place for what a request brings, or for its error.
import { element, show } from "./dom.js";
import { notice } from "./widgets.js";

const running = new Map();

// Ends the requests of the outcomes inside `parent`. A browser opens few connections to a host, and
// requests that nobody waits for would hold up the rest.
export function abandonRequests(parent) {
  for (const [node, controller] of running) if (parent.contains(node)) controller.abort();
}

export function outcome(node = element("div", { class: "stack", "aria-live": "polite" })) {
  let worthRetrying = false;

  function end(content) {
    running.get(node)?.abort();
    running.delete(node);
    node.ariaBusy = null;
    show(node, content);
  }

  // `work` gets a signal that aborts it when it is overtaken.
  async function run(work) {
    const controller = new AbortController();
    running.get(node)?.abort();
    running.set(node, controller);
    node.ariaBusy = "true";
    worthRetrying = false;
    const { content, error } = await work(controller.signal)
      .then((content) => ({ content }), (error) => ({ error }));
    if (running.get(node) !== controller) return;
    running.delete(node);
    worthRetrying = Boolean(error?.passing);
    end(error ? notice("bad", error.code ?? "Error", error.message) : content);
  }

  // Gives a function to call at every poll with all that the content depends on. It runs
  // `work(signal, ...inputs)` if those have changed, or if the last run met a passing failure.
  function follow(work) {
    let last;
    return (...inputs) => {
      const now = JSON.stringify(inputs);
      if (now === last && !worthRetrying) return;
      last = now;
      run((signal) => work(signal, ...inputs));
    };
  }

  return { node, run, follow, clear: () => end() };
}
