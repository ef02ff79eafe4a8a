import { paymentsPolicy } from "../../support/payments.ts";

export const intakePolicy = (url, more = "") =>
  paymentsPolicy(url, {
    rules: '  - { id: crm, operations: ["crm.*", "docs.*", mail.send], roles: [support], decision: ALLOW }',
    more,
  })
    .replace("match: POST /v1/refunds", "$&\n        description: Refund a customer's charge")
    .replace(
      "upstreams:\n",
      `upstreams:
  docs: { adapter: file }
  mail: { adapter: email, from: agent@acme.example }
  crm:
    url: ${url}/crm
    operations:
      contact: { match: "GET /contacts/{id}", type: read, description: Look up a contact, fields: { limit: integer } }
      export: { match: "GET /contacts/export", type: read, description: Export every contact }
      archive: { match: POST /archive, target: body.email, description: Archive a contact }
      note:
        match: POST /contacts/{id}/notes
        description: Write a note on a contact
        encoding: form
        fields: { text: string, meta.ticket: integer }
        required: [text, meta.ticket]
`,
    );

export const begin = (agent, json, headers) => agent.must("POST", "/intake", json, headers);
export const answer = (agent, { id }, json) =>
  agent.must("POST", `/intake/${id}`, typeof json === "string" ? { answer: json } : json);
export const execute = (agent, { action_id }) => agent.api("POST", `/actions/${action_id}/execute`);
export const actionsOf = async (agent) => (await agent.must("GET", "/actions")).items;
