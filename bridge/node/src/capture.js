// A run whose input is given, and whose output is collected until it is over.

import { setImmediate as nextTurn } from "node:timers/promises";

import { startRequest } from "./request.js";
import { Session } from "./session.js";
import { abortError, startError } from "./verdict.js";

/** @typedef {import("node:stream").Duplex} Duplex */

/** The start of a stream. The rest is read and dropped, so that its writer is not held up. */
class Output {
  /** @type {Buffer[]} */
  #chunks = [];
  #room;
  truncated = false;

  /** @param {Duplex | undefined} pipe @param {number} limit @param {() => void} [onExcess] */
  constructor(pipe, limit, onExcess) {
    this.#room = limit;
    pipe?.on("data", (/** @type {Buffer} */ chunk) => {
      if (this.#room > 0) this.#chunks.push(chunk.subarray(0, this.#room));
      this.#room -= chunk.length;
      if (this.#room >= 0 || this.truncated) return;
      this.truncated = true;
      onExcess?.();
    });
  }

  get bytes() {
    return Buffer.concat(this.#chunks);
  }
}

/**
 * The pipes' own end may never come, since a daemon can hold them. All else is in them once the
 * server has exited, and has been read when the event loop has gone round once more.
 * @param {import("node:child_process").ChildProcess} server
 */
async function outputRead(server) {
  if (server.pid === undefined) return;
  await new Promise((resolve) => server.once("exit", resolve));
  await nextTurn();
  await nextTurn();
}

/**
 * @param {string} command
 * @param {readonly string[]} argv
 * @param {import("../custody").Options} options
 * @param {string | Uint8Array | null} input
 * @param {number} limit
 */
export async function capture(command, argv, options, input, limit) {
  const { signal, stdin, stdout, stderr } = options;
  if (signal?.aborted) throw abortError(signal, null);
  if (!(limit >= 0)) throw new RangeError(`a limit on output cannot be ${limit}`);
  if (input !== null && (stdin || !(typeof input === "string" || input instanceof Uint8Array))) {
    throw new TypeError("input must be a string or bytes, and takes the place of stdin");
  }
  const { request, descriptors, streams } = startRequest(command, argv, {
    ...options,
    stdin: input === null ? stdin : "pipe",
    stdout: stdout ?? "pipe",
    stderr: stderr ?? "pipe",
  });
  const session = new Session(request, descriptors);
  const pipes = ["stdin", "stdout", "stderr"].map((name) =>
    /** @type {Duplex | undefined} */ (session.server.stdio?.[streams[name]])?.on("error", () => {}),
  );
  const release = () => session.send({ op: "release" });
  pipes[0]?.end(input ?? "");
  // A file that is too large may have no end.
  const out = new Output(pipes[1], limit, command === "cp" ? release : undefined);
  const err = new Output(pipes[2], limit);

  signal?.addEventListener("abort", release);
  await Promise.all([session.until(), outputRead(session.server)]);
  signal?.removeEventListener("abort", release);
  for (const pipe of pipes) pipe?.destroy();
  if (signal?.aborted) throw abortError(signal, startError(session));
  return { session, stdout: out, stderr: err };
}
