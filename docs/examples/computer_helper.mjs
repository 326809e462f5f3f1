// A class that owns one agentenv helper: spawn, handshake, output, release. The deadlines, the
// bounded and masked output, the process tree and the containers are all custody's business.

import * as custody from "custody";

export class ComputerHelper {
  #stop = new AbortController();
  #starting;

  /** `argv` is a helper that keeps agentenv's contract. For custody's own, use custody.agentenv. */
  static spawn(argv) {
    return new ComputerHelper(argv);
  }

  constructor(argv) {
    this.#starting = custody.helper(argv, {
      profile: "agentenv",
      handshakeTimeout: "30m",
      env: { PYTHONDONTWRITEBYTECODE: 1 },
      signal: this.#stop.signal,
    });
    // The methods report a failure, whenever they come to be called.
    this.#starting.catch(() => {});
  }

  /** base_url, mcp_url, control_token and sandbox_id. Rejects with a custody.StartError. */
  async handshake() {
    return (await this.#starting).handshake;
  }

  /** The end of the helper's stderr, with the control token masked. */
  output() {
    return this.#starting.then(
      (run) => run.tail(),
      (error) => error.tail ?? "",
    );
  }

  /** Ends the helper in any phase. If the answer is not verified, calling again tries again. */
  async release() {
    this.#stop.abort();
    let receipt;
    try {
      receipt = await (await this.#starting).retry();
    } catch (error) {
      receipt = await receiptAfter(error);
    }
    const { verified, by, reason } = receipt.release;
    return { verified, by, reason };
  }
}

async function receiptAfter(error) {
  if (!error.receipt) throw error;
  if (error.receipt.release.verified || error instanceof custody.UnverifiedError) {
    return error.receipt;
  }
  return custody.retry(error.receipt.run).catch((again) => again.receipt ?? error.receipt);
}
