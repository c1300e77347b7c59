// node app.js http1|h2c|tls PORT serves the application that app.py describes.
'use strict';
const crypto = require('crypto');
const fs = require('fs');
const http = require('http');
const http2 = require('http2');
const {buffer} = require('stream/consumers');
const {setTimeout: sleep} = require('timers/promises');
const zlib = require('zlib');

const noise = fs.readFileSync('noise');
const notCompared =
  /^(:|host|connection|content-length|expect|te$|transfer-encoding|via|x-forwarded-|seawall-|cdn-loop)/;

async function answer(request, response) {
  const plan = JSON.parse(Buffer.from(request.url.split('/')[1], 'base64url'));
  const digest = crypto.createHash('sha1').update(await buffer(request)).digest('hex');
  const fields = Object.entries(request.headers).filter(([name]) => !notCompared.test(name)).sort();
  const host = request.authority ?? request.headers.host;
  const seen = JSON.stringify([request.method, request.url, host, fields, digest]);
  let pieces = [Buffer.from(seen + '\n'), ...plan.pieces.map((size) => noise.subarray(0, size))];
  const head = {};
  for (const [name, value] of plan.fields) {
    (head[name] ??= []).push(value);
  }
  if (plan.gzip) {
    pieces = [zlib.gzipSync(Buffer.concat(pieces), {level: 1})];
    head['content-encoding'] = 'gzip';
  }
  if (plan.length) {
    head['content-length'] = Buffer.concat(pieces).length + plan.cut;
  }
  response.writeHead(plan.status, head);
  const bodiless = request.method === 'HEAD' || [204, 304].includes(plan.status);
  for (const piece of bodiless ? [] : pieces) {
    await new Promise((resolve) => response.write(piece, resolve));
    await sleep(plan.gap * 1000);
  }
  if (plan.cut) {
    response.destroy(new Error('as planned'));
  } else {
    response.end();
  }
}

const servers = {
  http1: () => http.createServer(),
  h2c: () => http2.createServer(),
  tls: () => http2.createSecureServer(
    {cert: fs.readFileSync('host.pem'), key: fs.readFileSync('host.key'), allowHTTP1: true}),
};
const [kind, port] = process.argv.slice(2);
if (kind === 'tls') {
  // Node pauses its HTTP/1.1 parser if a request comes before a write past this mark has drained.
  // Over TLS it then feeds the parser all the same, and drops the connection with HPE_PAUSED.
  require('stream').setDefaultHighWaterMark(false, 1 << 24);
}
servers[kind]()
  .on('request', (request, response) => answer(request, response).catch(console.error))
  .listen(Number(port), '127.0.0.1');
