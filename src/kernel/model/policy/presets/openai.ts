import { described, ofType, type Preset, read, remove, splitOff, write } from "./preset.ts";

const generate = ofType("generate");
const MODEL = "body.model";

const RESPOND = generate("POST /responses", "Run a model", MODEL);
const hasNetwork = (container: string): string =>
  `has(${container}) && type(${container}) == map && has(${container}.network_policy) && ${container}.network_policy != null && ${container}.network_policy.type != "disabled"`;
/** Code in a hosted container with a network can call a service just as an MCP tool can. */
const ACTS_OUTSIDE = `tool.type == "mcp" || ${hasNetwork("tool.container")} || ${hasNetwork("tool.environment")}`;
const hasMcp = (holder: string): string =>
  `has(${holder}.tools) && ${holder}.tools != null && ${holder}.tools.exists(tool, ${ACTS_OUTSIDE})`;
/** An item of the input can bring tools too, and a stored prompt has some that the request does not show. */
const MAY_CALL_MCP = [
  hasMcp("body"),
  `has(body.input) && type(body.input) == list && body.input.exists(item, ${hasMcp("item")})`,
  "has(body.prompt) && body.prompt != null",
].join(" || ");

/** Names follow the `openai` package's. */
export const openai: Preset = {
  url: "https://api.openai.com/v1",
  credential: { type: "bearer", secret: "UPSTREAM_OPENAI" },
  assertion: false,
  timeout: "10m",
  headers: { bind: ["openai-organization", "openai-project", "openai-beta"] },
  operations: {
    "models.read": read("GET /models/{rest*}", "path.rest"),
    "files.read": read("GET /files/{rest*}", "path.rest"),
    "responses.read": read("GET /responses/{rest*}", "path.rest"),
    "responses.create": RESPOND,
    // OpenAI then calls that server by itself, where no rule sees it.
    "responses.createWithMcp": splitOff(
      "responses.create",
      RESPOND,
      MAY_CALL_MCP,
      described("delegate", "Run a model that may call other servers", MODEL),
    ),
    "chat.completions.create": generate("POST /chat/completions", "Run a model", MODEL),
    "embeddings.create": generate("POST /embeddings", "Embed text", MODEL),
    "moderations.create": generate("POST /moderations", "Moderate content", MODEL),
    "images.generate": generate("POST /images/generations", "Generate images", MODEL),
    "audio.speech.create": generate("POST /audio/speech", "Speak text", MODEL),
    "audio.transcriptions.create": generate("POST /audio/transcriptions", "Transcribe audio", MODEL),
    "files.create": write("POST /files", "Upload a file", "body.purpose"),
    "files.delete": remove("DELETE /files/{id}", "Delete a file", "path.id"),
    "fineTuning.jobs.create": write("POST /fine_tuning/jobs", "Fine-tune a model", MODEL),
    "models.delete": remove("DELETE /models/{id}", "Delete a model", "path.id"),
  },
};
