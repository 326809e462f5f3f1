// From a caller's arguments to a request. Only the executable knows which options there are.

import { fileURLToPath } from "node:url";

/** @typedef {Array<"pipe" | "ignore" | number>} Descriptors The server's, by number, from 3. */

const STREAMS = /** @type {const} */ (["stdin", "stdout", "stderr"]);

/** @param {unknown} value @returns {unknown} */
function optionValue(value) {
  // JSON would make it null, and so leave the option out.
  if (typeof value === "number" && !Number.isFinite(value)) return String(value);
  if (value === null || typeof value !== "object") return value;
  if (value instanceof URL) return fileURLToPath(value);
  if (Array.isArray(value)) return value.map(optionValue);
  return Object.entries(value)
    .filter(([, item]) => item !== undefined)
    .map(([key, item]) => (item === null ? key : `${key}=${item}`));
}

/** @param {string} name */
function dashed(name) {
  return name.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`);
}

/** @param {import("../custody").Stream} stream @param {number} own The host's of that name. */
function descriptorFor(stream, own) {
  if (stream === "pipe") return stream;
  if (stream === "inherit") return own;
  const descriptor = typeof stream === "object" ? stream.fd : stream;
  if (typeof descriptor === "number" && descriptor >= 0) return descriptor;
  throw new TypeError(`${STREAMS[own]} must be "pipe", "inherit", "ignore" or an open descriptor`);
}

/**
 * @param {string} command
 * @param {readonly string[]} argv
 * @param {import("../custody").Options} options
 */
export function startRequest(command, argv, options) {
  if (!Array.isArray(argv)) {
    throw new TypeError('argv is an array of words; for a shell line, use ["sh", "-c", line]');
  }
  const { signal, secrets, stdin, stdout, stderr, ...rest } = options;
  const named = Object.entries(rest)
    .filter(([, value]) => value !== null && value !== undefined)
    .map(([name, value]) => [dashed(name), optionValue(value)]);

  /** @type {Descriptors} */
  const descriptors = ["ignore", "ignore", "ignore"];
  for (const kept of [rest.keepFd ?? []].flat().map(Number)) descriptors[kept] = kept;
  /** @type {Record<string, number>} */
  const streams = {};
  [stdin, stdout, stderr].forEach((stream, own) => {
    if (stream === undefined || stream === null || stream === "ignore") return;
    streams[STREAMS[own]] = descriptors.push(descriptorFor(stream, own)) - 1;
  });

  const request = { op: "start", command, argv, options: Object.fromEntries(named), ...streams };
  return {
    request: { ...request, secrets: [secrets ?? []].flat() },
    // spawn skips the holes in an array, which would renumber what follows them.
    descriptors: Array.from(descriptors.slice(3), (entry) => entry ?? "ignore"),
    streams,
  };
}
