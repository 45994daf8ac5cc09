// Prints, as one line of JSON, what amfjs reads in each file: reference.js VERSION FILE...
const amfjs = require("amfjs");
const fs = require("node:fs");
const { Readable } = require("node:stream");

const [version, ...files] = process.argv.slice(2);
for (const file of files) {
  const stream = new Readable({ read() {} });
  stream.push(fs.readFileSync(file));
  const value = new amfjs.AMFDecoder(stream).decode(version === "3" ? amfjs.AMF3 : amfjs.AMF0);
  console.log(JSON.stringify(value, (key, v) => (key.startsWith("__") ? undefined : v)));
}
