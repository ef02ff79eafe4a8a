// node langgraph.js FILE: starts a run of LangGraph, or resumes the one that is saved in FILE.
import { randomUUID } from "node:crypto";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { deserialize, serialize } from "node:v8";
import { AIMessage, ToolMessage } from "@langchain/core/messages";
import { fakeModel } from "@langchain/core/testing";
import {
  Annotation,
  Command,
  END,
  interrupt,
  MemorySaver,
  MessagesAnnotation,
  START,
  StateGraph,
} from "@langchain/langgraph";
import { Countersign } from "countersign";
import { description, prompt, refundRequest, schema, scriptedCalls } from "./refund.js";

// Put a real model here. This one asks for the refunds, then says what it was told.
function respond(messages) {
  const told = messages.filter(({ type }) => type === "tool");
  return told.length > 0
    ? new AIMessage(told.map(({ text }) => text).join("\n"))
    : new AIMessage({ content: "", tool_calls: scriptedCalls.map((call) => ({ ...call, name: "refund" })) });
}
const model = fakeModel()
  .respond(respond)
  .respond(respond)
  .bindTools([{ name: "refund", description, schema }]);

const gateway = new Countersign();

// A node that is interrupted runs again from its top, so the calls start in a node of their own.
async function start({ messages }, { configurable }) {
  const calls = {};
  for (const { id, args } of messages.at(-1).tool_calls)
    calls[id] = await gateway.startCall(`${configurable.thread_id}:${id}`, refundRequest(schema.parse(args)));
  return { calls };
}

async function finish({ calls }) {
  for (;;) {
    const [messages, waiting] = [[], []];
    for (const [id, call] of Object.entries(calls)) {
      const { status, text, actionId } = await gateway.resumeCall(call);
      if (status === "pending") waiting.push(actionId);
      else messages.push(new ToolMessage({ tool_call_id: id, content: text }));
    }
    if (waiting.length === 0) return { messages };
    interrupt(waiting);
  }
}

// A file stands in for a database's checkpointer.
const file = process.argv[2];
const saved = existsSync(file) ? deserialize(readFileSync(file)) : null;
const checkpointer = Object.assign(new MemorySaver(), saved?.checkpoints);
const thread_id = saved?.thread_id ?? randomUUID();

const graph = new StateGraph(Annotation.Root({ ...MessagesAnnotation.spec, calls: Annotation() }))
  .addNode("model", async ({ messages }) => ({ messages: [await model.invoke(messages)] }))
  .addNode("start", start)
  .addNode("finish", finish)
  .addEdge(START, "model")
  .addConditionalEdges("model", ({ messages }) => (messages.at(-1).tool_calls?.length ? "start" : END))
  .addEdge("start", "finish")
  .addEdge("finish", "model")
  .compile({ checkpointer });

// The value that resumes it decides nothing: `finish` asks the gateway.
const input = saved ? new Command({ resume: true }) : { messages: [{ role: "user", content: prompt }] };
const result = await graph.invoke(input, { configurable: { thread_id } });
const { storage, writes } = checkpointer;
writeFileSync(file, serialize({ thread_id, checkpoints: { storage, writes } }));

for (const actionId of result.__interrupt__?.[0].value ?? []) console.log(`Paused for ${actionId}`);
if (!result.__interrupt__) console.log(result.messages.at(-1).text);
