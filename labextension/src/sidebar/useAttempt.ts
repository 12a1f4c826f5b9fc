import { useState } from 'react';

import type { Problem } from '../protocol.gen';
import { problemOf } from '../server/api';

/** Runs requests for one control, and keeps whether one is under way and why the last one failed. */
export function useAttempt() {
  const [pending, setPending] = useState(false);
  const [problem, setProblem] = useState<Problem | null>(null);

  async function run(action: () => Promise<unknown>): Promise<void> {
    setPending(true);
    setProblem(null);
    try {
      await action();
    } catch (error) {
      setProblem(problemOf(error));
    } finally {
      setPending(false);
    }
  }

  return { pending, problem, attempt: (action: () => Promise<unknown>) => void run(action) };
}
