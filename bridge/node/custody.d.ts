/// <reference types="node" />
import type { Readable, Writable } from "node:stream";

/** Starts a command as `custody run` does. Resolves once it is executing; see StartError. */
export function run(argv: readonly string[], options?: Options): Promise<Run>;

/** Starts a helper as `custody helper` does. Resolves once it is up; see StartError. */
export function helper<H = Handshake>(argv: readonly string[], options?: Options): Promise<Run<H>>;

/** Starts a stack as `custody stack` does. Resolves once all its services are up. */
export function stack<H = StackHandshake>(file: string, options?: Options): Promise<Run<H>>;

/** Deploys a task as `custody agentenv` does. Resolves once it is up. */
export function agentenv(
  bundle: string,
  options?: Options & { task?: string },
): Promise<Run<AgentenvHandshake>>;

/** Makes a sandbox and holds it. Resolves once it is ready for commands. */
export function sandbox(backend: string, argv?: null, options?: Options): Promise<Sandbox>;
/** Runs a command in a new sandbox. */
export function sandbox(
  backend: string,
  argv?: readonly string[] | null,
  options?: Options,
): Promise<Run>;

/** Starts one more command in the sandbox that that run holds. */
export function exec(runId: string, argv: readonly string[], options?: Options): Promise<Run>;

/** Retries an unverified release as `custody sweep RUN` does. Rejects with UnverifiedError. */
export function retry(runId: string, options?: RetryOptions): Promise<Receipt>;

export interface Options {
  /**
   * Releases the run. A start that it interrupts rejects after the release, with an error whose
   * name is "AbortError" and whose cause is the reason: a StartError, if a run had begun.
   */
  signal?: AbortSignal;
  /** Strings to mask, which reach no argv or environment. */
  secrets?: string | readonly string[];
  /** Masks the secrets that custody recognises in stdout and stderr too. */
  redactAuto?: boolean;
  /** Variables or handshake keys that are no secrets, whatever their names say. */
  noRedact?: string | readonly string[];
  stdin?: Stream;
  stdout?: Stream;
  stderr?: Stream;
  /**
   * Checks that say when a helper is up, in place of its handshake: "listen", "port=N",
   * "socket=PATH", "url=URL", "log=REGEX", "cmd=SHELL" or "notify". All must pass.
   */
  ready?: string | readonly string[];
  /** Variables that each get an unused port, which also fills in {NAME} in argv and `ready`. */
  freePort?: string | readonly string[];
  /** A file for a helper's stdout and stderr, masked. */
  log?: string | URL;
  /** The mode of the receipt and the log, as octal digits such as "644". */
  fileMode?: string;
  /** The time for what is still working when the command exits: seconds, or such as "200ms". */
  linger?: number | string;
  /** Asks processes to stop with this in place of TERM. */
  stopSignal?: Signal;
  /** Signals that custody passes on to the command without ending the run. */
  passSignal?: Signal | readonly Signal[];
  /** Globs for the shared daemons that the release leaves running. */
  keepProcess?: string | readonly string[];
  /** The namespaces that the run has to itself: `net`, `ipc`, `tmp` or `mounts`. */
  private?: string | readonly string[];
  /**
   * Any option of the command line, in camelCase. A number is as on the command line, so a
   * duration is in seconds. An array repeats the option, and an object gives KEY=VALUE pairs.
   */
  [option: string]: unknown;
}

/** Such as "SIGHUP", "HUP" or 1. */
export type Signal = NodeJS.Signals | (string & {}) | number;

/** The default is "ignore". Whatever stderr is, its tail is kept, unless it is a terminal. */
export type Stream = "pipe" | "inherit" | "ignore" | number | { fd: number };

export interface RetryOptions {
  /** Also remove matches that may be someone else's. */
  force?: boolean;
}

export type Handshake = Record<string, unknown>;

/** Each service's handshake, by its name. */
export type StackHandshake = Record<string, Handshake>;

export interface AgentenvHandshake {
  base_url: string;
  mcp_url: string;
  control_token: string | null;
  sandbox_id: string;
  /** Every environment of the task. The keys above are those of the first. */
  environments: {
    name: string;
    base_url: string;
    mcp_url: string;
    control_token: string | null;
    sandbox_id: string;
  }[];
  /** Only if there is no environment. Then `mcp_url` is null, and `base_url` may be. */
  sandboxes?: { name: string; id: string; urls: Record<string, string>; directory: string }[];
}

/** A run that has started. Like a child process, it keeps the event loop alive until it ends. */
export interface Run<H = Handshake> {
  /** The run's name in `custody ps`, which the command sees as CUSTODY_RUN. */
  readonly id: string;
  readonly pid: number;
  /** The helper's handshake, unmasked. Empty for a plain command. */
  readonly handshake: H;
  /** The receipt, verified or not, once the run has been released. */
  readonly receipt: Receipt | null;
  /** What the command line would have exited with, once there is a receipt. */
  readonly status: number | null;
  /** What the command line would have printed, such as how a helper died. Set with `status`. */
  readonly message: string | null;
  /** Whether the command or helper has yet to end. */
  readonly running: boolean;
  /** Each is null unless its option was "pipe". */
  readonly stdin: Writable | null;
  readonly stdout: Readable | null;
  readonly stderr: Readable | null;

  /** The end of stderr so far, masked. With `ready`, it has stdout too. */
  tail(): Promise<string>;
  /** Sends a signal to the command, and starts no release. */
  signal(signal: NodeJS.Signals | number): void;
  /** Starts the release as TERM to custody does. A second call cuts the grace short. */
  cancel(): void;
  /** Resolves when the run has ended and been released. Rejects with UnverifiedError. */
  wait(): Promise<Receipt>;
  /** Ends the run, and waits as `wait` does. Repeating it changes nothing. */
  release(): Promise<Receipt>;
  /** Releases the run, and tries again if that is not verified. Rejects with UnverifiedError. */
  retry(options?: RetryOptions): Promise<Receipt>;
  /**
   * Calls `body`, then disposes of the run. If `body` throws, that stays the error, and an
   * unverified release becomes a process warning.
   */
  use<T>(body: (run: this) => T | PromiseLike<T>): Promise<T>;
  /** Releases the run and closes its pipes. Rejects with an UnverifiedError not yet given. */
  [Symbol.asyncDispose](): Promise<void>;
}

export interface SandboxHandshake extends Handshake {
  run: string;
  backend: string;
  sandbox: string;
  /** The port on 127.0.0.1 for each one in the option `publish`. */
  ports?: Record<string, number>;
}

/**
 * A held sandbox. Once it is gone, each of its own methods rejects with SandboxLostError. Those for
 * files reject with a `code` as `node:fs` does, such as "ENOENT", "EISDIR" or "EACCES".
 */
export interface Sandbox extends Run<SandboxHandshake> {
  /**
   * Runs a command to its end. A string runs in the sandbox's shell session. It resolves for a
   * command that fails or times out too, and rejects with StartError if it cannot be started.
   */
  exec(command: string | readonly string[], options?: ExecOptions): Promise<Completed>;
  /** The bytes of a file, unmasked. */
  read(path: string, options?: ReadOptions): Promise<Buffer>;
  /** Writes a file, and makes the folders above it. */
  write(path: string, data: string | Uint8Array, options?: CallOptions): Promise<void>;
  /** Copies a file or a folder in, as `custody cp` does. */
  upload(source: string | URL, destination: string, options?: CallOptions): Promise<void>;
  /** Copies a file or a folder out, as `custody cp` does. */
  download(source: string, destination: string | URL, options?: CallOptions): Promise<void>;
  /** A port on 127.0.0.1 that leads to that port of the sandbox, for as long as it is held. */
  forward(port: number): Promise<number>;
}

/** `signal` ends what the call started, and the call then rejects with an "AbortError". */
export interface CallOptions extends Options {
  /** A name or a number in the sandbox. */
  user?: string | number | null;
  /** Seconds, or such as "10m". */
  timeout?: number | string | null;
}

export interface ExecOptions extends CallOptions {
  input?: string | Uint8Array | null;
  cwd?: string | null;
  /** Added to the sandbox's environment. The values reach no command line. */
  env?: Record<string, string | null | undefined> | null;
  /** How many bytes are kept of each stream, from its start: 16 MiB by default, or Infinity. */
  maxOutput?: number;
}

export interface ReadOptions extends CallOptions {
  /** A larger file gives the code "EFBIG". It is 256 MiB by default, and may be Infinity. */
  maxSize?: number;
}

/** A command that has ended in a sandbox. */
export interface Completed {
  /** What `custody exec` would have exited with. */
  status: number;
  stdout: Buffer;
  stderr: Buffer;
  timedOut: boolean;
  /** Whether either stream was longer than `maxOutput`. */
  truncated: boolean;
  receipt: Receipt;
}

/** Anything that custody could not do. */
export class CustodyError extends Error {
  constructor(message: string, code: string);
  readonly code: string;
}

/** The command was not executed, or the helper did not come up. It has been released. */
export class StartError extends CustodyError {
  constructor(message: string, status: number, receipt: Receipt);
  readonly status: number;
  readonly tail: string;
  readonly receipt: Receipt;
}

/** The sandbox is gone or out of reach, so the outcome says nothing about the command. */
export class SandboxLostError extends CustodyError {
  constructor(message: string, receipt: Receipt);
  readonly receipt: Receipt;
}

/** Something might be left. The message and the receipt say what, and how to remove it. */
export class UnverifiedError extends CustodyError {
  constructor(message: string, receipt: Receipt);
  readonly receipt: Receipt;
}

/** Plain JSON, with its own key names. Later releases may add keys, causes, kinds and scopes. */
export interface Receipt {
  version: number;
  run: string;
  argv: string[];
  containment: string | null;
  ended_by: string;
  exit_code: number | null;
  signal: number | null;
  handshake: { status: string; fields: Handshake | null; error: string | null } | null;
  stderr: { tail: string | null; bytes: number | null; truncated: boolean };
  limit?: string | null;
  /** Why custody could not do what was asked. The code is an errno's name. */
  error?: { code: string; message: string } | null;
  usage: {
    wall_ms: number | null;
    cpu_ms: number | null;
    peak_memory_bytes: number | null;
    oom_kills?: number;
    measured_by?: { wall: string | null; cpu: string | null; peak_memory: string | null };
  };
  release: {
    verified: boolean;
    by: string | null;
    reason: string | null;
    scope: string[];
    docker_engine?: string;
    omitted_processes: number;
    resources: Resource[];
  };
}

export interface Resource {
  kind: string;
  id: string | null;
  name: string | null;
  state: "removed" | "remaining" | "unknown" | "kept";
  remedy: string | null;
  detail?: string;
  /** For a process: its masked command line, directory, age and listening TCP ports. */
  argv?: string[];
  cwd?: string | null;
  age_ms?: number;
  ports?: number[];
  /** For a container. */
  image?: string;
  container_state?: string;
}
