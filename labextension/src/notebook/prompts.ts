import type { ICellModel, ICodeCellModel } from '@jupyterlab/cells';
import type { INotebookModel } from '@jupyterlab/notebook';

import { joined } from './outputs';

const CELL_MAGIC = /^\s*%%agent(?=\s|$)/;
const LINE_MAGIC = /^%agent(?=\s|$)/;
const LOAD = /^%(re)?load_ext\s+hdsp_agent\s*$/;
const FLAGS = /^(\s+(--model[ =]\S+|--[a-z-]*(?=\s|$)))*/;

export function isPrompt(source: string): boolean {
  return CELL_MAGIC.test(source) || source.split('\n').some(line => LINE_MAGIC.test(line));
}

/** Make a notebook run without the extension. Returns how many cells changed; Undo brings them back. */
export function promptsToMarkdown(model: INotebookModel): number {
  const cells = [...model.cells];
  let changed = 0;
  model.sharedModel.transact(() => {
    for (let index = cells.length - 1; index >= 0; index--) {
      const replacements = withoutMagics(cells[index]);
      if (replacements) {
        model.sharedModel.deleteCell(index);
        model.sharedModel.insertCells(index, replacements);
        changed++;
      }
    }
  });
  return changed;
}

/** A cell's other code, then its prompts and their answer. Null if it has none of our magics. */
function withoutMagics(cell: ICellModel): { cell_type: string; source: string }[] | null {
  const source = cell.sharedModel.getSource();
  const lines = CELL_MAGIC.test(source)
    ? [source.replace(CELL_MAGIC, '%agent')]
    : source.split('\n');
  const code = lines.filter(line => !LINE_MAGIC.test(line) && !LOAD.test(line));
  if (cell.type !== 'code' || code.length === lines.length) {
    return null;
  }
  const prompts = lines
    .filter(line => LINE_MAGIC.test(line))
    .map(line => line.replace(LINE_MAGIC, '').replace(FLAGS, '').trim())
    .filter(Boolean);
  const prose = prompts.length ? [...prompts.map(quoted), ...answers(cell as ICodeCellModel)] : [];
  return [
    { cell_type: 'code', source: code.join('\n').trim() },
    { cell_type: 'markdown', source: prose.join('\n\n') }
  ].filter(replacement => replacement.source);
}

function quoted(prompt: string): string {
  const literal = prompt.replace(/[\\`*_[\]<>#]/g, '\\$&').replaceAll('$', '\\\\$');
  return `> **Prompt:** ${literal.replaceAll('\n', '\n> ')}`;
}

function answers(cell: ICodeCellModel): string[] {
  const bundles = cell.outputs.toJSON().map(output => output.data as Record<string, string>);
  return bundles.map(data => joined(data?.['text/markdown'] ?? '')).filter(Boolean);
}
