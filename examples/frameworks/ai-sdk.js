// node ai-sdk.js FILE: starts a run of the Vercel AI SDK, or resumes the one that is saved in FILE.
import { randomUUID } from "node:crypto";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { ToolLoopAgent, tool } from "ai";
import { MockLanguageModelV4 } from "ai/test";
import { Countersign } from "countersign";
import { description, prompt, refundRequest, schema, scriptedCalls } from "./refund.js";

// Put a real model here. This one asks for the refunds, then says what it was told.
const model = new MockLanguageModelV4({
  async doGenerate({ prompt }) {
    const told = prompt.flatMap(({ role, content }) => (role === "tool" ? content : []));
    const text = told.map(({ output }) => output.value ?? output.reason).join("\n");
    const asks = scriptedCalls.map(({ id, args }) => ({
      type: "tool-call",
      toolCallId: id,
      toolName: "refund",
      input: JSON.stringify(args),
    }));
    return {
      content: text ? [{ type: "text", text }] : asks,
      finishReason: { unified: text ? "stop" : "tool-calls" },
      usage: { inputTokens: {}, outputTokens: {} },
      warnings: [],
    };
  },
});

const gateway = new Countersign();
const file = process.argv[2];
const run = existsSync(file)
  ? JSON.parse(readFileSync(file, "utf8"))
  : { id: randomUUID(), messages: [{ role: "user", content: prompt }], calls: {}, approvals: [] };
const { calls, messages } = run;

const agent = new ToolLoopAgent({
  model,
  tools: {
    refund: tool({
      description,
      inputSchema: schema,
      execute: (_, { toolCallId }) => calls[toolCallId].text,
    }),
  },
  toolApproval: {
    // The gateway decides whether a person is needed, so the call is made here.
    async refund(input, { toolCallId }) {
      calls[toolCallId] ??= await gateway.startCall(`${run.id}:${toolCallId}`, refundRequest(input));
      return calls[toolCallId].status === "pending" ? "user-approval" : undefined;
    },
  },
});

const waiting = () => Object.values(calls).filter(({ status }) => status === "pending");
for (const id of Object.keys(calls)) calls[id] = await gateway.resumeCall(calls[id]);

if (waiting().length === 0) {
  const content = run.approvals.map(({ approvalId, toolCall }) => {
    const { status, text } = calls[toolCall.toolCallId];
    const decision = status === "not_executed" ? { approved: false, reason: text } : { approved: true };
    return { type: "tool-approval-response", approvalId, ...decision };
  });
  if (content.length > 0) messages.push({ role: "tool", content });
  const result = await agent.generate({ messages });
  messages.push(...result.responseMessages);
  run.approvals = result.content.filter(({ type }) => type === "tool-approval-request");
  if (run.approvals.length === 0) console.log(result.text);
}

writeFileSync(file, JSON.stringify(run));
for (const { actionId } of waiting()) console.log(`Paused for ${actionId}`);
