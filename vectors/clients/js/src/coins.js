// What a device derives from its secret (SPEC.md section 4).
// "Coins" are a function that gives the next `length` bytes, as crypto.randomBytes does.
import { createCipheriv } from "node:crypto";
import { derive } from "./bytes.js";

export function stream(key) {
  const cipher = createCipheriv("aes-256-ctr", key, Buffer.alloc(16));
  return (length) => cipher.update(Buffer.alloc(length));
}

export const seedCoins = (secret, metric) => stream(derive(secret, "seed", metric.fingerprint));
export const permanentKey = (secret, metric, key) => derive(secret, "permanent", metric.fingerprint, key.canonical);
export const memoTag = (secret, metric, key) => derive(secret, "tag", metric.fingerprint, key.canonical).subarray(0, 16);
