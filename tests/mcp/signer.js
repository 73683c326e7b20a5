// An external signer: signs standard input with the Solana key file in its argument, and prints base58.
import { Buffer } from "node:buffer";
import { createPrivateKey, sign } from "node:crypto";
import { readFileSync } from "node:fs";
import process from "node:process";

import bs58 from "bs58";

const keyPair = Buffer.from(JSON.parse(readFileSync(process.argv[2], "utf8")));
const [d, x] = [keyPair.subarray(0, 32), keyPair.subarray(32)].map((half) => half.toString("base64url"));
const key = createPrivateKey({ format: "jwk", key: { kty: "OKP", crv: "Ed25519", d, x } });
process.stdout.write(bs58.encode(sign(null, readFileSync(0), key)));
