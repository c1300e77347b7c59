// node replica.js IP PORT [h2c] answers with its IP after a few milliseconds, or for /held only once
// /release has come. On SIGTERM it finishes the requests that it has, and exits.
const [ip, port, protocol] = process.argv.slice(2);
const held = [];
let leaving = false;

const server = require(protocol === "h2c" ? "http2" : "http").createServer((request, response) => {
  const answer = () => {
    if (leaving) response.setHeader("Connection", "close");
    response.end(ip);
  };
  request.resume();
  if (request.url === "/held") {
    held.push(answer);
    console.log("holding");
    return;
  }
  if (request.url === "/release") held.splice(0).forEach((release) => release());
  setTimeout(answer, 5);
});

server.listen(Number(port), ip, () => console.log("listening"));
process.on("SIGTERM", () => {
  leaving = true;
  server.close();
  server.closeIdleConnections();
});
