// Memos and the budget (SPEC.md section 6). Times are BigInts, as a store may hold any u64.
import { memoTag, permanentKey, stream } from "./coins.js";
import { MAX_VALUES } from "./plan.js";
import { checker } from "./refusal.js";

export const MAX_WINDOWS = 64;

const checkConflict = checker("plan_conflict");
const checkStore = checker("damaged_store");

const windowOf = (metric, time) => time / BigInt(metric.renew);

/** Finds the metric's entry, or puts a new one in the ledger. Only a conflict has another fingerprint. */
function placeEntry(ledger, metric, now) {
  const { name, version, fingerprint } = metric;
  const place = ledger.findIndex((entry) => entry.name === name && entry.version === version);
  const old = ledger[place];
  if (old && (old.memos.length > 0 || old.fingerprint.equals(fingerprint))) return old;
  const entry = {
    name,
    version,
    fingerprint,
    epsilonMillionths: Math.round(metric.epsilonValue * 1e6),
    responseLength: metric.mechanism.length,
    since: now,
    room: 0,
    values: 0,
    windows: [],
    memos: [],
  };
  ledger[old ? place : ledger.length] = entry;
  return entry;
}

export function entryFor(ledger, metric, now) {
  const entry = placeEntry(ledger, metric, now);
  checkConflict(entry.fingerprint.equals(metric.fingerprint), "this name and version had another fingerprint");
  checkStore(entry.responseLength === metric.mechanism.length, "an entry does not fit its metric");
  return entry;
}

function used(entry, metric, now) {
  if (metric.renew === null) return entry.values;
  const current = windowOf(metric, now);
  const sum = entry.windows
    .filter(({ time }) => windowOf(metric, time) === current)
    .reduce((total, window) => total + window.used, 0);
  const last = entry.windows.at(-1);
  return last && windowOf(metric, last.time) > current ? Math.max(sum, last.used) : sum;
}

/** Gives whether a slot was free, and whether the entry changed. */
function takeSlot(entry, metric, now) {
  const n = used(entry, metric, now);
  const free = n < metric.maxValues && entry.values < MAX_VALUES;
  const elsewhen = ({ time }) => metric.renew !== null && windowOf(metric, time) !== windowOf(metric, now);
  const changed = free || entry.windows.slice(-1).some(elsewhen);
  if (free) {
    entry.values += 1;
    for (const window of entry.windows) {
      if (metric.renew !== null && windowOf(metric, window.time) > windowOf(metric, now)) window.used += 1;
    }
  }
  if (changed) {
    const window = { time: now, used: free ? n + 1 : n };
    entry.windows = [...entry.windows.filter(elsewhen), window].slice(-MAX_WINDOWS);
    for (const kept of entry.windows) kept.used = Math.min(kept.used, MAX_VALUES);
  }
  return { free, changed };
}

function findMemo(entry, metric, tag) {
  const found = entry.memos.find((memo) => memo.tag.equals(tag));
  checkStore(!found || metric.mechanism.isResponse(found.response), "a memo does not fit its metric");
  return found;
}

/** Gives the key's permanent response (overflow's, if no slot is free), and whether the entry changed. */
export function recall({ secret, ledger }, metric, seed, key, now) {
  const entry = entryFor(ledger, metric, now);
  const keyTag = memoTag(secret, metric, key);
  const known = findMemo(entry, metric, keyTag);
  if (known) return { response: known.response, changed: false };

  const { free, changed } = takeSlot(entry, metric, now);
  const kept = free ? key : metric.domain.overflow;
  const tag = free ? keyTag : memoTag(secret, metric, kept);
  const overflow = findMemo(entry, metric, tag);
  if (overflow) return { response: overflow.response, changed };
  // One more memo without a slot would make a file that no reader accepts.
  checkStore(free || entry.memos.length === entry.values, "the spare memo is not overflow's");

  const { mechanism } = metric;
  const response = mechanism.permanent(mechanism.encode(seed, kept), stream(permanentKey(secret, metric, kept)));
  entry.memos.push({ tag, response });
  return { response, changed: true };
}

export function budget(entry, metric, now) {
  return {
    values: entry.values,
    slotsLeft: Math.max(0, Math.min(metric.maxValues - used(entry, metric, now), MAX_VALUES - entry.values)),
    overflowed: entry.memos.length > entry.values,
  };
}

/** Makes room for every memo the plan allows, so that the file's size does not count values (section 8). */
export function reserve(ledger, plan, now) {
  for (const metric of plan.metrics) {
    const entry = placeEntry(ledger, metric, now);
    if (now < entry.since) entry.since = now;
    const windows = metric.renew === null ? 1 : Number(windowOf(metric, now) - windowOf(metric, entry.since)) + 1;
    const room = Math.max(entry.room, metric.maxValues * windows);
    entry.room = Math.min(room < entry.values ? entry.values + metric.maxValues : room, MAX_VALUES);
  }
}
