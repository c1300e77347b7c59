// node client.js URL http1|http2 reads requests as JSON, makes them all at once, and prints what
// became of each.
'use strict';
const {once} = require('events');
const fs = require('fs');
const http2 = require('http2');
const {buffer} = require('stream/consumers');
const {setTimeout: sleep} = require('timers/promises');

const [url, version] = process.argv.slice(2);
const noise = fs.readFileSync('noise');
const options = {rejectUnauthorized: false};
const {protocol, hostname, port} = new URL(url);
const http1 = require(protocol.replace(':', ''));
const agent = new http1.Agent({...options, keepAlive: true, maxSockets: 3});
const session = version === 'http2' ? http2.connect(url, options) : null;

function open({method, target, fields, body, chunked}) {
  const {host, ...headers} = Object.fromEntries(fields);
  const length = body.reduce((sum, size) => sum + size, 0);
  if (body.length > 0 && !chunked) {
    headers['content-length'] = length;
  }
  if (session) {
    const control = {':method': method, ':path': target, ':authority': host};
    return session.request({...control, ...headers}, {endStream: body.length === 0});
  }
  if (body.length > 0 && chunked) {
    headers['transfer-encoding'] = 'chunked';
  }
  // Given a URL as well, Debian 12's Node ignores `path` over TLS.
  return http1.request({agent, hostname, port, method, path: target, headers: {host, ...headers}});
}

async function send(stream, {body, gap}) {
  for (const size of body) {
    stream.write(noise.subarray(0, size));
    await sleep(gap * 1000);
  }
  stream.end();
}

async function ask(request) {
  const stream = open(request).on('error', () => {});
  const [[response]] = await Promise.all([once(stream, 'response'), send(stream, request)]);
  const body = await buffer(session ? stream : response);
  if (stream.rstCode) {
    throw new Error('reset');
  }
  const {':status': status = response.statusCode, ...fields} = response.headers ?? response;
  return [status, Object.entries(fields).map(([name, value]) => [name, String(value)]),
          body.toString('base64')];
}

const requests = JSON.parse(fs.readFileSync(0));
Promise.all(requests.map((request) => ask(request).catch(() => null))).then((results) => {
  process.stdout.write(JSON.stringify(results), () => process.exit());
});
