import { expect, test } from 'vitest';

import { showOutputs, textOnly } from '../src/notebook/outputs';
import { codeCell, displayed, notebook, printed } from './notebook';

const plot = displayed({ 'image/png': 'AAAA' });

test.each([
  ['more text', [printed('a\n')], [printed('a\nb\n')]],
  ['a progress bar', [printed('start\n 10%')], [printed('start\n100%')]],
  ['a shorter last line', [printed('start\nworking')], [printed('start\nok')]],
  ['another stream', [printed('a\n')], [printed('a\n'), printed('b\n', 'stderr')]],
  ['an updated display', [displayed({ 'text/plain': '1' })], [displayed({ 'text/plain': '2' })]]
])('%s leaves the plot above it in place', (_, before, after) => {
  const cell = codeCell(notebook('a'), 0);
  showOutputs(cell, [plot, ...before], true);
  const shown = cell.outputs.get(0);
  showOutputs(cell, [plot, ...after], false);
  expect(cell.outputs.toJSON()).toEqual([plot, ...after]);
  expect(cell.outputs.get(0)).toBe(shown);
});

test.each([
  ['fewer outputs', [plot, printed('a\n')], [plot]],
  ['a changed earlier line', [printed('a\nb\n')], [printed('x\nb\n')]],
  ['text that grew above a plot', [printed('a\n'), plot], [printed('a\nb\n'), plot]],
  ['text in place of a plot', [plot], [printed('a\n')]]
])('%s replaces what was shown', (_, before, after) => {
  const cell = codeCell(notebook('a'), 0);
  showOutputs(cell, before, true);
  showOutputs(cell, after, true);
  expect(cell.outputs.toJSON()).toEqual(after);
});

test('outputs that the user cleared meanwhile come back whole', () => {
  const cell = codeCell(notebook('a'), 0);
  showOutputs(cell, [printed('a\n')], true);
  cell.outputs.clear();
  showOutputs(cell, [printed('a\nb\n')], false);
  expect(cell.outputs.toJSON()).toEqual([printed('a\nb\n')]);
});

test('a long text keeps both ends, and no character is cut in half', () => {
  const text = textOnly(printed(`<${'😀'.repeat(30_000)}>`)).text as string;
  expect(text).toMatch(/^<(😀)+\n…\n(😀)+>$/u);
  expect(text.length).toBeLessThan(20_010);
});

test('an error keeps its name and its traceback', () => {
  const error = { output_type: 'error', ename: 'KeyError', evalue: 'a', traceback: ['one', 'two'] };
  expect(textOnly(error)).toEqual(error);
});
