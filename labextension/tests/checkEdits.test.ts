import { expect, test } from 'vitest';

import type { Step } from '../src/protocol.gen';
import { argumentOf, doubtedChecks, makeCheck } from '../src/sidebar/run/checkEdits';

const [kept, changed] = [makeCheck('assert', 'len(df) == 152'), makeCheck('assert', 'n > 0')];
const saved = { code: 'df = adelie', command: null, checks: [kept, changed] } as Step;

test('an argument moves to the field of its new kind', () => {
  const check = makeCheck('file_created', argumentOf(makeCheck('output_matches', 'a.csv')));
  expect(check).toEqual({ kind: 'file_created', expr: '', pattern: '', path: 'a.csv' });
  expect(argumentOf(makeCheck('figure', 'a.csv'))).toBe('');
});

test('only the untouched checks of changed code are doubted', () => {
  const checks = [kept, makeCheck('assert', 'n > 1')];
  expect(doubtedChecks(saved, { ...saved, checks })).toEqual([]);
  expect(doubtedChecks(saved, { ...saved, checks, code: 'df = gentoo' })).toEqual([kept]);
  expect(doubtedChecks({ ...saved, code: null }, { ...saved, code: 'df = gentoo' })).toEqual([]);
});
