import { expect, test } from 'vitest';

import { isPrompt, promptsToMarkdown } from '../src/notebook/prompts';
import { Api } from '../src/server/api';
import { notebook, sourcesOf } from './notebook';
import { fakeServer } from './server';

test.each([
  ['%agent plot it', true],
  ['%%agent\nplot it', true],
  ['x = 1\n  %agent', true],
  ['%agents', false],
  ['# %agent plot it', false],
  ['x = total %agent ', false]
])('isPrompt(%j) is %s', (source, expected) => {
  expect(isPrompt(source)).toBe(expected);
});

/** Turns each prompt into two cells. */
function converter(meanwhile = () => {}) {
  const { settings } = fakeServer(async request => {
    const [cell] = (await request.json()).cells;
    meanwhile();
    const markdown = (source: string) => ({ cell_type: 'markdown', source, metadata: {} });
    const converted = [markdown(cell.source.slice('%agent '.length)), markdown('Answer')];
    return Response.json({ cells: isPrompt(cell.source) ? converted : [cell] });
  });
  return new Api(settings);
}

test('prompts are replaced where they stand, and one Undo brings them back', async () => {
  const sources = ['%agent one', '# %agent', '%agent two', 'x = 1'];
  const model = notebook(...sources);
  model.sharedModel.clearUndoHistory();
  expect(await promptsToMarkdown(model, converter())).toBe(2);
  expect(sourcesOf(model)).toEqual(['one', 'Answer', '# %agent', 'two', 'Answer', 'x = 1']);
  model.sharedModel.undo();
  expect(sourcesOf(model)).toEqual(sources);
});

test('a prompt that is edited while the server answers is left alone', async () => {
  const model = notebook('%agent one');
  const type = () => model.cells.get(0).sharedModel.setSource('%agent one more');
  expect(await promptsToMarkdown(model, converter(type))).toBe(0);
  expect(sourcesOf(model)).toEqual(['%agent one more']);
});
