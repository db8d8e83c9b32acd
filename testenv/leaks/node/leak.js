// Leaks from two functions, three to one, until it is killed. The argument is the rate in MiB a second.
const part = 37 * 8192;
const kept = [];

// A number in an array takes 8 bytes.
function cacheImage() {
  kept.push(new Array((3 * part) / 8).fill(1));
}

function keepSession() {
  kept.push(new Array(part / 8).fill(1));
}

function handleRequest() {
  cacheImage();
  keepSession();
}

setInterval(handleRequest, (1000 * 4 * part) / (Number(process.argv[2]) * 2 ** 20));
