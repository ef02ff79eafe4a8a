import { type Preset, read, write } from "./preset.ts";

const REPOSITORY =
  'path.rest.substring(0, path.rest.lastIndexOf(method == "GET" ? "/info/refs" : "/git-")).lowerAscii()';
/** `acme/web` and `acme/web.git` are one repository. */
const TARGET = `[${REPOSITORY}].map(name, name.endsWith(".git") ? name.substring(0, size(name) - 4) : name)[0]`;
const TO_RECEIVE_PACK = 'method == "POST" && path.rest.endsWith("/git-receive-pack")';

/** Smart HTTP. A push's `body.refs` are `{name, old, new}`, and `new` is all zeros for a ref that is deleted. */
export const git: Preset = {
  url: "https://github.com",
  credential: { type: "basic", username: "x-access-token", secret: "UPSTREAM_GIT" },
  dialect: "git",
  assertion: false,
  timeout: "10m",
  max_body: 25 * 1024 * 1024,
  operations: {
    // Before a push, git lists the refs and, for a large one, sends a probe that changes none.
    fetch: read("* /{rest*}", TARGET, {
      only: `method == "GET" ? path.rest.endsWith("/info/refs") : ${TO_RECEIVE_PACK} ? size(body.refs) == 0 : method == "POST" && path.rest.endsWith("/git-upload-pack")`,
    }),
    push: write("* /{rest*}", "Push", TARGET, {
      only: `${TO_RECEIVE_PACK} && size(body.refs) > 0`,
      summary:
        '"Push to " + target + ": " + body.refs.map(ref, (ref.new.matches("^0+$") ? "delete " : "") + ref.name).join(", ")',
    }),
  },
};
