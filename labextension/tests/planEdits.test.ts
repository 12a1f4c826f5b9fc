import { expect, test } from 'vitest';

import type { PlanView, Step } from '../src/protocol.gen';
import { withoutStep, withStep, withStepMoved } from '../src/sidebar/run/planEdits';

const [a, b, c] = ['a', 'b', 'c'].map(id => ({ id, code: id }) as Step);
const view = {
  version: 4,
  plan: { goal: 'Goal', steps: Object.freeze([a, b, c]) }
} as unknown as PlanView;
const edited = { ...b, code: 'new' };

test.each([
  ['replacing', () => withStep(view, edited), [a, edited, c]],
  ['removing', () => withoutStep(view, 'b'), [a, c]],
  ['moving up', () => withStepMoved(view, 'b', -1), [b, a, c]],
  ['moving down', () => withStepMoved(view, 'b', 1), [a, c, b]]
])('%s a step gives a command for the version that is shown', (_, edit, steps) => {
  expect(edit()).toEqual({ action: 'edit', plan_version: 4, plan: { goal: 'Goal', steps } });
});
