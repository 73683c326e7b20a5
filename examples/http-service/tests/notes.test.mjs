import assert from "node:assert/strict";
import { env } from "node:process";
import test from "node:test";

async function send(method, name, body) {
  const response = await globalThis.fetch(`${env.SUBMISSION_URL}/notes/${name}`, { method, body });
  return [response.status, await response.text()];
}

test("stores and replaces a note", async () => {
  assert.deepEqual(await send("PUT", "shopping", "tea"), [201, ""]);
  assert.deepEqual(await send("PUT", "shopping", "jam"), [204, ""]);
  assert.deepEqual(await send("GET", "shopping"), [200, "jam"]);
});

test("forgets a deleted note", async () => {
  await send("PUT", "secret", "1234");
  assert.deepEqual(await send("DELETE", "secret"), [204, ""]);
  assert.deepEqual(await send("GET", "secret"), [404, ""]);
  assert.deepEqual(await send("DELETE", "secret"), [404, ""]);
});
