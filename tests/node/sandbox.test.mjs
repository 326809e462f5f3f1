import assert from "node:assert/strict";
import { text } from "node:stream/consumers";

import * as custody from "../../bridge/node/src/index.js";
import { living, sh, test } from "./support.mjs";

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
