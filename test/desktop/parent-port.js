// Gives a forked Node process the `process.parentPort` of Electron's utility process.
process.parentPort = {
  on: (_, listener) => process.on('message', (data) => listener({ data })),
  postMessage: (message) => process.send(message),
};
