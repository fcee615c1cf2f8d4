// A button that saves an answer as a file. A link could not carry the token, so the page fetches
// the answer, and offers it only if it came whole.
import { request } from "./api.js";
import { element, show } from "./dom.js";
import { size } from "./format.js";
import { failure } from "./http.js";
import { outcome } from "./outcome.js";
import { actions, button, quiet } from "./widgets.js";

// Long enough for the browser to have opened the file, after which it may be let go.
const KEPT_MS = 60_000;

function received(response, onprogress) {
  let bytes = 0;
  const meter = new TransformStream({
    transform(chunk, stream) {
      onprogress(bytes += chunk.length);
      stream.enqueue(chunk);
    },
  });
  return new Response(response.body.pipeThrough(meter)).blob().catch(() => {
    throw failure("Not saved", "The download was cut off.");
  });
}

function save(blob, file) {
  const href = URL.createObjectURL(blob);
  element("a", { href, download: file }).click();
  setTimeout(() => URL.revokeObjectURL(href), KEPT_MS);
}

// `wanted()` gives the request's method, path and options, and the name of the `file`.
export function downloader(label, wanted, ...beside) {
  const result = outcome();

  // It has a signal of its own, so that it goes on while other tables are looked at.
  async function download() {
    const stopper = new AbortController();
    function stop() {
      result.clear();
      stopper.abort();
    }
    const { method, path, file, ...options } = wanted();
    const progress = quiet("Starting…");
    show(result.node, actions(progress, button("Stop", stop)));
    const response = await request(method, path, { ...options, signal: stopper.signal });
    save(await received(response, (bytes) => show(progress, `${size(bytes)} so far`)), file);
  }

  return element("div", { class: "stack" },
    actions(button(label, () => result.run(download)), beside), result.node);
}
