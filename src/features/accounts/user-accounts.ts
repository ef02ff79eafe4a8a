import type { CallerContext } from "../../kernel/context.ts";
import type { UserAccount, UserAccounts } from "../../kernel/feature.ts";
import type { UserCredential } from "../../kernel/model/policy/schema/credential.ts";
import type { Upstream } from "../../kernel/model/policy/upstream.ts";
import { isRefusal, type Refusal, refuse } from "../../kernel/model/refusal.ts";
import { SECOND } from "../../kernel/model/time.ts";
import { logFault } from "../../kernel/runtime/log.ts";
import { askControl } from "../../kernel/runtime/stubs.ts";
import { TokenBuckets } from "../../kernel/runtime/token-buckets.ts";
import { activeOwnerOf, findAccount, targetOf } from "./account.ts";
import type { TokenAnswer } from "./control/refresh.ts";
import { connectUrl } from "./links.ts";
import { readChallenge, scopeList } from "./oauth/challenge.ts";

const MAX_KEPT_TOKENS = 10_000;
const NO_ANSWER = refuse("unavailable", "The gateway could not get an access token. Try again shortly.");

/** One isolate's copies of people's access tokens, so that only a call which finds none asks Control. */
export class AccountTokens implements UserAccounts {
  readonly #answers = new Map<string, TokenAnswer>();
  /** Weak, so that they go with the policy that names their credential. */
  readonly #targets = new WeakMap<Upstream, Map<UserCredential, string>>();
  /** An upstream that turns down each new token must not get a refresh for each call. */
  readonly #renewals = new TokenBuckets({ burst: 3, perSecond: 1 / 20 });

  #targetOf(upstream: Upstream, credential: UserCredential): string {
    const targets = this.#targets.get(upstream) ?? new Map<UserCredential, string>();
    const target = targets.get(credential) ?? targetOf({ upstream, credential });
    this.#targets.set(upstream, targets.set(credential, target));
    return target;
  }

  async #token(
    { stubs, clock }: CallerContext,
    person: string,
    grant: string,
    rejected: string | null,
  ): Promise<TokenAnswer["token"]> {
    const kept = this.#answers.get(grant);
    if (kept && clock.now() < kept.until && (rejected === null || kept.token !== rejected)) return kept.token;
    const answer = await askControl(stubs, "accountToken", { person, grant, rejected }).catch((error) => {
      logFault("accounts.token", error);
      return { token: NO_ANSWER, until: clock.now() + SECOND };
    });
    if (this.#answers.size >= MAX_KEPT_TOKENS) this.#answers.clear();
    this.#answers.set(grant, answer);
    return answer.token;
  }

  async accountOf(
    context: CallerContext,
    agent: string,
    upstream: Upstream,
    credential: UserCredential,
  ): Promise<UserAccount | Refusal> {
    const { cache, clock } = context;
    const snapshot = cache.current.epoch > context.snapshot.epoch ? cache.current : context.snapshot;
    const { name } = upstream;
    const connect = (problem: string, scope?: string): Refusal => {
      const connect_url = connectUrl(context, { agent, upstream: name }, scope);
      return refuse("connection_required", `${problem}: ${connect_url}`, { facts: { connect_url } });
    };

    const person = activeOwnerOf(snapshot, agent)?.id;
    if (!person)
      return connect(
        `"${name}" is called with the account of an agent's owner, and "${agent}" has no active owner. Once an admin has given it one, they can connect at`,
      );
    const account = findAccount(
      snapshot,
      person,
      { upstream, credential },
      this.#targetOf(upstream, credential),
    );
    if (!account?.agents.includes(agent))
      return connect(
        `"${name}" is called with ${person}'s own account. They can connect it for "${agent}" at`,
      );

    const lapsed = (): Refusal =>
      connect(`"${name}" no longer accepts ${person}'s account. They can connect it again at`);
    const { grant } = account;
    const token = grant && (await this.#token(context, person, grant, null));
    if (!grant || token === null) return lapsed();
    if (isRefusal(token)) return token;

    const renew = async (): Promise<Refusal> => {
      // Calls that were in flight together all meet the same 401, and count as one.
      const kept = this.#answers.get(grant);
      if (kept?.token === token && kept.until > 0) {
        if (!this.#renewals.take(grant, clock.now())) return lapsed();
        kept.until = 0;
      }
      const fresh = await this.#token(context, person, grant, token);
      if (fresh === null) return lapsed();
      return isRefusal(fresh)
        ? fresh
        : refuse(
            "unavailable",
            `"${name}" turned down ${person}'s token, and it has been renewed. Send the call again.`,
          );
    };
    const stepUp = (response: Response): Refusal | undefined => {
      const { error, scope } = readChallenge(response);
      const held = scopeList(account.scope);
      // A scope in the policy is the most that people are asked for.
      const isWider = !credential.scope && scopeList(scope).some((one) => !held.includes(one));
      return error === "insufficient_scope" && isWider
        ? connect(`"${name}" wants more access to ${person}'s account for this. They can grant it at`, scope)
        : undefined;
    };
    return {
      id: account.id,
      person,
      accessToken: token,
      onRejected: async (response) => (response.status === 401 ? renew() : stepUp(response)),
    };
  }
}
