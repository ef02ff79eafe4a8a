import { isRefusal, refuse } from "../model/refusal.ts";
import { isListing } from "../protocols/http/file-scope.ts";
import type { Adapter, Outbound } from "./adapter.ts";
import { bindingOf } from "./binding.ts";

async function list(bucket: R2Bucket, root: string, key: string, cursor: unknown): Promise<Response> {
  const page = await bucket.list({ prefix: key, ...(typeof cursor === "string" && cursor && { cursor }) });
  const items = page.objects.map(({ key, size, uploaded }) => ({
    path: key.slice(root.length),
    size,
    modified_at: uploaded.toISOString(),
  }));
  return Response.json({ items, next: page.truncated ? page.cursor : null });
}

/** The request's `If-Match` and the like. */
function conditions({ request }: Outbound): { onlyIf: Headers } {
  return { onlyIf: new Headers(request.bound) };
}

const failure = (status: number, message: string): Response =>
  Response.json({ error: { message } }, { status });

async function read(bucket: R2Bucket, key: string, outbound: Outbound): Promise<Response> {
  const object = await bucket.get(key, conditions(outbound));
  if (!object) return failure(404, "There is no such file.");
  const headers = new Headers({ etag: object.httpEtag });
  if (!("body" in object)) {
    const { bound } = outbound.request;
    const status = "if-match" in bound || "if-unmodified-since" in bound ? 412 : 304;
    return new Response(null, { status, headers });
  }
  object.writeHttpMetadata(headers);
  headers.set("content-length", String(object.size));
  return new Response(object.body, { headers });
}

async function write(bucket: R2Bucket, key: string, outbound: Outbound): Promise<Response> {
  const { body, bound } = outbound.request;
  const httpMetadata = { contentType: bound["content-type"], contentEncoding: bound["content-encoding"] };
  const object = await bucket.put(key, body, { ...conditions(outbound), httpMetadata });
  if (!object) return failure(412, "The file is not as the request's condition expects.");
  const path = outbound.description.filesystemScope[0];
  return Response.json({ path, size: object.size }, { headers: { etag: object.httpEtag } });
}

async function operate(bucket: R2Bucket, root: string, scope: string, outbound: Outbound): Promise<Response> {
  const { request, description } = outbound;
  const key = root + scope;
  if (request.method === "PUT") return write(bucket, key, outbound);
  if (request.method === "DELETE") return bucket.delete(key).then(() => new Response(null, { status: 204 }));
  return isListing(request)
    ? list(bucket, root, key, description.parameters.query.cursor)
    : read(bucket, key, outbound);
}

/** Files in R2. The key comes from the action's `filesystem_scope`, so nothing outside it can be touched. */
export const sendFile: Adapter = async (outbound) => {
  const own = bindingOf(outbound, "list");
  if (isRefusal(own)) return own;
  const [scope] = outbound.description.filesystemScope;
  if (scope === undefined) return refuse("policy_blocked", "The action names no file.");
  outbound.onLeaving(outbound.request);
  // The gateway's bucket also holds the ledger's archive and held requests.
  const root = own.binding ? "" : `files/${outbound.upstream.name}/`;
  return {
    response: await operate(own.binding ?? outbound.context.env.BUCKET, root, scope, outbound),
    secrets: [],
  };
};
