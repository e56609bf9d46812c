/** Aborts at the first SIGINT or SIGTERM. A second one ends the process at once. */
export function stopSignal(): AbortSignal {
  const stop = new AbortController();
  let firstAt = 0;
  for (const name of ['SIGINT', 'SIGTERM'] as const) {
    process.on(name, () => {
      // npm passes on a Ctrl-C that the terminal has sent us too.
      if (stop.signal.aborted && performance.now() - firstAt > 1000) process.exit(1);
      firstAt ||= performance.now();
      stop.abort(new Error(`stopped by ${name}`));
    });
  }
  return stop.signal;
}
