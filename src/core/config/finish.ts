import { join } from 'node:path';
import type { Block } from './broker-blocks.ts';
import { checkCallbacks } from './callback-checks.ts';
import { Credentials } from './credentials.ts';
import { checkRequirements, checkTemplates, readsQueue } from './cross-checks.ts';
import type { Draft } from './draft.ts';
import { Endpoints } from './endpoints.ts';
import { type FlowConfig, jobsOf, type Recipe } from './flow-config.ts';
import { naming, valuesOf } from './option-table.ts';
import { flowOptions, type Options } from './options.ts';
import { reportOutputOf } from './routing.ts';
import { senderFolders, withOwnServer, withSenderDefaults } from './remote-flows.ts';
import { urlPath } from './url-path.ts';

/** A dry run leaves nothing behind on a broker, and nobody waits for its reports. */
const DRY_RUN: Partial<Options> = { expire: 60_000, exchangeDeclare: false, report: false };

/** Applies defaults to a draft and checks it as a whole. Throws `ConfigError`. */
export function finish(draft: Draft, name: string, recipe: Recipe): FlowConfig {
  const file = 'file' in recipe ? recipe.file : undefined;
  const { findings, flow } = draft;
  const where = file ?? name;
  draft.endLines();
  const options = optionsOf(draft, draft.given);
  // A line that failed would otherwise be reported again, as missing.
  if (!findings.hasProblems) checkRequirements(draft, options, where);
  if (!findings.hasProblems) checkCallbacks(draft, options, where);
  const callbacks = draft.callbackLines.finish(options, flow.component === 'report', draft.places, findings);
  if (!flow.literal) checkTemplates(draft, options, where);
  const rules = draft.rules.map(({ rule }) => rule);
  const unmatched = draft.destination;

  const credentialsFile = join(flow.configDir, 'credentials.conf');
  const credentials = new Credentials(credentialsFile, findings);
  const endpoints = new Endpoints(draft, credentials, (given) => optionsOf(draft, given), where);
  const [input, ...moreInputs] = readsQueue(draft) ? endpoints.inputs() : [];
  const [output, ...moreOutputs] = endpoints.outputs(options);
  const jobs = jobsOf({ rules, unmatched, options });
  // An MQTT group shares its messages whatever its members are called.
  const queues = (input ? [input, ...moreInputs] : []).map(({ broker, queueTemplate }) =>
    broker.kind === 'mqtt' ? queueTemplate.replace(/\/.*/s, '') : queueTemplate,
  );
  draft.jobLines.check(findings, jobs, { ...options, queues });
  const reportOutput = findings.attempt(draft.places.get('report_broker') ?? where, () =>
    naming('report_broker', () => reportOutputOf(options, input, credentials)),
  );
  findings.throwIfAny();

  return {
    name,
    component: flow.component,
    files:
      file === undefined
        ? []
        : [...new Set([file, ...draft.files, ...draft.callbackLines.files, credentialsFile])],
    options,
    rules,
    unmatched,
    callbacks,
    literal: flow.literal,
    input,
    output,
    moreInputs,
    moreOutputs,
    reportOutput,
    recipe,
    notices: findings.notices,
    loginFor: withOwnServer(flow.component, options, (url) => credentials.loginFor(url)),
  };
}

function optionsOf(draft: Draft, given: Block['given']): Options {
  const { brokers, flow, callbackLines } = draft;
  // Between two pumps, whatever the source chose to send is passed on.
  const fromLink = readsQueue(draft) && brokers.broker?.scheme === 'pitcher';
  const toLink = brokers.post_broker?.scheme === 'pitcher' && !fromLink;
  const values = valuesOf(
    flowOptions,
    withSenderDefaults(draft, given),
    (option) =>
      (toLink ? option.toLink : undefined) ?? option.byComponent?.[flow.component] ?? option.default,
  );
  return {
    ...values,
    byteRateMax: values.byteRateMax || values.kbytes_ps * 1024,
    logLevel: values.debug ? 'debug' : values.logLevel,
    post_baseDir:
      values.post_baseDir ??
      values.post_documentRoot ??
      values.documentRoot ??
      servedFolder(values.post_baseUrl) ??
      values.baseDir,
    delete_source:
      values.delete_source ||
      (callbackLines.names.has('work.delete') && !given.has('delete_source') && !values.delete_destination),
    ...senderFolders(draft, values),
    ...(values.dry_run && DRY_RUN),
  };
}

function servedFolder(url: string | undefined): string | undefined {
  if (url === undefined || !/^(?:file|sftp):/i.test(url)) return undefined;
  return urlPath(url).replace(/^\/(?=[a-z]:)/i, '') || undefined;
}
