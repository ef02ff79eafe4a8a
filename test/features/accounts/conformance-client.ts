// The client that the conformance suite starts. It hands its scenario to the test, which has the gateway.
const { DRIVER_URL, MCP_CONFORMANCE_SCENARIO, MCP_CONFORMANCE_CONTEXT = "{}" } = process.env;
const scenario = {
  ...JSON.parse(MCP_CONFORMANCE_CONTEXT),
  name: MCP_CONFORMANCE_SCENARIO,
  url: process.argv[2],
};
if (!scenario.name.startsWith("auth/")) process.exit(1);
const reply = await fetch(DRIVER_URL, { method: "POST", body: JSON.stringify(scenario) });
process.exit(reply.ok ? 0 : 1);
