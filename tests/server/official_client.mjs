// Drives the official AG-UI client: a run for each line of stdin, and a line of stdout with what the client made of it.
import { createRequire } from "node:module";
import { createInterface } from "node:readline";

const { HttpAgent } = createRequire(`${process.argv[2]}/`)("@ag-ui/client");
const agents = new Map();
let complaints = [];
console.warn = console.error = (...words) => complaints.push(words.join(" "));

for await (const line of createInterface({ input: process.stdin })) {
  const { url, headers, thread, say, messages, state, lastEventId, leaveAt, ...parameters } = JSON.parse(line);
  if (!agents.has(thread)) agents.set(thread, new HttpAgent({ url, threadId: "thread" }));
  const agent = agents.get(thread);
  agent.url = url;
  agent.headers = lastEventId ? { ...headers, "Last-Event-ID": lastEventId } : headers;
  if (messages) agent.setMessages(messages);
  if (state) agent.setState(state);
  if (say) agent.addMessage({ id: crypto.randomUUID(), role: "user", content: say });
  const events = [];
  complaints = [];
  const onEvent = ({ event }) => {
    events.push(event);
    if (event.type === leaveAt) agent.abortRun();
  };
  await agent.runAgent(parameters, { onEvent }).catch((error) => complaints.push(String(error)));
  console.log(JSON.stringify({ events, complaints, messages: agent.messages, state: agent.state }));
}
