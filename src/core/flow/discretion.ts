import type { FlowConfig } from '../config/flow-config.ts';
import { refusal } from '../errors.ts';
import { scopeOf } from '../message/scope.ts';
import type { Reporter } from '../tracking/report.ts';
import type { Stages } from './pipeline.ts';

/** Refuses private files in a flow that would announce or serve them where no pump keeps them private. */
export function discreetly({ input, output, options }: FlowConfig, place: Stages['place']): Stages['place'] {
  const uploads = output?.broker.kind === 'link' && options.post_baseUrl === undefined;
  if (input?.broker.kind !== 'link' || !output || uploads) return place;
  return (message, exchange) => {
    const placement = place(message, exchange);
    if (placement && scopeOf(message)?.readers.length)
      throw refusal('it is private, and this flow would pass it on openly');
    return placement;
  };
}

/** For reports on a plain broker, which would show a private file's name to others. */
export function exceptPrivate({ input }: FlowConfig, reporter: Reporter): Reporter {
  if (input?.broker.kind !== 'link') return reporter;
  return {
    report: (message, ...outcome) => {
      if (!scopeOf(message)?.readers.length) reporter.report(message, ...outcome);
    },
  };
}
