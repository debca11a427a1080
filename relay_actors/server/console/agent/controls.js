// What a person can do to an agent.

import { findAgent, path, post, remove } from "../lib/api.js";
import { randomId } from "../lib/dom.js";
import { count, dollars } from "../lib/format.js";
import { href } from "../lib/routes.js";
import { actionButton, dialogButton } from "../parts/actions.js";

const REASON = { reason: { type: "string", title: "Reason" } };
const GRACE = { type: "number", minimum: 0, default: 30, title: "Time to clean up", description: "In seconds" };
const OUTCOME = { title: "Outcome", description: "JSON. If given, it has this value and does not run." };

export function controls({ status, exit }) {
  const { name, state, cause, waiting_on } = status;
  const act = (verb, body) => post(path`agents/${name}/${verb}`, body);
  if (state === "exited") return [cause !== "completed" && retryButton(status, exit), deleteButton(status)];

  const pause = async () => (await act("pause", { timeout: 0 }), `Paused ${name}. Steps that are running will finish.`);
  const resume = async (body) => ((await act("resume", body)).resumed ? `Resumed ${name}` : `${name} was not held`);
  const ended = `${name} had ended already`;
  const cancel = async (body) => ((await act("cancel", body)).cancelled ? `Cancelling ${name}` : ended);
  const release = async (body) => ((await act("release", body)).released ? `Released ${name}` : ended);

  /** An ancestor's pause is lifted on that one's page. */
  function pauseOrResume() {
    const own = waiting_on.filter(({ subject }) => subject === name).map(({ type }) => type);
    const asking = { tone: "primary", title: `Resume ${name}`, text: "It has used up its budget." };
    if (own.includes("larger_budget")) return budgetButton("Resume…", resume, status.usage, asking);
    if (own.includes("pause") || state === "blocked") return actionButton("Resume", resume, { tone: "primary" });
    return state !== "paused" && actionButton("Pause", pause);
  }

  return [
    pauseOrResume(),
    endingButton("Cancel", status, cancel, {
      text: "Its running children end first. Each of them, and then this agent, gets time to clean up.",
      fields: { ...REASON, grace: GRACE },
      confirm: "Cancel the agent",
    }),
    endingButton("Release", status, release, {
      text: "This ends it and its running children at once, with no clean-up.",
      fields: REASON,
    }),
  ];
}

export function deleteButton(status, text = "This erases every run of it and of its exited descendants, for good.") {
  async function erase() {
    await remove(path`agents/${status.name}`);
    return `Deleted ${status.name}`;
  }

  return endingButton("Delete", status, erase, { text });
}

/** A dialog may stay open for long, and by then the name may belong to another run. */
function endingButton(label, { name, generation }, act, asking) {
  async function actIfUnchanged(body) {
    const latest = (await findAgent(name))?.status.generation;
    if (latest === generation) return act(body);
    return latest ? `${name} was started again meanwhile, so nothing was done.` : `${name} is gone already`;
  }

  return dialogButton(label, actIfUnchanged, { ...asking, title: `${label} ${name}?`, about: generation, danger: true });
}

/** One that ran out of time or budget would only do so again, so it is asked for more. */
function retryButton({ name, generation, cause, usage }, exit) {
  const retry = async (body) => (await post(path`agents/${name}/retry`, body), `Retrying ${name}`);
  const text = `It ended because ${exit?.error}.`;
  const asking = { tone: "primary", title: `Retry ${name}`, text, about: generation };
  if (cause === "deadline") {
    const deadline = { type: "number", minimum: 0, title: "New deadline", description: "In seconds, from now" };
    return dialogButton("Retry…", retry, { ...asking, fields: { deadline }, required: ["deadline"] });
  }
  if (cause === "budget") return budgetButton("Retry…", retry, usage, asking);
  return actionButton("Retry", retry, { tone: "primary" });
}

function budgetButton(label, act, usage, asking) {
  const spent = usage.input_tokens + usage.output_tokens;
  const total = (amount) => `A total, which includes the ${amount} spent so far`;
  const fields = {
    tokens: { type: "integer", minimum: spent + 1, title: "New budget in tokens", description: total(count(spent)) },
    usd: { type: "number", minimum: usage.usd, title: "New budget in dollars", description: total(dollars(usage.usd)) },
  };

  function actWith(budget) {
    if (budget.tokens === undefined && budget.usd === undefined) throw new Error("Give it a new budget.");
    return act({ budget });
  }

  return dialogButton(label, actWith, { ...asking, fields });
}

export function forkButton(source, { forkAt: at, label, title }) {
  async function fork({ name, outcome }) {
    const made = await post(path`agents/${source}/fork`, { at, name, outcome });
    location.hash = href("agents", made.name);
    return `Forked as ${made.name}`;
  }

  // With a name, sending it twice makes one fork.
  const name = { type: "string", minLength: 1, title: "Name", default: `${source}-fork-${randomId(2)}` };
  return dialogButton("Fork from here", fork, {
    title: `Fork ${source} at ${label} “${title}”`,
    text: "A new agent keeps what came before this, and runs the rest for real, on today's code.",
    fields: label === "invoke" || label === "spawn" ? { name } : { name, outcome: OUTCOME },
    required: ["name"],
    draftName: `fork ${at}`,
  });
}
