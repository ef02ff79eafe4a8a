export type HeaderTreatment = "bind" | "pass" | "drop";
export type HeaderLists = Record<HeaderTreatment, string[]>;

const list = (names: string): string[] => names.trim().split(/\s+/);

/** No policy can forward these: credentials, hop-by-hop headers, method overrides and the gateway's own. */
const NEVER_FORWARDED = list(`
  authorization proxy-authorization x-api-key cookie cookie2
  connection keep-alive proxy-connection te trailer transfer-encoding upgrade http2-settings
  x-http-method-override x-http-method x-method-override x-original-url x-rewrite-url
  host content-length expect countersign-*
`);

const DEFAULTS: HeaderLists = {
  bind: list("content-type content-encoding if-*"),
  pass: list(`
    accept* user-agent idempotency-key
    traceparent tracestate baggage b3 x-b3-* sentry-trace x-amzn-trace-id x-cloud-trace-context x-datadog-*
    x-request-id x-correlation-id x-stainless-* x-stripe-client-*
  `),
  drop: list(`
    sec-* cf-* mf-* cdn-loop x-forwarded-* forwarded via x-real-ip true-client-ip
    origin referer dnt priority pragma cache-control upgrade-insecure-requests
  `),
};

/** Where clients other than the usual ones put their key. */
export const KEY_HEADERS = list("private-token api-key apikey x-auth-token x-goog-api-key x-access-token");

/** These come after an upstream's own lists, so that a policy which names one keeps its meaning. */
const LATER_DEFAULTS: HeaderLists = {
  bind: list(`
    content-range content-md5 content-digest content-disposition content-language
    anthropic-beta openai-beta x-amz-* x-amzn-query-mode
  `),
  pass: list(`
    range git-protocol x-requested-with x-idempotency-key paypal-request-id
    client-request-id x-client-request-id x-ms-client-request-id x-ms-return-client-request-id correlation-id
    x-trace-id x-client-trace-id uber-trace-id elastic-apm-traceparent newrelic x-newrelic-*
    amz-sdk-* x-fern-* x-elastic-client-meta
  `),
  drop: list(`
    x-anthropic-* x-openai-* x-gh-cache-* x-goog-api-client
    x-envoy-* x-vercel-id request-id request-context
    postman-token x-user-agent x-ms-useragent x-speakeasy-user-agent x-client-info x-twilio-client
    openai-conversation-id openai-ephemeral-user-id openai-gpt-id x-ms-correlation-id x-ms-client-session-id
    cloudfront-* x-azure-ref x-arr-log-id fly-request-id x-original-forwarded-for
  `),
};

/** Such as `anthropic-version`, `X-API-Version` or Klaviyo's `revision`. */
const API_VERSION = /(^|-)(version|revision)$/;

export function listed(patterns: string[], name: string): boolean {
  return patterns.some((pattern) =>
    pattern.endsWith("*") ? name.startsWith(pattern.slice(0, -1)) : pattern === name,
  );
}

function treatmentIn(lists: HeaderLists, name: string): HeaderTreatment | null {
  return (["bind", "pass", "drop"] as const).find((treatment) => listed(lists[treatment], name)) ?? null;
}

/** Why an upstream may not list a header under a treatment, or null if it may. */
export function headerListProblem(treatment: HeaderTreatment, name: string): string | null {
  if (treatment !== "drop" && listed(NEVER_FORWARDED, name)) return `${name} is never forwarded`;
  if (treatment !== "bind" && listed(DEFAULTS.bind, name)) return `${name} is always bound`;
  return null;
}

/** Null means that nobody has said what to do with the header, and the request is refused. */
export function treatmentOf(name: string, upstream: HeaderLists): HeaderTreatment | null {
  if (listed(NEVER_FORWARDED, name)) return "drop";
  if (listed(DEFAULTS.bind, name)) return "bind";
  return (
    treatmentIn(upstream, name) ??
    treatmentIn(DEFAULTS, name) ??
    treatmentIn(LATER_DEFAULTS, name) ??
    (API_VERSION.test(name) ? "bind" : null)
  );
}

/** Patterns for every header that is part of an upstream's digests. */
export function boundPatterns(upstream: HeaderLists): string[] {
  return [...DEFAULTS.bind, ...upstream.bind];
}
