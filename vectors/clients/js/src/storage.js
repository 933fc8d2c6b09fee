// Where a store file lives. `read()` gives its bytes, or null if there is none;
// `write(bytes)` replaces them atomically and durably, or throws.
import { randomUUID } from "node:crypto";
import { closeSync, fstatSync, fsyncSync, openSync, readFileSync, readSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { MAX_FILE } from "./store.js";

function withFile(path, flags, use) {
  const descriptor = openSync(path, flags, 0o600);
  try {
    return use(descriptor);
  } finally {
    closeSync(descriptor);
  }
}

/** A file in a folder that exists. It takes no lock: give each process or worker its own. */
export class FileStorage {
  #path;

  constructor(path) {
    this.#path = resolve(path);
  }

  read() {
    try {
      return withFile(this.#path, "r", (descriptor) => {
        if (fstatSync(descriptor).size <= MAX_FILE) return readFileSync(descriptor);
        const start = Buffer.alloc(MAX_FILE + 1); // Enough for the file to be refused.
        readSync(descriptor, start);
        return start;
      });
    } catch (error) {
      if (error.code === "ENOENT") return null;
      throw error;
    }
  }

  write(bytes) {
    const temporary = `${this.#path}.${randomUUID()}.tmp`;
    try {
      withFile(temporary, "wx", (descriptor) => {
        writeFileSync(descriptor, bytes);
        fsyncSync(descriptor);
      });
      renameSync(temporary, this.#path);
    } finally {
      rmSync(temporary, { force: true });
    }
    // The rename is durable once its folder is. Windows cannot sync a folder.
    if (process.platform !== "win32") withFile(dirname(this.#path), "r", fsyncSync);
  }
}

/** For tests. A device that forgets its store draws fresh noise, which a server can average away. */
export class MemoryStorage {
  #bytes;

  constructor(bytes = null) {
    this.#bytes = bytes;
  }

  read() {
    return this.#bytes;
  }

  write(bytes) {
    this.#bytes = bytes;
  }
}
