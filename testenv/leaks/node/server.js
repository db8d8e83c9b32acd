// Leaks an array for each request until it is killed. The argument is the rate in MiB a second.
const bytes = 37 * 8192;
const sessions = [];

function checkToken(token) {
  return token.split('.').length === 3;
}

function rememberSession() {
  sessions.push(new Array(bytes / 8).fill(1));
}

function handleRequest() {
  if (checkToken(`a.b.${sessions.length}`)) rememberSession();
}

setInterval(handleRequest, (1000 * bytes) / (Number(process.argv[2]) * 2 ** 20));
