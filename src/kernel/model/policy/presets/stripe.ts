import { ofType, type Preset, READ_SECRET, read, splitOff, WAS_A_WRITE } from "./preset.ts";

const FORM = { encoding: "form" };
const write = ofType("write", FORM);
const remove = ofType("delete", FORM);
const message = ofType("send_message", FORM);
const permit = ofType("change_permissions", FORM);
/** Money moves, and the request does not say how much: that counts as more than any limit. */
const unstated = ofType("transfer_funds", { ...FORM, amount: "null" });
const money = ofType("transfer_funds", {
  ...FORM,
  amount: "body.amount",
  currency: "body.currency",
  fields: { amount: "integer" },
});

const ID = "path.id";
const CUSTOMER = "body.customer";
const PAYMENT = "has(body.charge) ? body.charge : body.payment_intent";

const READ = read("GET /v1/{rest*}", "path.rest");
/** A card's or an account's number comes only when it is expanded, but then from any object that leads to it. */
const EXPANDED =
  "(type(query.expand) == string ? [query.expand] : type(query.expand) == map ? query.expand.map(at, query.expand[at]) : query.expand)";
const SECRETS = `path.rest.matches("(?i)apps.+secrets|issuing.+cards.+/details") || has(query.expand) && ${EXPANDED}.exists(name, name.matches("(?i)number|cvc|secret|payload"))`;
const DRAFT = write("POST /v1/invoices", "Draft an invoice", CUSTOMER);
const CHANGE = write("POST /v1/invoices/{id}", "Change an invoice", ID);
/** Stripe then finalises and collects the invoice by itself. */
const ADVANCES =
  'has(body.automatically_finalizes_at) || has(body.auto_advance) && string(body.auto_advance).lowerAscii() != "false"';

/** Names follow stripe-node's resources and methods. Amounts are in the currency's smallest unit. */
export const stripe: Preset = {
  url: "https://api.stripe.com",
  credential: { type: "bearer", secret: "UPSTREAM_STRIPE" },
  dialect: "stripe",
  idempotent: true,
  assertion: false,
  timeout: "80s",
  headers: { bind: ["stripe-account", "stripe-context", "stripe-version"] },
  hosts: { files: { url: "https://files.stripe.com", credential: true } },
  // Stripe counts ISK and UGX in hundredths and MGA in whole units, unlike ISO 4217.
  decimals: { ISK: 2, UGX: 2, MGA: 0 },
  look_ups: {
    "refunds.create": {
      facts: {
        charge: {
          call: "read",
          path: {
            rest: `(${PAYMENT}).matches("^[A-Za-z0-9_]+$") ? (has(body.charge) ? "charges/" : "payment_intents/") + (${PAYMENT}) : dyn(null)`,
          },
        },
      },
      // A payment intent does not say what has been refunded, so its whole amount counts.
      amount:
        "has(body.amount) ? body.amount : facts.charge.amount - (has(facts.charge.amount_refunded) ? facts.charge.amount_refunded : 0)",
      currency: "facts.charge.currency",
    },
  },
  operations: {
    read: READ,
    "secrets.read": splitOff("read", READ, SECRETS, READ_SECRET),
    "v2.read": read("GET /v2/{rest*}", "path.rest"),
    "invoices.createPreview": read("POST /v1/invoices/create_preview", CUSTOMER, FORM),

    "refunds.create": money("POST /v1/refunds", "Refund", PAYMENT, {
      fields: { amount: "integer", charge: "string", payment_intent: "string" },
    }),
    "refunds.cancel": unstated("POST /v1/refunds/{id}/cancel", "Cancel a refund", ID, WAS_A_WRITE),
    "charges.create": money("POST /v1/charges", "Charge", CUSTOMER),
    "charges.capture": money("POST /v1/charges/{id}/capture", "Capture a charge", ID),
    "paymentIntents.create": money("POST /v1/payment_intents", "Create a payment", CUSTOMER),
    "paymentIntents.update": money("POST /v1/payment_intents/{id}", "Change a payment", ID, {
      // Another currency makes the amount that it has another sum.
      amount: "has(body.amount) ? body.amount : has(body.currency) ? dyn(null) : 0",
    }),
    "paymentIntents.confirm": unstated("POST /v1/payment_intents/{id}/confirm", "Confirm a payment", ID),
    "paymentIntents.capture": money("POST /v1/payment_intents/{id}/capture", "Capture a payment", ID, {
      amount: "body.amount_to_capture",
      fields: { amount_to_capture: "integer" },
    }),
    "paymentIntents.cancel": unstated(
      "POST /v1/payment_intents/{id}/cancel",
      "Cancel a payment",
      ID,
      WAS_A_WRITE,
    ),
    "payouts.create": money("POST /v1/payouts", "Pay out", "body.destination"),
    "payouts.cancel": unstated("POST /v1/payouts/{id}/cancel", "Cancel a payout", ID, WAS_A_WRITE),
    "payouts.reverse": unstated("POST /v1/payouts/{id}/reverse", "Reverse a payout", ID),
    "transfers.create": money("POST /v1/transfers", "Transfer", "body.destination"),
    "transfers.createReversal": money("POST /v1/transfers/{id}/reversals", "Reverse a transfer", ID),
    "topups.create": money("POST /v1/topups", "Top up the balance"),
    "applicationFees.createRefund": money("POST /v1/application_fees/{id}/refunds", "Refund a fee", ID),
    "creditNotes.create": money("POST /v1/credit_notes", "Issue a credit note", "body.invoice"),
    "disputes.update": write("POST /v1/disputes/{id}", "Answer a dispute", ID),
    "disputes.close": unstated("POST /v1/disputes/{id}/close", "Concede a dispute", ID),

    // Both can give credit by setting a balance. A change moves it by a difference that the request does not show.
    "customers.create": money("POST /v1/customers", "Create a customer", "body.email", {
      amount: "has(body.balance) ? (body.balance < 0 ? -body.balance : body.balance) : 0",
      fields: { balance: "integer" },
    }),
    "customers.update": unstated("POST /v1/customers/{id}", "Change a customer", ID, {
      amount: "has(body.balance) ? dyn(null) : 0",
    }),
    "customers.del": remove("DELETE /v1/customers/{id}", "Delete a customer", ID),
    "customers.createBalanceTransaction": money(
      "POST /v1/customers/{id}/balance_transactions",
      "Credit or debit a customer",
      ID,
      { amount: "body.amount < 0 ? -body.amount : body.amount" },
    ),
    "paymentMethods.attach": write("POST /v1/payment_methods/{id}/attach", "Attach a payment method", ID),
    "paymentMethods.detach": remove("POST /v1/payment_methods/{id}/detach", "Detach a payment method", ID),

    "subscriptions.create": unstated("POST /v1/subscriptions", "Start a subscription", CUSTOMER),
    "subscriptions.update": unstated("POST /v1/subscriptions/{id}", "Change a subscription", ID),
    "subscriptions.cancel": remove("DELETE /v1/subscriptions/{id}", "Cancel a subscription", ID),
    "invoices.create": DRAFT,
    "invoices.createAndCollect": splitOff(
      "invoices.create",
      DRAFT,
      ADVANCES,
      unstated("POST /v1/invoices", "Create an invoice that collects itself", CUSTOMER),
    ),
    "invoices.update": CHANGE,
    "invoices.updateAndCollect": splitOff(
      "invoices.update",
      CHANGE,
      ADVANCES,
      unstated("POST /v1/invoices/{id}", "Have an invoice collect itself", ID),
    ),
    "invoices.del": remove("DELETE /v1/invoices/{id}", "Delete a draft invoice", ID),
    "invoices.finalizeInvoice": unstated("POST /v1/invoices/{id}/finalize", "Finalise an invoice", ID),
    "invoices.pay": unstated("POST /v1/invoices/{id}/pay", "Collect an invoice", ID),
    "invoices.sendInvoice": message("POST /v1/invoices/{id}/send", "Send an invoice", ID),
    "invoices.voidInvoice": remove("POST /v1/invoices/{id}/void", "Void an invoice", ID),
    "invoiceItems.create": money("POST /v1/invoiceitems", "Add an invoice item", CUSTOMER, {
      amount: "body.amount < 0 ? -body.amount : body.amount",
    }),
    "invoiceItems.del": remove("DELETE /v1/invoiceitems/{id}", "Delete an invoice item", ID),

    "products.create": write("POST /v1/products", "Create a product", "body.name"),
    "products.update": write("POST /v1/products/{id}", "Change a product", ID),
    "products.del": remove("DELETE /v1/products/{id}", "Delete a product", ID),
    "prices.create": write("POST /v1/prices", "Create a price", "body.product"),
    "prices.update": write("POST /v1/prices/{id}", "Change a price", ID),
    "coupons.create": write("POST /v1/coupons", "Create a coupon", "body.id"),
    "coupons.del": remove("DELETE /v1/coupons/{id}", "Delete a coupon", ID),
    "paymentLinks.create": write("POST /v1/payment_links", "Create a payment link"),
    "checkout.sessions.create": write("POST /v1/checkout/sessions", "Start a checkout", CUSTOMER),
    "files.create": write("POST /v1/files", "Upload a file", "body.purpose", { host: "files" }),

    "accounts.update": permit("POST /v1/accounts/{id}", "Change a connected account", ID),
    "accounts.del": remove("DELETE /v1/accounts/{id}", "Delete a connected account", ID),
    "accounts.createExternalAccount": permit("POST /v1/accounts/{id}/external_accounts", "Add a bank", ID),
    "accounts.createLoginLink": permit("POST /v1/accounts/{id}/login_links", "Create a login link", ID),
    "webhookEndpoints.create": permit("POST /v1/webhook_endpoints", "Send events to", "body.url"),
    "webhookEndpoints.update": permit("POST /v1/webhook_endpoints/{id}", "Change a webhook", ID),
    "webhookEndpoints.del": remove("DELETE /v1/webhook_endpoints/{id}", "Delete a webhook", ID),
  },
};
