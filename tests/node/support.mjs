// Looking at the machine without asking custody, and a folder for each test.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test as plainTest } from "node:test";
import { setTimeout as pause } from "node:timers/promises";
import { fileURLToPath } from "node:url";

const DEADLINE_MS = 120_000;
const POLL_MS = 10;

export const SILENT_HELPER = ["fake-helper", "--until", "TERM"];
/** Its release is unverified until the file `mended` exists. */
export const BROKEN = { cleanup: "test -e mended" };

export const inProject = (path) => fileURLToPath(new URL(`../../${path}`, import.meta.url));
export const sh = (line) => ["sh", "-c", line];
export const read = (path) => fs.readFileSync(path, "utf8");
export const docker = (...words) => `${execFileSync("docker", words)}`.split("\n").filter(Boolean);

/** Runs `body` in a new folder, where scripts can import "custody". */
export function test(name, body) {
  plainTest(name, async (context) => {
    const folder = fs.mkdtempSync(join(tmpdir(), "custody-node-"));
    process.chdir(folder);
    process.env.CUSTODY_STATE_DIR = join(folder, "state");
    delete process.env.CUSTODY_PROGRAM;
    delete process.env.CUSTODY_RUN;
    fs.mkdirSync("node_modules");
    fs.symlinkSync(inProject("bridge/node"), "node_modules/custody");
    // The runner's own timeout would leave a held run keeping this process alive.
    const watchdog = setTimeout(() => {
      console.error(`"${name}" took too long`);
      process.exit(1);
    }, DEADLINE_MS);
    try {
      await body(context);
    } finally {
      clearTimeout(watchdog);
      process.chdir(tmpdir());
      fs.rmSync(folder, { recursive: true, maxRetries: 5 });
    }
  });
}

export async function until(condition) {
  while (!(await condition())) await pause(POLL_MS);
}

export async function writtenReceipt(name) {
  await until(() => fs.existsSync(name));
  return JSON.parse(read(name));
}

export function rejection(promise) {
  return promise.then(
    () => assert.fail("it did not reject"),
    (error) => error,
  );
}

function startTime(pid) {
  try {
    const fields = read(`/proc/${pid}/stat`).split(") ").at(-1).split(" ");
    return fields[0] === "Z" ? null : fields[19];
  } catch (error) {
    if (error.code === "ENOENT" || error.code === "ESRCH") return null;
    throw error;
  }
}

/** A process that is alive now. Its pid may be reused later. */
export function living(pid) {
  const started = startTime(pid);
  assert(started, `process ${pid} is not alive`);
  return { isGone: () => startTime(pid) !== started };
}
