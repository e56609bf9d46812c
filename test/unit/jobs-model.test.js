import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { registerHooks } from 'node:module';
import { test } from 'node:test';
import { playSchedule } from '../support/job-model.js';

const SCHEDULES = Number(process.env.JOB_SCHEDULES ?? 10_000);
const LOOK_UP = 'row.tries > 0 || !hold ? await scheduler.find(row.engineId) : []';

/** Each takes one safeguard out of the source text, and names the harm that the model must then find. */
const MUTANTS = {
  'the hold': {
    edits: [[/options,\s+hold,?\s+\}\)/, 'options, hold: false })']],
    hold: true,
    harm: 'ran twice',
  },
  'the look-up, with a hold': {
    edits: [[LOOK_UP, '[]']],
    hold: true,
    harm: 'submitted again what the scheduler shows',
  },
  'the look-up, with no hold': {
    edits: [[LOOK_UP, '[]']],
    hold: false,
    harm: 'in doubt about a job that the scheduler shows',
  },
  'the difference between a failed look-up and an empty one': {
    edits: [[LOOK_UP, 'await scheduler.find(row.engineId).catch(() => [])']],
    hold: true,
    harm: 'submitted again what the scheduler shows',
  },
  'the unknown state': {
    edits: [['row.tries > 0 && !hold', 'false']],
    hold: false,
    harm: 'ran twice',
  },
  'the look-up before a late release': {
    edits: [
      [
        '[submitted] : await scheduler.find(row.engineId)',
        "[submitted] : [{ id: row.jobId, state: 'held' }]",
      ],
    ],
    hold: true,
    harm: "touched another program's job",
  },
  'the second look for a job that did not show': {
    edits: [['row.error === UNSEEN', 'false']],
    hold: true,
    harm: 'lost',
  },
  'the rule that a stored job ID stays': {
    edits: [[`"state IN ('pending', 'unknown')", jobId`, "'true', jobId"]],
    hold: true,
    harm: 'ran twice',
  },
};

let applied = 0;
registerHooks({
  load(url, context, next) {
    const loaded = next(url, context);
    const mutant = MUTANTS[URL.parse(url)?.searchParams.get('without')];
    if (!mutant) return loaded;
    const source = readFileSync(new URL(url), 'utf8');
    const mutated = mutant.edits.reduce((text, [from, to]) => text.replace(from, to), source);
    if (mutated !== source) applied++;
    return { ...loaded, source: mutated };
  },
});

async function load(without) {
  const query = without ? `?${new URLSearchParams({ without })}` : '';
  return {
    ...(await import(`../../src/core/jobs/submitter.ts${query}`)),
    ...(await import(`../../src/core/ledger/jobs.ts${query}`)),
  };
}

test(`in ${SCHEDULES} schedules no job runs twice, and with a hold none is lost`, async () => {
  const code = await load();
  const seen = new Set();
  for (let seed = 1; seed <= SCHEDULES; seed++) {
    const { problems, history } = await playSchedule(seed, code, seen);
    if (problems.length > 0) assert.fail(`seed ${seed}: ${problems.join('; ')}\n${history.join('\n')}`);
  }
  const crashPoints = [
    'commit',
    'file check',
    ...['INSERT', 'tries +', 'job_id =', "'released', error"].map((write) => `answer to ${write}`),
    ...['find', 'submit', 'release', 'cancel', 'list'].flatMap((call) => [
      `${call} leaving`,
      `${call} arriving`,
      `answer to ${call}`,
    ]),
  ];
  const wanted = [
    ...crashPoints.map((point) => `crash before ${point}`),
    'submit lands after its time-out',
    'submit outlives its process',
    'submit unanswered',
    'submit turned away',
    'find lost',
    'release unanswered',
    'twin cancelled',
    'finished job forgotten while down',
    'ends released',
    'ends unknown',
  ];
  assert.deepEqual(
    wanted.filter((event) => !seen.has(event)),
    [],
    'the schedules never had these',
  );
});

test('a seed gives the same schedule every time', async () => {
  const code = await load();
  assert.deepEqual(await playSchedule(7, code), await playSchedule(7, code));
});

for (const [safeguard, { hold, harm }] of Object.entries(MUTANTS)) {
  test(`without ${safeguard}, the model finds: ${harm}`, async (t) => {
    const before = applied;
    const code = await load(safeguard);
    assert.equal(applied, before + 1, 'the edit no longer fits the source');
    for (let seed = 1; seed <= SCHEDULES; seed++) {
      const result = await playSchedule(seed, code);
      if (result.hold === hold && result.problems.includes(harm)) return t.diagnostic(`at seed ${seed}`);
    }
    assert.fail('the model noticed nothing');
  });
}
