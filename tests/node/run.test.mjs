import assert from "node:assert/strict";
import { getEventListeners, once } from "node:events";
import * as fs from "node:fs";
import { text } from "node:stream/consumers";

import * as custody from "../../bridge/node/src/index.js";
import { BROKEN, SILENT_HELPER, living, read, rejection, sh, test, until } from "./support.mjs";

test("a helper is held, and all that it left is removed", async () => {
  const helper = await custody.helper(["box-helper"], { require: "daemon" });
  const processes = [helper.pid, helper.handshake.daemon].map(living);
  assert.equal(helper.handshake.token, "hunter2-hunter2");
  assert.equal(helper.receipt, null);
  await until(async () => (await helper.tail()) === "the token is [redacted]\n");
  await helper[Symbol.asyncDispose]();
  assert(processes.every((each) => each.isGone()));
  assert.equal(helper.receipt.run, helper.id);
  assert.equal(await helper.tail(), "the token is [redacted]\n");
  assert.equal(await helper.release(), helper.receipt);
});

test("a stack is held, with a handshake for each service", async () => {
  const services = { a: { command: ["box-helper"] }, b: { command: ["box-helper"], after: "a" } };
  fs.writeFileSync("stack.json", JSON.stringify({ services }));
  const stack = await custody.stack("stack.json");
  const daemons = [stack.handshake.a.daemon, stack.handshake.b.daemon].map(living);
  assert((await stack.release()).release.verified);
  assert(daemons.every((each) => each.isGone()));
});

test("a server is held, and its death is told", async () => {
  const options = { freePort: "PORT", ready: ["log=^on"], log: "log" };
  const server = await custody.helper(sh("echo on $PORT; exec sleep 600"), options);
  const line = `on ${server.handshake.port}\n`;
  assert.deepEqual([server.running, server.message, await server.tail()], [true, null, line]);
  server.signal("SIGKILL");
  await server.wait();
  assert.deepEqual([server.running, server.status, read("log")], [false, 1, line]);
  assert.match(server.message, /KILL/);
});

test("a command's failure is a status and no error", async () => {
  const run = await custody.run(sh("exit 3"));
  assert.deepEqual([(await run.wait()).exit_code, run.status, run.handshake], [3, 3, {}]);
});

test("options are the command line's, in camelCase", async () => {
  process.env.PASSED = "on";
  const env = { SET: 1, PASSED: null, HOME: undefined };
  const options = { env, clearEnv: true, grace: 0.5, tmpdir: false, user: undefined };
  await (await custody.run(sh('echo "$SET $PASSED $HOME" > seen'), options)).wait();
  assert.equal(read("seen"), "1 on \n");
  await assert.rejects(custody.run(["true"], { noSuch: 1 }), /no-such/);
  await assert.rejects(custody.run(["true"], { timeout: NaN }), { code: "refused" });
  await assert.rejects(custody.run(["true", "x".repeat(5 << 20)]), { code: "malformed" });
  await assert.rejects(custody.run("sleep 1"), TypeError);
  await assert.rejects(custody.run(["true"], { stdout: "file" }), TypeError);
  await assert.rejects(custody.agentenv("absent-bundle", { task: "t" }), /absent-bundle|agentenv/);
});

test("secrets are masked", async () => {
  fs.writeFileSync("key", "open-sesame-42\n");
  const run = await custody.run(sh("cat key >&2"), { secrets: "open-sesame-42" });
  assert.equal((await run.wait()).stderr.tail, "[redacted]\n");
});

test("recognised secrets are masked in a stream, unless exempt", async () => {
  const env = { A_TOKEN: "q7Zk2mXv9Lp4Rt8w", B_TOKEN: "Hn3Bc6Yd1Fs5Gj0e" };
  const options = { env, redactAuto: true, noRedact: ["B_TOKEN"], stdout: "pipe" };
  const run = await custody.run(sh("echo $A_TOKEN $B_TOKEN"), options);
  await run.wait();
  assert.equal(await text(run.stdout), "[redacted] Hn3Bc6Yd1Fs5Gj0e\n");
});

test("streams can be taken, and read after the server has gone", async () => {
  const pipes = { stdin: "pipe", stdout: "pipe", stderr: "pipe" };
  const run = await custody.run(sh("cat; echo done >&2"), pipes);
  run.stdin.end("hello\n");
  await run.wait();
  await until(() => read(`/proc/self/task/${process.pid}/children`) === "");
  assert.deepEqual([await text(run.stdout), await text(run.stderr)], ["hello\n", "done\n"]);
});

test("streams can be given, beside a kept descriptor", async () => {
  fs.writeFileSync("in", "hello\n");
  const stdin = await fs.promises.open("in");
  const [stdout, keepFd] = ["out", "kept"].map((name) => fs.openSync(name, "w"));
  const argv = ["bash", "-c", `cat; echo hi >&${keepFd}`];
  await (await custody.run(argv, { stdin, stdout, keepFd })).wait();
  await stdin.close();
  assert.deepEqual([read("out"), read("kept")], ["hello\n", "hi\n"]);
});

test("output that nobody reads does not hold the release up", async () => {
  const run = await custody.run(["yes"], { stdout: "pipe", secrets: "masked" });
  await run.use(() => once(run.stdout, "readable"));
  assert(run.receipt.release.verified);
});

test("a signal starts no release, and a second cancel cuts the grace short", async () => {
  const run = await custody.run(["fake-helper", "--until", "never"], { grace: "1h" });
  await until(() => fs.existsSync("events"));
  assert.throws(() => run.signal("SIGNOPE"), RangeError);
  run.signal("SIGUSR1");
  await until(() => read("events").includes("USR1"));
  assert(!read("events").includes("TERM"));
  run.cancel();
  await until(() => read("events").includes("TERM"));
  run.cancel();
  assert.equal((await run.wait()).signal, 9);
});

test("a start that fails says why", async () => {
  const error = await rejection(custody.helper(sh(`echo trying >&2; echo '{"error": "no room"}'`)));
  assert(error instanceof custody.StartError);
  assert.match(error.message, /no room/);
  assert.deepEqual([error.status, error.tail], [122, "trying\n"]);
  assert.equal(error.receipt.handshake.status, "error");
  await assert.rejects(custody.run(["./absent"], { stdout: "pipe" }), { status: 127 });
});

test("an abort during the start rejects after the release", async () => {
  const stop = new AbortController();
  const starting = custody.helper(SILENT_HELPER, { signal: stop.signal });
  await until(() => fs.existsSync("events"));
  stop.abort("enough");
  const error = await rejection(starting);
  assert.deepEqual([error.name, error.cause], ["AbortError", "enough"]);
  assert(error.receipt.release.verified);
  assert.equal(read("events"), "TERM\n");
  await assert.rejects(custody.run(["true"], { signal: stop.signal }), { name: "AbortError" });
});

test("an abort releases a run that is up, and no listener stays", async () => {
  const stop = new AbortController();
  const helper = await custody.helper(["box-helper"], { signal: stop.signal });
  const daemon = living(helper.handshake.daemon);
  stop.abort();
  assert.equal((await helper.wait()).ended_by, "stop");
  assert(daemon.isGone());
  assert.deepEqual(getEventListeners(stop.signal, "abort"), []);
});

test("an unverified release rejects once, and can be retried", async () => {
  const run = await custody.run(["true"], BROKEN);
  const error = await rejection(run.use(() => {}));
  assert(error instanceof custody.UnverifiedError);
  assert.equal(error.receipt, run.receipt);
  await run[Symbol.asyncDispose]();
  await assert.rejects(run.retry(), custody.UnverifiedError);
  fs.writeFileSync("mended", "");
  assert((await run.retry()).release.verified);
  assert.equal(await run.retry(), run.receipt);
  await assert.rejects(custody.retry(run.id), { code: "gone" });
});

test("an unverified release hides no error in flight", async () => {
  const run = await custody.run(["true"], BROKEN);
  const warned = once(process, "warning");
  await assert.rejects(
    run.use(() => JSON.parse("{")),
    SyntaxError,
  );
  assert.equal((await warned)[0].receipt, run.receipt);
});

test("output to a full disk is no success", async () => {
  const stdout = fs.openSync("/dev/full", "w");
  const run = await custody.run(["echo", "hi"], { stdout, secrets: "hunter2" });
  fs.closeSync(stdout);
  await run.wait();
  assert.equal(run.status, 141);
});

test("a run is stopped with the signal that it asks for", async () => {
  const run = await custody.run(sh("trap 'exit 7' USR2; touch up; while :; do sleep 0.05; done"), {
    stopSignal: "SIGUSR2",
    passSignal: ["HUP", 10],
    linger: 0,
    keepProcess: "no-such-daemon",
  });
  await until(() => fs.existsSync("up"));
  assert.equal((await run.release()).exit_code, 7);
});
