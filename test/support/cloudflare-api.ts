import { startUpstream } from "./upstream.ts";

/** As much of Cloudflare's API as wrangler uses to deploy, on loopback. `onSecrets` runs before they are acknowledged. */
export async function startCloudflareApi(onSecrets) {
  const account = {
    databases: [],
    buckets: [],
    migrations: [],
    uploads: [],
    secrets: {},
    subdomain: "example",
  };
  const missing = (code) => ({ errors: [{ code, message: "It does not exist." }] });
  const ifDeployed = (result) => (account.uploads.length > 0 ? { result } : missing(10007));
  const formOf = ({ body, headers }) => new Response(body, { headers }).formData();

  function create(list, item) {
    list.push(item);
    return { result: item };
  }

  function query({ text }) {
    const { sql } = JSON.parse(text);
    account.migrations.push(...(sql.match(/\d{4}_\w+\.sql/g) ?? []));
    const results = /^\s*SELECT/i.test(sql) ? account.migrations.map((name, id) => ({ id, name })) : [];
    return { result: [{ success: true, results, meta: { duration: 1 } }] };
  }

  async function upload(request) {
    const form = await formOf(request);
    const metadata = JSON.parse(form.get("metadata"));
    account.uploads.push({ metadata, script: await form.get(metadata.main_module).text() });
    return {
      result: {
        id: "id",
        etag: "etag",
        deployment_id: "0123456789abcdef0123456789abcdef",
        startup_time_ms: 1,
      },
    };
  }

  async function setSecrets({ text }) {
    for (const [name, secret] of Object.entries(JSON.parse(text).secrets))
      account.secrets[name] = secret.text;
    await onSecrets(account);
    return { result: {} };
  }

  const named = (list, name, code) => {
    const result = list.find((item) => item.name === name);
    return result ? { result } : missing(code);
  };
  const routes = [
    [/^GET .*\/d1\/database$/, () => ({ result: account.databases })],
    [
      /^POST .*\/d1\/database$/,
      ({ text }) => create(account.databases, { ...JSON.parse(text), uuid: crypto.randomUUID() }),
    ],
    [/^GET .*\/d1\/database\/([\w-]+)$/, (_, name) => named(account.databases, name, 7404)],
    [/^POST .*\/query$/, query],
    [/^POST .*\/r2\/buckets$/, ({ text }) => create(account.buckets, JSON.parse(text))],
    [/^GET .*\/r2\/buckets\/([\w-]+)$/, (_, name) => named(account.buckets, name, 10006)],
    [/^PUT .*\/workers\/scripts\/[\w-]+$/, upload],
    [
      /^GET .*\/secrets$/,
      () => ifDeployed(Object.keys(account.secrets).map((name) => ({ name, type: "secret_text" }))),
    ],
    [/^PATCH .*\/secrets-bulk$/, setSecrets],
    [/^GET .*\/workers\/scripts$/, () => ({ result: [] })],
    [
      /^GET .*\/workers\/subdomain$/,
      () => (account.subdomain ? { result: { subdomain: account.subdomain } } : missing(10007)),
    ],
    [/\/subdomain$/, () => ({ result: { enabled: true, previews_enabled: true } })],
  ];

  const server = await startUpstream(async (request, response) => {
    const call = `${request.method} ${request.url.split("?")[0]}`;
    const [pattern, handle] = routes.find(([one]) => one.test(call)) ?? [];
    const { result = null, errors = [] } = handle
      ? await handle(request, pattern.exec(call)[1])
      : missing(10007);
    response.writeHead(errors.length > 0 ? 404 : 200, { "content-type": "application/json" });
    response.end(JSON.stringify({ success: errors.length === 0, errors, messages: [], result }));
  });
  const env = {
    CLOUDFLARE_API_BASE_URL: server.url,
    CLOUDFLARE_API_TOKEN: "token",
    CLOUDFLARE_ACCOUNT_ID: "account",
  };
  return { account, env, received: server.received, close: server.close };
}
