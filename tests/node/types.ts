// Compiles only while custody.d.ts and the source have the same exports, of the same types.

import * as declared from "../../bridge/node/custody";
import * as source from "../../bridge/node/src/index.js";
import type { Run } from "../../bridge/node/src/run.js";
import type { Sandbox } from "../../bridge/node/src/sandbox.js";

export const allIsImplemented: typeof declared = source;
export const allIsDeclared: Record<keyof typeof source, unknown> = declared;

export function allOfRunIsDeclared(run: declared.Run): Record<keyof Run<unknown>, unknown> {
  return run;
}

export function allOfSandboxIsImplemented(box: Sandbox): declared.Sandbox {
  return box;
}

export async function aHandshakeCanBeTyped(): Promise<string> {
  const server = await declared.helper<{ url: string }>(["./server"], { require: "url" });
  return server.use(({ handshake }) => handshake.url);
}
