import assert from "node:assert/strict";
import { once } from "node:events";
import * as fs from "node:fs";
import { connect, createServer } from "node:net";
import { resolve } from "node:path";
import { text } from "node:stream/consumers";

import * as custody from "../../bridge/node/src/index.js";
import { living, read, sh, test, until } from "./support.mjs";

const EVERY_BYTE = Buffer.from(Array.from({ length: 1 << 20 }, (_, index) => index));

const withSandbox = (name, body) =>
  test(name, async () => (await custody.sandbox("local", null, { secrets: "hunter22" })).use(body));

test("a held sandbox runs commands, and takes what they left", async () => {
  const box = await custody.sandbox("local", null, { env: { WORD: "word" } });
  const daemon = await box.use(async () => {
    const line = "sleep 300 >/dev/null 2>&1 & echo $! $WORD";
    const command = await custody.exec(box.id, sh(line), { stdout: "pipe" });
    const [pid, word] = (await text(command.stdout)).split(" ");
    await command.wait();
    assert.deepEqual([word, command.status], ["word\n", 0]);
    return living(Number(pid));
  });
  assert(daemon.isGone() && box.receipt.release.verified);
});

test("one command in a sandbox gives its status", async () => {
  const run = await custody.sandbox("local", sh("exit 3"));
  assert.equal((await run.wait()).exit_code, 3);
});

withSandbox("exec gives exact output, within its limit", async (box) => {
  let done = await box.exec(sh("cat; printf oops >&2; exit 3"), { input: EVERY_BYTE, user: null });
  assert(done.stdout.equals(EVERY_BYTE));
  assert.deepEqual(
    [done.status, `${done.stderr}`, done.timedOut, done.truncated],
    [3, "oops", false, false],
  );
  assert.equal((await box.exec(["true"], { input: EVERY_BYTE })).status, 0);
  done = await box.exec(sh("cat; exit 4"), { input: EVERY_BYTE, maxOutput: 3 });
  assert.deepEqual([done.status, [...done.stdout], done.truncated], [4, [0, 1, 2], true]);
  assert(!(await box.exec(["printf", "abc"], { maxOutput: 3 })).truncated);

  await box.exec("cd /; KEPT=1; export KEPT");
  done = await box.exec('echo "$PWD $KEPT $WORD"', { env: { WORD: "hunter22" } });
  assert.equal(`${done.stdout}`, "/ 1 [redacted]\n");
  assert((await box.exec(["sleep", "300"], { timeout: 0.05 })).timedOut);
  living(Number(`${(await box.exec(sh("sleep 300 & echo $!"))).stdout}`));
  const noFolder = { name: "StartError", message: /\/absent/ };
  await assert.rejects(box.exec(["true"], { cwd: "/absent" }), noFolder);
});

withSandbox("files go both ways unmasked, and fail as files do", async (box) => {
  const inside = resolve("inside");
  fs.mkdirSync("a:tree");
  fs.symlinkSync("file", "a:tree/link");
  await box.upload("a:tree", inside);
  await box.write(`${inside}/file`, EVERY_BYTE);
  await box.write(`${inside}/new/word`, "hunter22");
  assert((await box.read(`${inside}/link`)).equals(EVERY_BYTE));
  assert.equal(`${await box.read(`${inside}/new/word`)}`, "hunter22");
  await box.download(inside, "-");
  assert.equal(fs.readlinkSync("-/link"), "file");

  await assert.rejects(box.read(`${inside}/absent`), { code: "ENOENT" });
  await assert.rejects(box.upload("absent", inside), { code: "ENOENT" });
  await assert.rejects(box.read(inside), { code: "EISDIR" });
  await assert.rejects(box.read(`${inside}/file`, { maxSize: 10 }), { code: "EFBIG" });
});

withSandbox("a port is forwarded", async (box) => {
  const server = createServer((client) => client.end("hello")).listen(0, "127.0.0.1");
  await once(server.unref(), "listening");
  assert.equal(await text(connect(await box.forward(server.address().port), "127.0.0.1")), "hello");
});

withSandbox("an abort ends the command, and the end of the hold is no failure of it", async (box) => {
  async function begin(name, options) {
    const outcome = box.exec(sh(`echo $$ >${name}; exec sleep 300`), options).catch((e) => e);
    await until(() => fs.existsSync(name) && read(name));
    return { outcome, command: living(Number(read(name))) };
  }
  const controller = new AbortController();
  const aborted = await begin("aborted", { signal: controller.signal });
  controller.abort();
  assert.equal((await aborted.outcome).name, "AbortError");
  assert(aborted.command.isGone());

  const abandoned = await begin("abandoned");
  await box.release();
  assert((await abandoned.outcome) instanceof custody.SandboxLostError);
  await assert.rejects(box.read("aborted"), custody.SandboxLostError);
});
