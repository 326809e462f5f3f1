import { isAbsolute } from "node:path";
import { fileURLToPath } from "node:url";

import { capture } from "./capture.js";
import { CustodyError } from "./errors.js";
import { Run } from "./run.js";
import { verdict } from "./verdict.js";

/** @typedef {import("../custody").Options} Options */
/** @typedef {Awaited<ReturnType<typeof capture>>} Call */

const MAX_OUTPUT = 16 << 20;
const MAX_FILE = 256 << 20;

/**
 * Spelled so that it is taken neither for RUN:PATH nor for a stream.
 * @param {string | URL} path
 */
function here(path) {
  if (path instanceof URL) return fileURLToPath(path);
  if (!path) throw new CustodyError("the path is empty", "ENOENT");
  return isAbsolute(path) ? path : `./${path}`;
}

/**
 * What a copy or a forward printed. Its failure has the errno's name as its code, if it has one.
 * @param {Call} call
 */
async function output({ session, stdout }) {
  if (stdout.truncated) {
    throw new CustodyError("the file is larger than maxSize (raise that, or download it)", "EFBIG");
  }
  const { receipt, status, message } = session.events.get("released") ?? {};
  if (receipt?.error && receipt.release.verified && receipt.ended_by !== "sandbox_lost") {
    throw new CustodyError(receipt.error.message, receipt.error.code);
  }
  await verdict(session);
  if (receipt.ended_by === "timeout") throw new CustodyError("the copy timed out", "ETIMEDOUT");
  if (status === 0) return stdout.bytes;
  const said = message.trimEnd() || receipt.stderr.tail?.trimEnd();
  throw new CustodyError(said || `${session.command} exited ${status}`, "failed");
}

/**
 * @param {string} command
 * @param {readonly string[]} argv
 * @param {Options} options
 * @param {string | Uint8Array | null} input
 */
function finish(command, argv, options, input = null, limit = MAX_OUTPUT) {
  return capture(command, argv, options, input, limit);
}

/**
 * custody.d.ts has the contract.
 * @extends {Run<import("../custody").SandboxHandshake>}
 */
export class Sandbox extends Run {
  /** @param {string | readonly string[]} command @param {import("../custody").ExecOptions} [all] */
  async exec(command, all = {}) {
    const { input, maxOutput, ...options } = all;
    if (typeof command === "string") options.shell = true;
    const argv = [this.id].concat(command);
    const call = await finish("exec", argv, options, input ?? null, maxOutput ?? MAX_OUTPUT);
    const receipt = await verdict(call.session);
    return {
      status: /** @type {number} */ (call.session.events.get("released")?.status),
      stdout: call.stdout.bytes,
      stderr: call.stderr.bytes,
      timedOut: receipt.ended_by === "timeout",
      truncated: call.stdout.truncated || call.stderr.truncated,
      receipt,
    };
  }

  /** @param {string} path @param {import("../custody").ReadOptions} [all] */
  async read(path, all = {}) {
    const { maxSize, ...options } = all;
    const argv = [this.#inside(path), "-"];
    return output(await finish("cp", argv, options, null, maxSize ?? MAX_FILE));
  }

  /** @param {string} path @param {string | Uint8Array} data @param {Options} [options] */
  async write(path, data, options = {}) {
    if (data === undefined || data === null) throw new TypeError("data must be a string or bytes");
    await output(await finish("cp", ["-", this.#inside(path)], options, data));
  }

  /** @param {string | URL} source @param {string} destination @param {Options} [options] */
  async upload(source, destination, options = {}) {
    await output(await finish("cp", [here(source), this.#inside(destination)], options));
  }

  /** @param {string} source @param {string | URL} destination @param {Options} [options] */
  async download(source, destination, options = {}) {
    await output(await finish("cp", [this.#inside(source), here(destination)], options));
  }

  /** @param {number} port */
  async forward(port) {
    return Number(String(await output(await finish("forward", [this.id, `${port}`], {}))));
  }

  /** @param {string} path */
  #inside(path) {
    return `${this.id}:${path}`;
  }
}
