// The whole path from value to report (SPEC.md section 6), with time and randomness as arguments.
// Only Client and the adapter use it: predictable coins would void the privacy guarantee.
import { LAST_SECOND } from "./bytes.js";
import { seedCoins } from "./coins.js";
import { budget, entryFor, recall, reserve } from "./ledger.js";
import { Report } from "./report.js";
import { newState, seal, unseal } from "./store.js";

function checkTime(now) {
  if (now < 0 || now > LAST_SECOND) throw new RangeError("the clock is not between 1970 and 9999");
}

/** Encodes a key against `state`, and calls `save` before reporting if that changed it. */
export function encode(state, metric, key, now, coins, save) {
  checkTime(now);
  const seed = metric.mechanism.seed(seedCoins(state.secret, metric));
  const { response, changed } = recall(state, metric, seed, key, now);
  if (changed) save();
  return new Report({
    metric: metric.name,
    fingerprint: metric.fingerprint,
    period: Number(now - now % BigInt(metric.period)),
    seed,
    response: metric.mechanism.instantaneous(response, coins),
  });
}

/**
 * A plan and a store. Each call reads the store anew, so two devices in one thread cannot spend the
 * same slot, but decrypts it only if it has changed.
 */
export class Device {
  #plan;
  #key;
  #storage;
  #secret;
  #cached = null;

  /** Opens the store, or makes one with `secret` if there is none. */
  constructor({ plan, key, storage }, secret, now) {
    checkTime(now);
    this.#plan = plan;
    this.#key = key;
    this.#storage = storage;
    if (storage.read() === null) this.#save(newState(secret), now);
    this.#secret = this.#load().secret;
  }

  encode(name, value, now, coins) {
    const metric = this.#plan.metric(name);
    const key = metric.domain.key(value);
    const state = this.#load();
    try {
      return encode(state, metric, key, now, coins, () => this.#save(state, now));
    } catch (error) {
      this.#cached = null; // It may hold an unsaved memo, which must never be reported.
      throw error;
    }
  }

  budget(name, now) {
    checkTime(now);
    const metric = this.#plan.metric(name);
    const ledger = [...this.#load().ledger]; // A copy, since entryFor may add to it.
    return budget(entryFor(ledger, metric, now), metric, now);
  }

  #load() {
    const file = this.#storage.read();
    if (file === null) throw new Error("the store has been removed");
    if (!this.#cached?.file.equals(file)) this.#cached = { file, state: unseal(this.#key, file) };
    const { state } = this.#cached;
    // Carrying on as another device would spend the budget again.
    if (this.#secret && !this.#secret.equals(state.secret)) throw new Error("the store now has another secret");
    return state;
  }

  #save(state, now) {
    reserve(state.ledger, this.#plan, now);
    const file = seal(this.#key, state);
    this.#storage.write(file);
    this.#cached = { file, state };
  }
}
