// Server-sent events, read with `fetch` because `EventSource` cannot send a token.

import { ApiError, request, unreachable } from "./api.js";
import { whenCrowded } from "./crowding.js";
import { parse } from "./json.js";
import { outageReporter } from "./outage.js";

const FIRST_PAUSE_MS = 500;
const LONGEST_PAUSE_MS = 2000;
// For the first frame of a stream that must give way. The gateway may have a long log to read first.
const PATIENCE_MS = 3000;

const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** The frames of a response, as `{id, event, data}`. Leaving the loop hangs up. */
export async function* framesOf(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  try {
    while (true) {
      const { done, value } = await reader.read().catch(() => ({ done: true }));
      if (done) return;
      const blocks = (rest + value).split("\n\n");
      rest = blocks.pop();
      for (const block of blocks) {
        const fields = block.split("\n").map((line) => line.match(/^(id|event|data): (.*)$/s)?.slice(1));
        const frame = Object.fromEntries(fields.filter(Boolean));
        if (frame.data) yield { ...frame, data: parse(frame.data) };
      }
    }
  } finally {
    reader.cancel().catch(() => {});
  }
}

/**
 * Gives each frame's data to `onData` until the stream says `end`, and after a break goes on from the last frame.
 * An error that waiting will not mend ends it, and goes to `onError`. A tab that is out of view hangs up until it is
 * back, and one of many windows reads at intervals, since they all share six connections to a host.
 */
export function follow(route, { signal, ...handlers }) {
  const ended = new AbortController();
  return read(route, handlers, signal, AbortSignal.any([signal, ended.signal])).finally(() => ended.abort());
}

async function read(route, { onData, onError }, signal, following) {
  const report = outageReporter(signal);
  const headers = {};
  let pause = FIRST_PAUSE_MS;
  let inView;
  let holdUntil = Infinity;
  document.addEventListener("visibilitychange", () => document.hidden && inView?.abort(), { signal: following });
  whenCrowded(() => performance.now() > holdUntil && inView.abort("crowded"), following);

  while (!signal.aborted) {
    if (document.hidden) {
      await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true, signal }));
      continue;
    }
    [inView, holdUntil] = [new AbortController(), Infinity];
    const reading = AbortSignal.any([signal, inView.signal]);
    try {
      const response = await request("GET", route, { headers, signal: reading });
      report(null);
      holdUntil = performance.now() + PATIENCE_MS;
      for await (const { id, event, data } of framesOf(response)) {
        if (signal.aborted || event === "end") return;
        if (event === "failure") throw new ApiError(data.error.code === "unavailable" ? 503 : 400, data.error);
        onData(data);
        // A chat's stream says so in its data.
        if (data.type === "end" && "turn" in data) return;
        if (id) headers["Last-Event-ID"] = id;
        [pause, holdUntil] = [FIRST_PAUSE_MS, 0];
      }
      throw unreachable();
    } catch (error) {
      if (reading.reason === "crowded") await sleep(LONGEST_PAUSE_MS);
      if (reading.aborted) continue;
      report(error.temporary && error.message);
      if (!error.temporary) return onError(error);
    }
    await sleep(pause);
    pause = Math.min(2 * pause, LONGEST_PAUSE_MS);
  }
}
