// One `custody serve` process, and the protocol of its one run.

import { spawn } from "node:child_process";
import { existsSync } from "node:fs";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";

import { CustodyError } from "./errors.js";

/** @typedef {Record<string, any>} Event */

const PROTOCOL = 1;
const GIVE_A_HANDSHAKE = ["helper", "stack", "agentenv"];
const ADVICE = "install custody, or set CUSTODY_PROGRAM to its path";

function findProgram() {
  const beside = fileURLToPath(new URL("../bin/custody", import.meta.url));
  return process.env.CUSTODY_PROGRAM || (existsSync(beside) ? beside : "custody");
}

/** @param {string} line @returns {Event | null} */
function parseEvent(line) {
  try {
    const event = JSON.parse(line);
    return typeof event.event === "string" ? event : null;
  } catch {
    return null;
  }
}

export class Session {
  /** The last event of each name. @type {Map<string, Event>} */
  events = new Map();
  /** @type {CustodyError | null} */
  failure = null;
  /** @type {Map<() => void, () => boolean>} */
  #waiting = new Map();
  #tailsAsked = 0;
  #tailsGiven = 0;
  #program = findProgram();

  /** @param {Event} request @param {import("./request.js").Descriptors} descriptors */
  constructor(request, descriptors) {
    /** @type {string | undefined} */
    this.command = request.command;
    this.holds = GIVE_A_HANDSHAKE.includes(request.command) || Boolean(request.options?.hold);
    // Made first, so that a request that JSON cannot hold starts no server.
    const line = this.#encode(request);
    // The owner, because a native fork of ours would keep stdin open after our death. Detached,
    // because Ctrl-C is for the host to act on.
    this.server = spawn(this.#program, ["serve", "--owner", String(process.pid)], {
      detached: true,
      stdio: ["pipe", "pipe", "inherit", ...descriptors],
    });
    this.server.on("error", (error) => {
      this.#fail(`cannot execute ${this.#program}: ${error.message} (${ADVICE})`, "program");
    });
    if (this.server.pid !== undefined) this.#converse(line);
  }

  /** @param {string} firstLine */
  #converse(firstLine) {
    // If the server has gone, reading says so, after whatever it had to report.
    this.server.stdin?.on("error", () => {}).write(firstLine);
    createInterface(/** @type {import("node:stream").Readable} */ (this.server.stdout))
      .on("line", (line) => this.#onLine(line))
      .on("error", () => this.#onSilence())
      .on("close", () => this.#onSilence());
  }

  /** @param {object} request */
  #encode(request) {
    return `${JSON.stringify({ id: "run", ...request })}\n`;
  }

  /** @param {object} request */
  send(request) {
    if (!this.isOver) this.server.stdin?.write(this.#encode(request));
  }

  get isOver() {
    return this.events.has("released") || this.failure !== null;
  }

  /**
   * Resolves when `done`, or when the run is over.
   * @returns {Promise<void>}
   */
  until(done = () => false) {
    return new Promise((resolve) => {
      this.#waiting.set(resolve, done);
      this.#wake();
    });
  }

  /** @returns {Promise<string>} */
  async tail() {
    const turn = ++this.#tailsAsked;
    this.send({ op: "tail" });
    await this.until(() => this.#tailsGiven >= turn);
    if (this.failure) throw this.failure;
    return (this.events.get("released")?.receipt.stderr ?? this.events.get("tail")).tail ?? "";
  }

  #wake() {
    if (this.isOver) this.server.stdin?.end();
    for (const [resolve, done] of this.#waiting) {
      if (!this.isOver && !done()) continue;
      this.#waiting.delete(resolve);
      resolve();
    }
  }

  /** @param {string} line */
  #onLine(line) {
    if (this.isOver) return;
    const event = parseEvent(line);
    if (!event) return this.#mismatch("it wrote a line that is no event");
    if (!this.events.has("hello") && event.protocol !== PROTOCOL) {
      return this.#mismatch(`version ${event.version} has protocol ${event.protocol}`);
    }
    // An error that is not final is about a later request, unless the first was malformed.
    if (event.event === "error" && (event.final || !this.events.has("accepted"))) {
      return this.#fail(event.message, event.code);
    }
    if (event.event === "tail") this.#tailsGiven++;
    this.events.set(event.event, event);
    this.#wake();
  }

  #onSilence() {
    if (!this.events.has("hello")) this.#mismatch("it exited without a greeting");
    this.#fail("custody serve was killed; the run releases itself (see `custody ps`)", "lost");
  }

  /** @param {string} why */
  #mismatch(why) {
    const what = `${this.#program} does not speak protocol ${PROTOCOL}`;
    this.#fail(`${what}: ${why} (${ADVICE})`, "protocol");
  }

  /** @param {string} message @param {string} code */
  #fail(message, code) {
    if (!this.isOver) this.failure = new CustodyError(message, code);
    this.#wake();
  }
}
