/** The three WebAuthn ceremonies: enrolling, signing in and approving. The gateway chooses every challenge. */
export const passkeyScript = `
const BASE = "/gate/console";
const decode = (text) => Uint8Array.from(atob(text.replaceAll("-", "+").replaceAll("_", "/")), (c) => c.charCodeAt(0));
const encode = (buffer) =>
  btoa(String.fromCharCode(...new Uint8Array(buffer))).replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
const withBinaryId = (one) => ({ ...one, id: decode(one.id) });

const BROWSER_ERRORS = {
  NotAllowedError: "The passkey prompt was closed, or this device has no passkey for it. Try again.",
  InvalidStateError: "This device already has your passkey. Sign in with it.",
  SecurityError: "Passkeys need HTTPS and a host name, or localhost.",
};

async function post(path, fields) {
  const init = { method: "POST", headers: { Accept: "application/json" }, body: new URLSearchParams(fields) };
  const response = await fetch(BASE + path, init);
  const reply = await response.json();
  if (!response.ok) throw new Error(reply.detail || "Your login has ended. Reload the page to sign in.");
  return reply;
}

async function assert({ ticket, options }) {
  const allowCredentials = options.allowCredentials?.map(withBinaryId);
  const publicKey = { challenge: decode(options.challenge), allowCredentials, userVerification: "required" };
  const { id, response } = await navigator.credentials.get({ publicKey });
  return {
    ticket,
    credential_id: id,
    authenticator_data: encode(response.authenticatorData),
    client_data: encode(response.clientDataJSON),
    signature: encode(response.signature),
  };
}

async function attempt(form, work) {
  if (form.ariaBusy) return;
  const alert = form.querySelector("[role=alert]");
  alert.hidden = true;
  form.ariaBusy = "true";
  try {
    if (!window.PublicKeyCredential) throw new Error("This browser cannot use passkeys here.");
    await work();
  } catch (error) {
    alert.textContent = BROWSER_ERRORS[error.name] ?? error.message;
    alert.hidden = false;
  }
  form.ariaBusy = null;
}

async function signIn(form) {
  await post("/sign-in/finish", await assert(await post("/sign-in/start", {})));
  // Without its fragment, or going to the same address would only scroll.
  history.replaceState(null, "", location.pathname + location.search);
  location.replace(form.dataset.next);
}

async function enrol(form) {
  const link = location.hash.slice(1);
  const { ticket, options } = await post("/enrol/start", { link });
  const publicKey = {
    ...options,
    challenge: decode(options.challenge),
    user: withBinaryId(options.user),
    excludeCredentials: options.excludeCredentials.map(withBinaryId),
  };
  const { id, response } = await navigator.credentials.create({ publicKey });
  const proof = { client_data: encode(response.clientDataJSON), attestation: encode(response.attestationObject) };
  await post("/enrol/finish", { link, ticket, label: form.elements.label.value, credential_id: id, ...proof });
  location.replace(BASE);
}

async function signVote(form, button) {
  const proof = await assert(await post("/rulings/challenge", new FormData(form, button)));
  form.elements.passkey.value = JSON.stringify(proof);
  form.requestSubmit(button);
  form.elements.passkey.value = "";
}

document.addEventListener("submit", (event) => {
  const { target: form, submitter } = event;
  const needsProof = submitter?.hasAttribute("data-passkey") && !form.elements.passkey.value;
  const ceremony = needsProof ? signVote : { "sign-in": signIn, enrol }[form.getAttribute("id")];
  if (!ceremony) return;
  event.preventDefault();
  attempt(form, () => ceremony(form, submitter));
});

const providerLink = document.getElementById("sign-in-oidc");
if (providerLink?.hidden) {
  fetch(BASE + "/sign-in/oidc/offered").then(async (response) => {
    providerLink.hidden = !(response.ok && (await response.json()));
  });
}

const enrolForm = document.getElementById("enrol");
if (enrolForm) {
  addEventListener("hashchange", () => location.reload());
  attempt(enrolForm, async () => {
    const { options } = await post("/enrol/start", { link: location.hash.slice(1) });
    enrolForm.querySelector("[data-person]").textContent = options.user.name;
    enrolForm.querySelector("[data-ready]").hidden = false;
  });
}
`;
