import { type Block, levelsIn } from './broker-blocks.ts';
import { parseBrokerAddress } from './broker-url.ts';
import { BadValue } from './config-error.ts';
import type { Credentials } from './credentials.ts';
import { readsQueue } from './cross-checks.ts';
import type { Draft } from './draft.ts';
import type { Broker, Output, QueueInput } from './flow-config.ts';
import { naming } from './option-table.ts';
import type { Options } from './options.ts';
import { bindingOf, fitting, levelsFor } from './topics.ts';
import { rejectUnexpanded } from './variables.ts';

const EXCHANGE_SPLIT_MAX = 1000;

const suffixed = (name: string, suffix: string | undefined): string => (suffix ? `${name}_${suffix}` : name);

function split(
  exchange: string,
  options: Options,
  option: 'post_exchangeSplit' | 'report_exchangeSplit',
): string[] {
  const length = options[option];
  if (length > EXCHANGE_SPLIT_MAX) throw new BadValue(`${option} is over ${EXCHANGE_SPLIT_MAX}`);
  return length > 1
    ? Array.from({ length }, (_, index) => exchange + String(index).padStart(2, '0'))
    : [exchange];
}

/** The queue and bindings that a flow reads from. */
export function inputOf(draft: Draft, options: Options, broker: Broker, block: Block): QueueInput {
  if (broker.kind === 'amq1' && options.dry_run)
    throw new BadValue(
      'dry_run cannot read an AMQP 1.0 broker: it would take the messages from the real queue',
    );
  const isPublic = broker.kind === 'link' || broker.user === 'anonymous';
  const usual = suffixed(isPublic ? 'xpublic' : `xs_${broker.user}`, options.exchangeSuffix);
  const [exchange, topicPrefix] = ['exchange', 'topicPrefix'].map((name) => levelsIn(block.given, name));
  const everything = { pattern: '#', whole: false, exchange, topicPrefix };
  const subtopics = block.subtopics.length > 0 ? block.subtopics : [everything];
  const bindings = subtopics.map((subtopic) => bindingOf(broker, subtopic, usual));

  for (const [name, byDefault] of [
    ['exchange', usual],
    ['topicPrefix', 'v03'],
  ] as const) {
    const where = draft.places.get(name);
    if (where !== undefined && (subtopics.at(-1)?.[name] ?? byDefault) !== (everything[name] ?? byDefault)) {
      draft.findings.notice(where, `${name} binds nothing here: it applies to the subtopic lines after it`);
    }
  }
  return { broker, bindings, queueTemplate: queueTemplate(draft, options, broker) };
}

function queueTemplate(draft: Draft, options: Options, broker: Broker): string {
  const { component, folder = component, configName } = draft.flow;
  // These may be set in default.conf, before the broker whose user they name.
  const expand = (name: 'queueName' | 'queueShare'): string => {
    const text = draft.variables.expand(
      (options[name] ?? '').replaceAll('${BROKER_USER}', () => broker.user),
      true,
    );
    const check = (): string => rejectUnexpanded(text.replace(/\$\{(?:RAND8|RANDID)\}/g, ''));
    draft.findings.attempt(draft.places.get(name) ?? configName, () => naming(name, check));
    return text;
  };
  const name = expand('queueName') || `q_${broker.user}.${folder}.${configName}.${expand('queueShare')}`;
  if (broker.kind === 'mqtt' && /^[^/]*[#+].*\//.test(name))
    throw new BadValue(`the queue name ${name} has + or # before its /, which MQTT forbids`);
  // On MQTT, a dry run that kept the group would take a share of its messages.
  return fitting('queue name', options.dry_run ? `${name.replaceAll('/', '.')}.dry-run` : name);
}

/** The exchanges, format and topic that a flow announces with. */
export function outputOf(draft: Draft, options: Options, broker: Broker, { given }: Block): Output {
  const own = `xs_${broker.user}`;
  if (broker.kind === 'link') {
    for (const name of [
      'post_exchange',
      'post_exchangeSuffix',
      'post_exchangeSplit',
      'post_format',
      'post_topicPrefix',
      'post_topic',
    ] as const) {
      const where = draft.places.get(name);
      if (where !== undefined && options[name] !== own && options[name] !== 'v03') {
        draft.findings.notice(where, `${name} has no effect: a pump takes v03 announcements on ${own}`);
      }
    }
    return { broker, exchanges: [own], format: 'v03', topicPrefix: 'v03' };
  }

  const hasNone = broker.kind === 'mqtt' && levelsIn(given, 'post_exchange') === '';
  const named = options.post_exchange ?? (hasNone ? '' : own);
  const isAddressed = broker.kind === 'amq1';
  const exchange = isAddressed
    ? options.post_topic
    : fitting('exchange', suffixed(named, options.post_exchangeSuffix));
  if (exchange === undefined)
    throw new BadValue('an AMQP 1.0 broker needs the address to send to: add "post_topic ADDRESS"');
  const exchanges = split(exchange, options, 'post_exchangeSplit');
  const format = options.post_format;
  const prefix = levelsIn(given, 'post_topicPrefix') ?? levelsIn(given, 'topicPrefix') ?? 'v03';
  const topicPrefix = levelsFor(broker, format === 'v02' ? 'v02.post' : prefix);
  const prefixWhere = draft.places.get('post_topicPrefix');
  if (prefixWhere !== undefined && format === 'v03' && topicPrefix.startsWith('v02')) {
    draft.findings.notice(
      prefixWhere,
      'post_topicPrefix does not choose the format; for v02 messages add "post_format v02"',
    );
  }
  if (format === 'wis' && !readsQueue(draft) && !options.identity.method.startsWith('sha')) {
    const where = draft.places.get('identity') ?? draft.flow.configName;
    draft.findings.notice(where, 'identity has no effect: WIS2 carries only sha256 and sha512');
  }
  return {
    broker,
    exchanges,
    format,
    topicPrefix,
    topic: isAddressed ? undefined : options.post_topic && levelsFor(broker, options.post_topic),
  };
}

/** Where a flow sends reports in sr3's form, if its config asks for them. */
export function reportOutputOf(
  options: Options,
  input: QueueInput | undefined,
  credentials: Credentials,
): Output | undefined {
  const { report_broker, report_exchange, report_topic, report_topicPrefix = 'report' } = options;
  if (!input || (report_broker ?? report_exchange) === undefined) return undefined;
  const broker =
    report_broker === undefined ? input.broker : credentials.broker(parseBrokerAddress(report_broker));
  if (broker.kind === 'link')
    throw new BadValue('takes an AMQP broker; a flow that reads from a link reports to its pump unasked');
  const exchanges = split(
    fitting('exchange', report_exchange ?? `xr_${broker.user}`),
    options,
    'report_exchangeSplit',
  );
  return {
    broker,
    exchanges,
    format: 'v03',
    topicPrefix: levelsFor(broker, report_topicPrefix),
    topic: report_topic && levelsFor(broker, report_topic),
  };
}
