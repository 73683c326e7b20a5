import { createServer } from "node:http";
import { env } from "node:process";

createServer((request, response) => response.writeHead(501).end()).listen(env.PORT);
