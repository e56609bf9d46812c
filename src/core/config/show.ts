import type { Broker, Destination, FlowConfig } from './flow-config.ts';
import { hideSecrets } from './secrets.ts';

/** A resolved config as JSON values, with no secrets. What is unset is `null`. */
export function describeConfig(config: FlowConfig): Record<string, unknown> {
  const { name, component, files, options, rules, unmatched, input, output, notices } = config;
  const description = {
    name,
    component,
    files,
    options,
    rules: rules.map((rule) =>
      rule.accept ? { accept: rule.text, ...describeDestination(rule) } : { reject: rule.text },
    ),
    unmatched: options.acceptUnmatched ? describeDestination(unmatched) : undefined,
    input: input && describeEndpoint(input),
    output: output && describeEndpoint(output),
    moreInputs: config.moreInputs.map(describeEndpoint),
    moreOutputs: config.moreOutputs.map(describeEndpoint),
    callbacks: config.callbacks,
    notices,
  };
  return JSON.parse(JSON.stringify(description, toPlain));
}

function describeDestination({ directory, strip, flatten, filename, job }: Destination): object {
  return {
    directory,
    strip: typeof strip === 'number' ? strip : strip.source,
    flatten,
    filename,
    ...(job && { job }),
  };
}

function describeEndpoint(endpoint: { readonly broker: Broker }): object {
  const { label, tls, fingerprint } = endpoint.broker;
  return { ...endpoint, broker: { url: label, tls, fingerprint } };
}

function toPlain(_key: string, value: unknown): unknown {
  if (value instanceof Set) return [...value];
  return typeof value === 'string' ? hideSecrets(value) : (value ?? null);
}
