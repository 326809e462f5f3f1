// A host that is killed, the executable that it finds, and the example.

import assert from "node:assert/strict";
import { execFileSync, spawn, spawnSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import * as fs from "node:fs";
import { createInterface } from "node:readline";
import { pathToFileURL } from "node:url";

import * as custody from "../../bridge/node/src/index.js";
import { docker, inProject, living, read, sh, test, until, writtenReceipt } from "./support.mjs";

const HOLDS_BOXES = `
import { helper } from "custody";
const argv = ["box-helper", ...process.argv.slice(2)];
const runs = await Promise.all(["0", "1"].map((receipt) =>
  helper(argv, { dockerName: "{box}", receipt })));
console.log(JSON.stringify(runs.flatMap((run) => [run.pid, run.handshake.daemon])));
`;

/** The test image, or null after skipping the test. */
function imageFor(context) {
  const made = spawnSync("test-image", { encoding: "utf8" });
  if (made.status === 0) return made.stdout.trim();
  const why = "needs a Docker engine and busybox-static";
  assert.notEqual(process.env.CI, "true", why);
  context.skip(why);
  return null;
}

function standIn(script) {
  fs.writeFileSync("stand-in", `#!/bin/sh\n${script}\n`, { mode: 0o755 });
  process.env.CUSTODY_PROGRAM = "./stand-in";
}

async function importExample() {
  fs.copyFileSync(inProject("docs/examples/computer_helper.mjs"), "example.mjs");
  return (await import(pathToFileURL("example.mjs"))).ComputerHelper;
}

test("a host whose whole group is killed leaves nothing", async (context) => {
  const image = imageFor(context);
  if (!image) return;
  const label = `custody.test=${randomUUID()}`;
  const boxes = (...flags) => docker("ps", "--quiet", "--filter", `label=${label}`, ...flags);
  fs.writeFileSync("host.mjs", HOLDS_BOXES);
  const stdio = ["ignore", "pipe", "inherit"];
  const host = spawn(process.execPath, ["host.mjs", image, label], { detached: true, stdio });
  try {
    const held = JSON.parse(await once(createInterface(host.stdout), "line")).map(living);
    assert.equal(boxes().length, 2);

    process.kill(-host.pid, "SIGKILL");
    for (const name of ["0", "1"]) assert((await writtenReceipt(name)).release.verified);
    assert.deepEqual(boxes("--all"), []);
    assert(held.every((each) => each.isGone()));
  } finally {
    host.kill("SIGKILL");
    for (const left of boxes("--all")) docker("rm", "--force", left);
  }
});

test("a killed server is an error, and its run releases itself", async () => {
  standIn('echo $$ > server; exec custody "$@"');
  const run = await custody.run(["sleep", "600"], { receipt: "receipt" });
  const command = living(run.pid);
  process.kill(Number(read("server")), "SIGKILL");
  await assert.rejects(run.wait(), { code: "lost" });
  assert((await writtenReceipt("receipt")).release.verified);
  assert(command.isGone());
});

test("a missing program is named", async () => {
  process.env.CUSTODY_PROGRAM = "/absent";
  const starting = custody.run(["true"], { stdin: "pipe", stdout: "pipe" });
  await assert.rejects(starting, { code: "program", message: /cannot execute \/absent/ });
});

test("another protocol is refused", async () => {
  for (const [script, message] of [
    [`echo '{"event":"hello","protocol":2,"version":"9"}'; cat`, /9 has protocol 2/],
    ["echo usage", /no event/],
    ["exit 125", /without a greeting/],
  ]) {
    standIn(script);
    await assert.rejects(custody.run(["true"]), { code: "protocol", message });
  }
});

test("the package has the executable's version", () => {
  const { version } = JSON.parse(read("node_modules/custody/package.json"));
  assert(execFileSync("custody", ["--version"]).includes(version));
});

test("the example holds a helper, masks its output and releases it", async (context) => {
  if (!imageFor(context)) return;
  const url = "http://127.0.0.1:1/";
  const urls = { base_url: url, mcp_url: url };
  const said = { ...urls, control_token: "t0ken-t0ken", sandbox_id: randomUUID() };
  const line = `echo t0ken-t0ken >&2; echo $$ > pid; echo '${JSON.stringify(said)}'; cat`;
  const computer = (await importExample()).spawn(sh(line));
  assert.deepEqual(await computer.handshake(), said);
  const helper = living(Number(read("pid")));
  await until(async () => (await computer.output()) === "[redacted]\n");
  assert.deepEqual(await computer.release(), { verified: true, by: "exit_code", reason: null });
  assert(helper.isGone());
});

test("the example can be released during its start", async (context) => {
  if (!imageFor(context)) return;
  const argv = ["fake-helper", "--until", "TERM", "--say-on-term", '{"error": "cancelled"}'];
  const computer = (await importExample()).spawn(argv);
  await until(() => fs.existsSync("events"));
  assert((await computer.release()).verified);
  await assert.rejects(computer.handshake(), { name: "AbortError" });
});
