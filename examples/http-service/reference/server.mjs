import { createServer } from "node:http";
import { env } from "node:process";
import { buffer } from "node:stream/consumers";

const notes = new Map();

createServer(async (request, response) => {
  const { method, url } = request;
  const known = notes.has(url);
  if (method === "PUT") {
    notes.set(url, await buffer(request));
    response.writeHead(known ? 204 : 201).end();
  } else if (method === "DELETE") {
    response.writeHead(notes.delete(url) ? 204 : 404).end();
  } else {
    response.writeHead(known ? 200 : 404).end(notes.get(url));
  }
}).listen(env.PORT);
