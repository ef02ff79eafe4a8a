import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, readdirSync, renameSync, rmSync } from "node:fs";
import { delimiter, join } from "node:path";

const HOME = join(import.meta.dirname, "..", "..", "..", ".toolchain");
const run = (command, args, options) =>
  execFileSync(command, args, { encoding: "utf8", stdio: "pipe", ...options });

function onPath(name) {
  return process.env.PATH.split(delimiter)
    .map((folder) => join(folder, name))
    .find((path) => existsSync(path));
}

/** Unpacks Debian's package and does not install it, which would start a service. From Debian 13 it has one of its own. */
function unpackPromtool(folder) {
  mkdirSync(HOME, { recursive: true });
  const cwd = mkdtempSync(join(HOME, "download-"));
  try {
    for (const name of ["lists/partial", "cache"]) mkdirSync(join(cwd, name), { recursive: true });
    const apt = ["-o", `Dir::State::Lists=${cwd}/lists`, "-o", `Dir::Cache=${cwd}/cache`];
    run("apt-get", [...apt, "-qq", "update"]);
    const name = run("apt-cache", [...apt, "search", "--names-only", "^promtool$"])
      ? "promtool"
      : "prometheus";
    run("apt-get", [...apt, "-qq", "download", name], { cwd });
    run("dpkg-deb", ["-x", readdirSync(cwd).find((file) => file.endsWith(".deb")), "root"], { cwd });
    renameSync(join(cwd, "root"), folder);
  } finally {
    rmSync(cwd, { recursive: true, force: true });
  }
}

/** Gives a function that runs Prometheus's promtool, and throws with its output if it fails. */
export function findPromtool() {
  const folder = join(HOME, "promtool");
  const path = onPath("promtool") ?? join(folder, "usr", "bin", "promtool");
  if (!existsSync(path) && !onPath("apt-get"))
    throw new Error("These tests need Prometheus's promtool on PATH.");
  if (!existsSync(path)) unpackPromtool(folder);
  return (args, input) => run(path, args, { input });
}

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
export function findOtlpSchema() {
  const folder = join(HOME, "otlp-schema");
  const python = process.env.OTLP_PYTHON ?? join(folder, "bin", "python");
  if (!process.env.OTLP_PYTHON && !existsSync(python)) {
    if (!onPath("micromamba"))
      throw new Error(
        "These tests need micromamba on PATH, or OTLP_PYTHON set to a Python that has opentelemetry-proto.",
      );
    run("micromamba", ["create", "-q", "-y", "-p", folder, "-c", "conda-forge", "opentelemetry-proto"]);
  }
  return (requests) =>
    JSON.parse(run(python, ["-c", ROUND_TRIP], { input: JSON.stringify(requests), maxBuffer: 2 ** 26 }));
}
