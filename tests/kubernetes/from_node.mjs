// Commands, files and a port of a held pod, from Node.
import assert from "node:assert/strict";

import * as custody from "../../bridge/node/src/index.js";

const box = await custody.sandbox("kubernetes", null, { image: process.env.IMAGE });
await box.use(async () => {
  await box.write("/tmp/site/index.html", "hello");
  await box.exec("cd /tmp/site; httpd -p 127.0.0.1:8000");
  const done = await box.exec("cat index.html; exit 7");
  assert.deepEqual([done.status, done.stdout.toString()], [7, "hello"]);
  await assert.rejects(box.read("/missing"), { code: "ENOENT" });

  const page = await fetch(`http://127.0.0.1:${await box.forward(8000)}/`);
  assert.equal(await page.text(), "hello");
});
assert(box.receipt.release.verified);
