openapi: 3.1.0
info: { title: Shop, version: "1" }
servers:
  - url: https://{region}.shop.example/v2
    variables: { region: { default: eu } }
security: [{ key: [] }]
paths:
  /orders/{order-id}:
    parameters:
      - { name: order-id, in: path, required: true, schema: { type: string } }
      - { $ref: "#/components/parameters/Tenant" }
    get:
      operationId: orders/get
      summary: Read an order
      tags: [orders]
      parameters:
        - { name: expand, in: query, schema: { type: array } }
    delete:
      tags: [orders]
  /orders/{id}:
    get: { operationId: twin }
  /refunds:
    post:
      operationId: createRefund
      summary: "Refund: all or part"
      requestBody:
        content:
          application/x-www-form-urlencoded:
            schema: { $ref: "#/components/schemas/Refund" }
  /search?q={q}:
    get: { operationId: search }
components:
  securitySchemes:
    key: { type: apiKey, in: header, name: X-Shop-Key }
  parameters:
    Tenant: { name: X-Tenant, in: header, schema: { type: string } }
  schemas:
    Refund:
      required: [order]
      allOf:
        - { $ref: "#/components/schemas/Refund" }
        - { $ref: "other.yaml#/Audit" }
        - properties:
            order: { type: string }
            amount: { type: [integer, "null"] }
            notify: { type: boolean }
