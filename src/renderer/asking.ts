import { useEffect, useState } from 'preact/hooks';
import { refresh } from './state.ts';

export interface Action {
  readonly busy: boolean;
  readonly fault: unknown;
  readonly run: (work: () => Promise<unknown>) => void;
}

/** Something the user asked for, which may take a while or fail. */
export function useAction(): Action {
  const [state, setState] = useState<{ busy: boolean; fault: unknown }>({ busy: false, fault: undefined });
  const run = (work: () => Promise<unknown>): void => {
    setState({ busy: true, fault: undefined });
    work()
      .then(refresh)
      .then(
        () => setState({ busy: false, fault: undefined }),
        (fault: unknown) => setState({ busy: false, fault }),
      );
  };
  return { ...state, run };
}

/** The latest answer to a question that is asked whenever `inputs` change, and then `everyMs`. */
export function useAnswer<Value>(
  ask: () => Promise<Value>,
  inputs: readonly unknown[],
  { afterMs = 0, everyMs }: { afterMs?: number; everyMs?: number } = {},
): { value?: Value; fault?: unknown } {
  const [answer, setAnswer] = useState<{ value?: Value; fault?: unknown }>({});
  useEffect(() => {
    let isWanted = true;
    const askNow = async (): Promise<void> => {
      const latest = await ask().then(
        (value) => ({ value }),
        (fault: unknown) => ({ fault }),
      );
      if (!isWanted) return;
      setAnswer(latest);
      if (everyMs) timer = setTimeout(() => requestAnimationFrame(() => isWanted && void askNow()), everyMs);
    };
    let timer = setTimeout(() => void askNow(), afterMs);
    return () => {
      isWanted = false;
      clearTimeout(timer);
    };
  }, inputs);
  return answer;
}
