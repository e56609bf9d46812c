import { Backlog, type Duty } from '../../src/core/flow/backlog.ts';
import type { FlowContext } from '../../src/core/flow/context.ts';
import { Hold } from '../../src/core/flow/hold.ts';
import type { Pipeline } from '../../src/core/flow/pipeline.ts';
import type { Reporter } from '../../src/core/tracking/report.ts';

/** The files that the pump has promised to pull. Each source has its own line, so none waits for another. */
export class PullQueues {
  readonly #context: FlowContext;
  readonly #pipeline: Pipeline;
  readonly #reporter: Reporter;
  readonly #backlogs = new Map<string, Backlog>();

  constructor(context: FlowContext, pipeline: Pipeline, reporter: Reporter) {
    this.#context = context;
    this.#pipeline = pipeline;
    this.#reporter = reporter;
    const sql = "SELECT DISTINCT exchange FROM duties WHERE flow = ? AND stage GLOB 'pull *'";
    for (const { exchange } of context.ledger.all<{ exchange: string }>(sql, context.id)) this.#of(exchange);
  }

  /** Resolves once the duty is durable. */
  add(duty: Duty): Promise<void> {
    return this.#of(duty.exchange).add(duty);
  }

  #of(exchange: string): Backlog {
    let backlog = this.#backlogs.get(exchange);
    if (backlog) return backlog;
    const hold = new Hold(this.#context, `pulling for ${exchange}`);
    backlog = new Backlog(this.#context, `pull ${exchange}`, {
      run: (duty) => hold.around(() => this.#pipeline.attempt(duty)),
      ended: (...outcome) => this.#reporter.report(...outcome),
    });
    this.#backlogs.set(exchange, backlog);
    return backlog;
  }
}
