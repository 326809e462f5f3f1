// What the end of a run means to its caller: a receipt, or an error.

import { CustodyError, SandboxLostError, StartError, UnverifiedError } from "./errors.js";

/** @typedef {import("../custody").Receipt} Receipt */
/** @typedef {import("./session.js").Session} Session */

/** @type {unknown[]} */
const USE_A_HOLD = ["exec", "cp", "forward"];

/** @param {Session} session @returns {Promise<Receipt>} */
export async function verdict(session) {
  await session.until();
  const released = session.events.get("released");
  if (!released) throw session.failure;
  const { message, receipt } = released;
  const usesAHold = USE_A_HOLD.includes(session.command);
  const isLost = receipt.ended_by === "sandbox_lost";
  // What is left in a lost sandbox is for the run that made the sandbox to report.
  if (isLost && usesAHold) throw startError(session);
  if (!receipt.release.verified) {
    throw new UnverifiedError(message.trimEnd() || receipt.release.reason, receipt);
  }
  // A sandbox's command is sent to it only after the run has started.
  const isSent = usesAHold || (session.command === "sandbox" && !session.holds);
  if (isSent && (isLost || receipt.ended_by === "start_failed")) throw startError(session);
  return receipt;
}

/** @param {Session} session */
export function startError(session) {
  const released = session.events.get("released");
  if (!released) return session.failure;
  const { message, status, receipt } = released;
  const reason = message.trimEnd() || receipt.error?.message;
  if (receipt.ended_by === "sandbox_lost") {
    return new SandboxLostError(reason || "the sandbox was lost", receipt);
  }
  return new StartError(reason || "the run ended before it had started", status, receipt);
}

/**
 * Named as in Node's own modules. The signal's reason itself could not carry a receipt.
 * @param {AbortSignal} signal
 * @param {Error | null} error
 */
export function abortError(signal, error) {
  const aborted = error ?? new CustodyError("the start was aborted", "");
  return Object.assign(aborted, { name: "AbortError", code: "ABORT_ERR", cause: signal.reason });
}
