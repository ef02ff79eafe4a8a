import { execFileSync } from "node:child_process";
import { findPromtool, findPython } from "../../support/programs.ts";

const runner = (program) => (args, input) =>
  execFileSync(program, args, { encoding: "utf8", stdio: "pipe", input, maxBuffer: 2 ** 26 });

/** Gives a function that runs Prometheus's promtool, and throws with its output if it fails. */
export const loadPromtool = async () => runner(await findPromtool());

const ROUND_TRIP = `
import json, sys
from google.protobuf import json_format
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
kinds = {"/v1/traces": ExportTraceServiceRequest, "/v1/logs": ExportLogsServiceRequest}
def read(path, text):
    wire = json_format.Parse(text, kinds[path]()).SerializeToString()
    return json_format.MessageToDict(kinds[path].FromString(wire), use_integers_for_enums=True)
json.dump([read(path, text) for path, text in json.load(sys.stdin)], sys.stdout)`;

/**
 * Gives a function that reads `[path, body]` pairs by OpenTelemetry's own protobuf schema, which refuses an unknown
 * member or a wrong type. It returns them as they come back from the binary encoding.
 */
export async function loadOtlpSchema() {
  const python = runner(await findPython());
  return (requests) => JSON.parse(python(["-c", ROUND_TRIP], JSON.stringify(requests)));
}
