import { constants } from "node:os";
import { PassThrough, pipeline } from "node:stream";

import { UnverifiedError } from "./errors.js";
import { startRequest } from "./request.js";
import { Session } from "./session.js";
import { abortError, startError, verdict } from "./verdict.js";

/** @typedef {import("../custody").Receipt} Receipt */
/** @typedef {import("../custody").RetryOptions} RetryOptions */
/** @typedef {import("node:stream").Duplex} Duplex */

/**
 * Node throws away what nobody is reading from a child that exits, and a run's output must still
 * be there after its release.
 * @param {Duplex | null} pipe
 */
function retained(pipe) {
  return pipe && pipeline(pipe, new PassThrough(), () => {});
}

/** @param {string} runId @param {RetryOptions} [options] */
function retrySession(runId, options) {
  return new Session({ op: "retry", run: runId, ...(options?.force && { force: true }) }, []);
}

/** @param {string} runId @param {RetryOptions} [options] */
export async function retry(runId, options) {
  return verdict(retrySession(runId, options));
}

/**
 * custody.d.ts has the contract.
 * @template H
 */
export class Run {
  #session;
  /** The run's own session, or that of the last retry that gave a receipt. */
  #latest;
  #verdictGiven = false;

  /** @param {Session} session @param {Record<string, number>} streams */
  constructor(session, streams) {
    this.#session = this.#latest = session;
    const pipe = (/** @type {string} */ name) =>
      /** @type {Duplex | null} */ (session.server.stdio?.[streams[name]] ?? null);
    // The command may end at any time, and the callback of a write still gets its EPIPE.
    this.stdin = pipe("stdin")?.on("error", () => {}) ?? null;
    this.stdout = retained(pipe("stdout"));
    this.stderr = retained(pipe("stderr"));
  }

  /**
   * @template H
   * @param {string} command
   * @param {readonly string[]} argv
   * @param {import("../custody").Options} options
   * @returns {Promise<Run<H>>}
   */
  static async start(command, argv, options) {
    const { signal } = options;
    if (signal?.aborted) throw abortError(signal, null);
    const { request, descriptors, streams } = startRequest(command, argv, options);
    const session = new Session(request, descriptors);
    const run = /** @type {Run<H>} */ (new this(session, streams));
    if (signal) run.#releaseOn(signal);

    const isUp = () => session.events.has(session.holds ? "handshake" : "started");
    await session.until(isUp);
    if (isUp() && !signal?.aborted) return run;
    // The error below carries the receipt.
    run.#verdictGiven = true;
    await run[Symbol.asyncDispose]();
    throw signal?.aborted ? abortError(signal, startError(session)) : startError(session);
  }

  /** @param {AbortSignal} signal */
  #releaseOn(signal) {
    const release = () => this.#session.send({ op: "release" });
    signal.addEventListener("abort", release);
    void this.#session.until().then(() => signal.removeEventListener("abort", release));
  }

  /** @returns {string} */
  get id() {
    return this.#session.events.get("accepted")?.run;
  }

  /** @returns {number} */
  get pid() {
    return this.#session.events.get("started")?.pid;
  }

  /** @returns {H} */
  get handshake() {
    return this.#session.events.get("handshake")?.handshake ?? {};
  }

  /** @returns {Receipt | null} */
  get receipt() {
    return this.#latest.events.get("released")?.receipt ?? null;
  }

  /** @returns {number | null} */
  get status() {
    return this.#session.events.get("released")?.status ?? null;
  }

  /** @returns {string | null} */
  get message() {
    return this.#session.events.get("released")?.message ?? null;
  }

  get running() {
    const { events, failure } = this.#session;
    return !(events.has("exit") || events.has("released") || failure);
  }

  tail() {
    return this.#session.tail();
  }

  /** @param {NodeJS.Signals | number} signal */
  signal(signal) {
    const number = typeof signal === "number" ? signal : constants.signals[signal];
    if (!(Number.isInteger(number) && number > 0 && number <= 64)) {
      throw new RangeError(`${signal} is not a signal`);
    }
    this.#session.send({ op: "signal", signal: number });
  }

  cancel() {
    this.#session.send({ op: "cancel" });
  }

  wait() {
    return verdict(this.#latest).finally(() => (this.#verdictGiven = true));
  }

  release() {
    this.#session.send({ op: "release" });
    return this.wait();
  }

  /** @param {RetryOptions} [options] */
  async retry(options) {
    try {
      return await this.release();
    } catch (error) {
      if (!(error instanceof UnverifiedError)) throw error;
    }
    const again = retrySession(this.id, options);
    await again.until();
    if (!again.failure) this.#latest = again;
    return verdict(again);
  }

  /**
   * @template T
   * @param {(run: this) => T | PromiseLike<T>} body
   * @returns {Promise<T>}
   */
  async use(body) {
    let result;
    try {
      result = await body(this);
    } catch (error) {
      await this.#disposeBehindError();
      throw error;
    }
    await this[Symbol.asyncDispose]();
    return result;
  }

  async [Symbol.asyncDispose]() {
    this.#session.send({ op: "release" });
    // A `wait` that is still pending may have been abandoned, as by Promise.race.
    const verdictIsOwed = !this.#verdictGiven;
    await this.#session.until();
    for (const stream of [this.stdin, this.stdout, this.stderr]) stream?.destroy();
    if (verdictIsOwed) await this.wait();
  }

  #disposeBehindError() {
    return this[Symbol.asyncDispose]().catch((error) => process.emitWarning(error));
  }
}
