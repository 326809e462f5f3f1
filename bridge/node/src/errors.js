/** @typedef {import("../custody").Receipt} Receipt */

export class CustodyError extends Error {
  /** @param {string} message @param {string} code */
  constructor(message, code) {
    super(message);
    this.name = new.target.name;
    this.code = code;
  }
}

export class StartError extends CustodyError {
  /** @param {string} message @param {number} status @param {Receipt} receipt */
  constructor(message, status, receipt) {
    super(message, "start_failed");
    this.status = status;
    this.tail = receipt.stderr.tail ?? "";
    this.receipt = receipt;
  }
}

export class SandboxLostError extends CustodyError {
  /** @param {string} message @param {Receipt} receipt */
  constructor(message, receipt) {
    super(message, "sandbox_lost");
    this.receipt = receipt;
  }
}

export class UnverifiedError extends CustodyError {
  /** @param {string} message @param {Receipt} receipt */
  constructor(message, receipt) {
    super(message, "unverified");
    this.receipt = receipt;
  }
}
