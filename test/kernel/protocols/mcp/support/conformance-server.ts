// The tools, resources and prompts that the conformance suite's scenarios ask for by name.
import { setTimeout as sleep } from "node:timers/promises";
import { completable, fromJsonSchema, McpServer, ResourceTemplate } from "@modelcontextprotocol/server";
import * as z from "zod";
import { addRoundTrips, verifyState } from "./conformance-rounds.ts";
import { addTasks, conformanceTasks } from "./conformance-tasks.ts";

const PNG =
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg==";
const WAV = "UklGRiQAAABXQVZFZm10IBAAAAABAAEAQB8AAEAfAAABAAgAZGF0YQAAAAA=";

const text = (words) => ({ type: "text", text: words });
const image = { type: "image", data: PNG, mimeType: "image/png" };
const embedded = (uri) => ({
  type: "resource",
  resource: { uri, mimeType: "text/plain", text: "Embedded." },
});
const said = (...content) => ({ content });
const options = (...values) => values.map((value) => ({ const: value, title: `Option ${value}` }));

const FORMS = {
  test_elicitation_sep1034_defaults: {
    name: { type: "string", default: "John Doe" },
    age: { type: "integer", default: 30 },
    score: { type: "number", default: 95.5 },
    status: { type: "string", enum: ["active", "inactive", "pending"], default: "active" },
    verified: { type: "boolean", default: true },
  },
  test_elicitation_sep1330_enums: {
    untitledSingle: { type: "string", enum: ["option1", "option2", "option3"] },
    titledSingle: { type: "string", oneOf: options("value1", "value2", "value3") },
    legacyEnum: { type: "string", enum: ["opt1", "opt2", "opt3"], enumNames: ["One", "Two", "Three"] },
    untitledMulti: { type: "array", items: { type: "string", enum: ["option1", "option2", "option3"] } },
    titledMulti: { type: "array", items: { anyOf: options("value1", "value2", "value3") } },
  },
};

const RICH_SCHEMA = {
  $schema: "https://json-schema.org/draft/2020-12/schema",
  type: "object",
  $defs: { address: { $anchor: "addressDef", type: "object", properties: { city: { type: "string" } } } },
  properties: {
    name: { type: "string" },
    address: { $ref: "#/$defs/address" },
    phone: { type: "string" },
    email: { type: "string" },
  },
  allOf: [{ anyOf: [{ required: ["phone"] }, { required: ["email"] }] }],
  if: { required: ["phone"] },
  // biome-ignore lint/suspicious/noThenProperty: a JSON Schema keyword
  then: { required: ["name"] },
  else: { required: ["email"] },
  additionalProperties: false,
};

function addTools(server, served) {
  const tool = (name, run, inputSchema = z.object({})) =>
    server.registerTool(name, { description: `The suite's ${name}.`, inputSchema }, run);
  const elicit = async ({ mcpReq }, message, properties) => {
    const params = { message, requestedSchema: { type: "object", properties } };
    const { action, content } = await mcpReq.send(
      { method: "elicitation/create", params },
      { relatedRequestId: mcpReq.id },
    );
    return said(text(`Elicitation completed: action=${action}, content=${JSON.stringify(content)}`));
  };
  const logs = async (_, { mcpReq }) => {
    for (const step of ["started", "processing data", "completed"]) {
      await mcpReq.log("info", `Tool execution ${step}`);
      await sleep(30);
    }
    return said(text("Logged."));
  };

  tool("test_simple_text", () => said(text("This is a simple text response for testing.")));
  tool("test_image_content", () => said(image));
  tool("test_audio_content", () => said({ type: "audio", data: WAV, mimeType: "audio/wav" }));
  tool("test_embedded_resource", () => said(embedded("test://embedded-resource")));
  tool("test_multiple_content_types", () => said(text("Three kinds:"), image, embedded("test://mixed")));
  tool("test_error_handling", () => ({ ...said(text("This tool fails on purpose.")), isError: true }));
  tool("test_tool_with_logging", logs);
  tool("test_logging_tool", logs);
  tool("test_tool_with_progress", async (_, { mcpReq }) => {
    const progressToken = mcpReq._meta?.progressToken;
    for (const progress of progressToken === undefined ? [] : [0, 50, 100]) {
      await mcpReq.notify({
        method: "notifications/progress",
        params: { progressToken, progress, total: 100 },
      });
      await sleep(30);
    }
    return said(text("Done."));
  });
  const sample = async ({ prompt }, { mcpReq }) => {
    const params = { messages: [{ role: "user", content: text(prompt) }], maxTokens: 100 };
    const { content } = await mcpReq.send(
      { method: "sampling/createMessage", params },
      { relatedRequestId: mcpReq.id },
    );
    return said(text(`LLM response: ${content.text}`));
  };
  tool("test_sampling", sample, z.object({ prompt: z.string() }));
  const account = { username: { type: "string" }, email: { type: "string" } };
  tool(
    "test_elicitation",
    ({ message }, context) => elicit(context, message, account),
    z.object({ message: z.string() }),
  );
  for (const [name, form] of Object.entries(FORMS))
    tool(name, (_, context) => elicit(context, "Fill it in.", form));
  tool("test_reconnection", async (_, { http }) => {
    http?.closeSSE?.();
    await sleep(100);
    return said(text("Resumed."));
  });
  tool("json_schema_2020_12_tool", () => said(text("Valid.")), fromJsonSchema(RICH_SCHEMA));
  const region = { type: "object", properties: { region: { type: "string", "x-mcp-header": "Region" } } };
  tool("test_header_mirror", ({ region }) => said(text(`In ${region}.`)), fromJsonSchema(region));
  for (const [name, notify] of [
    ["tool", "toolsChanged"],
    ["prompt", "promptsChanged"],
  ]) {
    tool(`test_trigger_${name}_change`, () => {
      served.notify[notify]();
      return said(text("Changed."));
    });
  }
}

function addResources(server) {
  const resource = (name, address, content) =>
    server.registerResource(name, address, { description: `The suite's ${name}.` }, (uri, variables) => ({
      contents: [{ uri: uri.href, ...content(variables) }],
    }));
  resource("text", "test://static-text", () => ({ mimeType: "text/plain", text: "Static text." }));
  resource("binary", "test://static-binary", () => ({ mimeType: "image/png", blob: PNG }));
  resource("watched", "test://watched-resource", () => ({ mimeType: "text/plain", text: "Watched." }));
  resource("template", new ResourceTemplate("test://template/{id}/data", { list: undefined }), ({ id }) => ({
    mimeType: "application/json",
    text: JSON.stringify({ id, data: `Data for ID: ${id}` }),
  }));
  server.server.setRequestHandler("resources/subscribe", () => ({}));
  server.server.setRequestHandler("resources/unsubscribe", () => ({}));
}

function addPrompts(server) {
  const prompt = (name, shape, contents) =>
    server.registerPrompt(
      name,
      { description: `The suite's ${name}.`, argsSchema: shape && z.object(shape) },
      (given) => ({
        messages: contents(given).map((content) => ({ role: "user", content })),
      }),
    );
  prompt("test_simple_prompt", undefined, () => [text("This is a simple prompt for testing.")]);
  const arg1 = completable(z.string(), (start) => ["paris", "park"].filter((word) => word.startsWith(start)));
  prompt("test_prompt_with_arguments", { arg1, arg2: z.string() }, (given) => [
    text(`Prompt with arguments: arg1='${given.arg1}', arg2='${given.arg2}'`),
  ]);
  prompt("test_prompt_with_embedded_resource", { resourceUri: z.string() }, ({ resourceUri }) => [
    embedded(resourceUri),
    text("Process it."),
  ]);
  prompt("test_prompt_with_image", undefined, () => [image, text("Look at it.")]);
}

export function conformanceServer(served) {
  const tasks = conformanceTasks();
  const server = new McpServer(
    { name: "conformance-fixture", version: "1.0.0" },
    {
      capabilities: { logging: {}, resources: { subscribe: true } },
      requestState: { verify: verifyState },
      extensions: [tasks],
    },
  );
  addTools(server, served);
  addResources(server);
  addPrompts(server);
  addRoundTrips(server);
  addTasks(server, tasks);
  return server;
}
