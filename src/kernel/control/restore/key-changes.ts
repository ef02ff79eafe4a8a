import { gateReceipt, SYSTEM } from "../../ledger/gate-receipt.ts";
import { timestamp } from "../../model/time.ts";
import { metaValue } from "../../runtime/meta.ts";
import type { ControlScope } from "../scope.ts";

interface KeysInUse {
  kid: string;
  /** The names of the MAC secrets, the one that mints first. */
  macKeyNames: string[];
  /** Since when that one has minted. Null if no other ever did. */
  mintingSince: string | null;
}

const IN_USE = metaValue<KeysInUse | null>("keys_in_use", null);

/** Secrets change outside the gateway. The receipt is written when Control first starts with them. */
export function recordKeyChanges(control: ControlScope): void {
  const { sql, keyring, ledger, clock } = control;
  const { signer, macKeyNames } = keyring();
  const before = IN_USE.get(sql);
  if (before?.kid === signer.kid && before.macKeyNames.join() === macKeyNames.join()) return;
  const now = clock.now();
  const mintsAnew = before && before.macKeyNames[0] !== macKeyNames[0];
  const mintingSince = mintsAnew ? timestamp(now) : (before?.mintingSince ?? null);
  control.commit(() => {
    IN_USE.set(sql, { kid: signer.kid, macKeyNames, mintingSince });
    if (!before) return;
    const details = {
      signing_key: { ...signer.publicJwk },
      previous_kid: before.kid,
      mac_keys: macKeyNames,
      previous_mac_keys: before.macKeyNames,
    };
    const event = { home: "control", now, requester: SYSTEM, operation: "gate.secrets.rotate" } as const;
    ledger.append(gateReceipt(event, { details }));
  });
}

export interface MacKeyUse {
  mac_keys: string[];
  /** The API keys that stop working when the older MAC keys are deleted. */
  older_api_keys: { principal: string; key_id: string }[];
}

export function macKeyUse({ sql, keyring, snapshot, clock }: ControlScope, _input: null): MacKeyUse {
  const { macKeyNames } = keyring();
  const since = macKeyNames.length > 1 ? (IN_USE.get(sql)?.mintingSince ?? timestamp(clock.now())) : "";
  const older_api_keys = [...snapshot.principals.values()]
    .filter(({ active }) => active)
    .flatMap(({ id, keys }) =>
      keys
        .filter(({ expires_at }) => expires_at === null || Date.parse(expires_at) > clock.now())
        .filter(({ created_at }) => created_at < since)
        .map((key) => ({ principal: id, key_id: key.id })),
    );
  return { mac_keys: macKeyNames, older_api_keys };
}
