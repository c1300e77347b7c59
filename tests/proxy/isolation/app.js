// node app.js PORT SIZE serves the application that app.py describes. In place of workers, its
// handlers share a pool of that size, as they would share connections to a database.
'use strict';
const http = require('http');
const {setTimeout: sleep} = require('timers/promises');

let [port, free] = process.argv.slice(2).map(Number);
const waiting = [];

const acquire = () => (free-- > 0 ? null : new Promise((resolve) => waiting.push(resolve)));
const release = () => (free++ < 0 ? waiting.shift()() : null);

http.createServer(async (request, response) => {
  await acquire();
  await sleep(request.headers['x-work'] * 1000);
  release();
  response.statusCode = Number(request.headers['x-status']);
  response.end();
}).listen(port, '127.0.0.1');
