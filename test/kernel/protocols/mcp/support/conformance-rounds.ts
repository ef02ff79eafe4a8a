// The conformance suite's tools that answer `input_required`.
import { acceptedContent, CLIENT_CAPABILITIES_META_KEY, inputRequired } from "@modelcontextprotocol/server";

const text = (words) => ({ type: "text", text: words });
export const said = (words) => ({ content: [text(words)] });

export const form = (field, type = "string") =>
  inputRequired.elicit({
    message: `What is your ${field}?`,
    requestedSchema: { type: "object", properties: { [field]: { type } }, required: [field] },
  });
const sampling = inputRequired.createMessage({
  messages: [{ role: "user", content: text("Say hello.") }],
  maxTokens: 50,
});
const roots = inputRequired.listRoots();

/** Asks until every request has its answer and the state has come back. */
function asking(inputRequests, requestState) {
  return ({ mcpReq }) => {
    const state = mcpReq.requestState();
    const answers = Object.keys(inputRequests).map((key) => mcpReq.inputResponses?.[key]);
    if (answers.includes(undefined) || state !== requestState)
      return inputRequired({ inputRequests, requestState });
    return said(`Hello, state-ok: ${JSON.stringify(answers)}`);
  };
}

function inTwoSteps({ mcpReq }) {
  const state = mcpReq.requestState();
  if (state === "second" && acceptedContent(mcpReq.inputResponses, "step2"))
    return said("Both steps are done.");
  return state === "first"
    ? inputRequired({ inputRequests: { step2: form("color") }, requestState: "second" })
    : inputRequired({ inputRequests: { step1: form("name") }, requestState: "first" });
}

function withinCapabilities(context) {
  const { sampling: canSample, elicitation } = context.mcpReq.envelope[CLIENT_CAPABILITIES_META_KEY];
  return asking({ ...(canSample && { greeting: sampling }), ...(elicitation && { name: form("name") }) })(
    context,
  );
}

const GUARDED_STATE = `guarded-${crypto.randomUUID()}`;

/** The server's hook for states, which answers a forged one with a JSON-RPC error. */
export function verifyState(state) {
  if (state.startsWith("guarded-") && state !== GUARDED_STATE) throw new Error("The state is forged.");
}

const TOOLS = {
  test_input_required_result_elicitation: asking({ user_name: form("name") }),
  test_input_required_result_sampling: asking({ capital_question: sampling }),
  test_input_required_result_list_roots: asking({ client_roots: roots }),
  test_input_required_result_request_state: asking({ confirm: form("ok", "boolean") }, "confirming"),
  test_input_required_result_multiple_inputs: asking(
    { user_name: form("name"), greeting: sampling, client_roots: roots },
    "gathering",
  ),
  test_input_required_result_multi_round: inTwoSteps,
  test_input_required_result_tampered_state: asking({ confirm: form("ok", "boolean") }, GUARDED_STATE),
  test_input_required_result_capabilities: withinCapabilities,
  test_missing_capability: asking({ greeting: sampling }),
  test_streaming_elicitation: asking({ user_name: form("name") }),
};

export function addRoundTrips(server) {
  for (const [name, run] of Object.entries(TOOLS))
    server.registerTool(name, { description: `The suite's ${name}.` }, run);
  server.registerPrompt(
    "test_input_required_result_prompt",
    { description: "Asks for its context." },
    ({ mcpReq }) => {
      const given = acceptedContent(mcpReq.inputResponses, "user_context");
      return given
        ? { messages: [{ role: "user", content: text(`In the context of ${given.context}.`) }] }
        : inputRequired({ inputRequests: { user_context: form("context") } });
    },
  );
}
