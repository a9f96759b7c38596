// Asks sluice ui, and keeps its last answers, so that an outage leaves on the page what was last known.

import { query } from "./route.js";

const TIMEOUT_MS = 60_000;
// Logs and records come from the bucket, where each request costs money.
const STORAGE_REFRESH_MS = 4000;

let [kept, used] = [new Map(), new Map()];
let onAnswer;

/** `{data}`, or `{error}` with the server's words, or `{lost: true}`. */
export async function ask(path, fields = {}) {
  try {
    const reply = await fetch(`api/${path}?${query(fields)}`, { signal: AbortSignal.timeout(TIMEOUT_MS) });
    if (!reply.headers.get("content-type")?.includes("json")) return { error: await reply.text() };
    const body = await reply.json();
    return reply.ok ? { data: body } : { error: body.error };
  } catch {
    return { lost: true };
  }
}

/**
 * The last answer to a question about storage, as `{data, error}`. It is asked in the background, and again when
 * `version` changes, or every few seconds while it is `live` or fails. A `costly` one always waits those seconds.
 */
export function detail(path, fields, { version, live, costly } = {}) {
  const key = `${path}?${query(fields)}`;
  const entry = used.get(key) ?? kept.get(key) ?? { due: 0, failed: true };
  used.set(key, entry);
  const [isDue, isOld] = [performance.now() >= entry.due, entry.version !== version];
  if (!entry.asking && (isDue ? live || isOld || entry.failed : isOld && !costly)) {
    Object.assign(entry, { asking: true, version });
    ask(path, fields).then((answer) => {
      const failed = !("data" in answer);
      const error = answer.lost && entry.data === undefined ? "sluice ui did not answer." : answer.error;
      Object.assign(entry, answer, { error, failed, asking: false, due: performance.now() + STORAGE_REFRESH_MS });
      onAnswer();
    });
  }
  return entry;
}

/** Runs `draw` now and at each answer. What it no longer asks for is forgotten. */
export function drawWithDetails(draw) {
  onAnswer = () => drawWithDetails(draw);
  [kept, used] = [used, new Map()];
  draw();
}
