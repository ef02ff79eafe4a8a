import { spawn } from "node:child_process";
import { buffer } from "node:stream/consumers";
import { startUpstream } from "../../support/upstream.ts";

/** `git http-backend` for the repositories under `root`, behind one password. */
export function startGitServer(root, password) {
  return startUpstream(async ({ method, url, headers, body }, response) => {
    if (headers.authorization !== `Basic ${btoa(`x-access-token:${password}`)}`)
      return response.writeHead(401, { "www-authenticate": 'Basic realm="git"' }).end();
    const [path, query = ""] = url.split("?");
    const env = {
      PATH: process.env.PATH,
      GIT_CONFIG_NOSYSTEM: "1",
      GIT_PROJECT_ROOT: root,
      GIT_HTTP_EXPORT_ALL: "1",
      REMOTE_USER: "gateway",
      REQUEST_METHOD: method,
      PATH_INFO: decodeURIComponent(path),
      QUERY_STRING: query,
      CONTENT_TYPE: headers["content-type"],
      CONTENT_LENGTH: String(body.length),
      HTTP_CONTENT_ENCODING: headers["content-encoding"],
      HTTP_GIT_PROTOCOL: headers["git-protocol"],
    };
    const backend = spawn("git", ["http-backend"], { env, stdio: ["pipe", "pipe", "ignore"] });
    backend.stdin.on("error", () => {}).end(body);
    const output = await buffer(backend.stdout);
    const end = output.indexOf("\r\n\r\n");
    const lines = output.toString("latin1", 0, end).split("\r\n");
    const { Status = "200", ...rest } = Object.fromEntries(lines.map((line) => line.split(": ")));
    response.writeHead(Number.parseInt(Status, 10), rest).end(output.subarray(end + 4));
  });
}
