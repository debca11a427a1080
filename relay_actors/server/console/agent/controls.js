// What a person can do to an agent.

import { path, post } from "../lib/api.js";
import { randomId } from "../lib/dom.js";
import { count, dollars } from "../lib/format.js";
import { href } from "../lib/routes.js";
import { actionButton, dialogButton } from "../parts/actions.js";

const REASON = { reason: { type: "string", title: "Reason" } };
const OUTCOME = { title: "Outcome", description: "JSON. If given, it has this value and does not run." };

export function controls({ status, exit }) {
  const { name, state, cause } = status;
  const act = (verb, body) => post(path`agents/${name}/${verb}`, body);
  const resume = async () => ((await act("resume")).resumed ? `Resumed ${name}` : `${name} was not blocked`);

  async function release(body) {
    return (await act("release", body)).released ? `Released ${name}` : `${name} had ended already`;
  }

  const releasing = { title: `Release ${name}?`, text: "This ends it and its running children at once." };
  return [
    state === "blocked" && actionButton("Resume", resume, { tone: "primary" }),
    state === "exited" && cause !== "completed" && retryButton(status, exit),
    state !== "exited" && dialogButton("Release", release, { ...releasing, fields: REASON, danger: true }),
  ];
}

/** One that ran out of time or budget would only do so again, so it is asked for more. */
function retryButton({ name, cause, usage }, exit) {
  const retry = async (body) => (await post(path`agents/${name}/retry`, body), `Retrying ${name}`);
  const asking = { tone: "primary", title: `Retry ${name}`, text: `It ended because ${exit?.error}.` };
  if (cause === "deadline") {
    const deadline = { type: "number", minimum: 0, title: "New deadline", description: "In seconds, from now" };
    return dialogButton("Retry…", retry, { ...asking, fields: { deadline }, required: ["deadline"] });
  }
  if (cause !== "budget") return actionButton("Retry", retry, { tone: "primary" });

  const spent = usage.input_tokens + usage.output_tokens;
  const total = (amount) => `A total, which includes the ${amount} spent so far`;
  const fields = {
    tokens: { type: "integer", minimum: spent + 1, title: "New budget in tokens", description: total(count(spent)) },
    usd: { type: "number", minimum: usage.usd, title: "New budget in dollars", description: total(dollars(usage.usd)) },
  };

  function retryWith(budget) {
    if (budget.tokens === undefined && budget.usd === undefined) throw new Error("Give it a new budget.");
    return retry({ budget });
  }

  return dialogButton("Retry…", retryWith, { ...asking, fields });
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
