// node openai-agents.js FILE: starts a run of the OpenAI Agents SDK, or resumes the one that is saved in FILE.
import { randomUUID } from "node:crypto";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { Agent, RunState, run, setTracingDisabled, tool } from "@openai/agents";
import { assistantMessage, functionCall, modelResponder, ScriptedModel } from "@openai/agents/testing";
import { Countersign } from "countersign";
import { description, prompt, refundRequest, schema, scriptedCalls } from "./refund.js";

setTracingDisabled(true);

// Put a real model here. This one asks for the refunds, then says what it was told.
const respond = modelResponder(({ request }) => {
  const told = request.input.filter(({ type }) => type === "function_call_result");
  return told.length > 0
    ? [assistantMessage(told.map(({ output }) => output.text).join("\n"))]
    : scriptedCalls.map(({ id, args }) => functionCall("refund", args, { callId: id }));
});
const model = new ScriptedModel([respond, respond]);

const gateway = new Countersign();
const file = process.argv[2];
const saved = existsSync(file) ? JSON.parse(readFileSync(file, "utf8")) : { id: randomUUID(), calls: {} };
const { calls } = saved;

const refund = tool({
  name: "refund",
  description,
  parameters: schema,
  // The gateway decides whether a person is needed, so the call is made here.
  async needsApproval(_, input, callId) {
    calls[callId] ??= await gateway.startCall(`${saved.id}:${callId}`, refundRequest(input));
    return calls[callId].status === "pending";
  },
  execute: (_input, _context, { toolCall }) => calls[toolCall.callId].text,
});
const agent = new Agent({ name: "Support", model, tools: [refund] });

const state = saved.state && (await RunState.fromString(agent, saved.state));
for (const interruption of state?.getInterruptions() ?? []) {
  const { callId } = interruption.rawItem;
  calls[callId] = await gateway.resumeCall(calls[callId]);
  const { status, text } = calls[callId];
  if (status === "not_executed") state.reject(interruption, { message: text });
  else if (status !== "pending") state.approve(interruption);
}

const result = await run(agent, state ?? prompt);
writeFileSync(file, JSON.stringify({ ...saved, state: result.state.toString() }));
for (const { rawItem } of result.interruptions) console.log(`Paused for ${calls[rawItem.callId].actionId}`);
if (result.interruptions.length === 0) console.log(result.finalOutput);
