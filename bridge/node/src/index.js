import { Run } from "./run.js";
import { Sandbox } from "./sandbox.js";

export { CustodyError, SandboxLostError, StartError, UnverifiedError } from "./errors.js";
export { retry } from "./run.js";

/** @type {typeof import("../custody").run} */
export const run = (argv, options = {}) => Run.start("run", argv, options);

/** @type {typeof import("../custody").helper} */
export const helper = (argv, options = {}) => Run.start("helper", argv, options);

/** @type {typeof import("../custody").stack} */
export const stack = (file, options = {}) => Run.start("stack", [file], options);

/** @type {typeof import("../custody").agentenv} */
export const agentenv = (bundle, { task, ...options } = {}) =>
  Run.start("agentenv", task === undefined ? [bundle] : [bundle, task], options);

/** @type {typeof import("../custody").sandbox} */
export const sandbox = (backend, argv = null, options = {}) =>
  /** @type {Promise<any>} */ (
    argv === null
      ? Sandbox.start("sandbox", [backend], { hold: true, ...options })
      : Run.start("sandbox", [backend].concat(argv), options)
  );

/** @type {typeof import("../custody").exec} */
export const exec = (runId, argv, options = {}) => Run.start("exec", [runId].concat(argv), options);
