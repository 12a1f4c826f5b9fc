import type { ICodeCellModel } from '@jupyterlab/cells';
import { type IOutput, isError, isStream } from '@jupyterlab/nbformat';

import { equal } from '../equal';

const LONGEST_TEXT = 20_000;

/** The list that each cell was last given. JupyterLab's own copy is reworded, so it won't compare. */
const shown = new WeakMap<ICodeCellModel, IOutput[]>();

/** Give a cell these outputs, touching only those that changed, so that plots and widgets stay put. */
export function showOutputs(cell: ICodeCellModel, outputs: IOutput[], running: boolean): void {
  const before = shown.get(cell);
  if (!before || !grow(cell, before, outputs)) {
    // As when a person runs the cell: the old outputs go first, and only then is it trusted.
    cell.clearExecution();
    cell.trusted = true;
    outputs.forEach(output => cell.outputs.add(output));
  }
  if (running) {
    shown.set(cell, outputs);
  } else {
    shown.delete(cell);
  }
}

/** False if the new list is no continuation of the old one. */
function grow(cell: ICodeCellModel, before: IOutput[], after: IOutput[]): boolean {
  if (cell.outputs.length !== before.length || after.length < before.length) {
    return false;
  }
  return after.every((output, index) => {
    const old = before.at(index);
    if (!old) {
      cell.outputs.add(output);
    } else if (equal(old, output)) {
      return true;
    } else if (!isStream(old) && !isStream(output)) {
      cell.outputs.set(index, output);
    } else if (isStream(old) && isStream(output) && old.name === output.name) {
      const text = keystrokes(joined(old.text), joined(output.text));
      if (text === null || index !== before.length - 1) {
        return false;
      }
      cell.outputs.add({ ...output, text });
    } else {
      return false;
    }
    return true;
  });
}

/** What to print after `before` to get `after`. Only the last line can be rubbed out. */
function keystrokes(before: string, after: string): string | null {
  if (after.startsWith(before)) {
    return after.slice(before.length);
  }
  const lineStart = before.lastIndexOf('\n') + 1;
  return after.startsWith(before.slice(0, lineStart))
    ? '\b'.repeat(before.length - lineStart) + after.slice(lineStart)
    : null;
}

/** An output's text, with the middle of a long one left out. */
export function textOnly(output: IOutput): IOutput {
  if (isStream(output)) {
    return { ...output, text: shortened(joined(output.text)) };
  }
  if (isError(output)) {
    return { ...output, traceback: output.traceback.map(shortened) };
  }
  const text = joined((output.data as Record<string, string> | undefined)?.['text/plain'] ?? '');
  return { ...output, data: { 'text/plain': shortened(text) }, metadata: {} };
}

export function joined(text: string | string[]): string {
  return Array.isArray(text) ? text.join('') : text;
}

function shortened(text: string): string {
  if (text.length <= LONGEST_TEXT) {
    return text;
  }
  // A cut between the halves of a surrogate pair would not be valid text.
  const head = text.slice(0, LONGEST_TEXT / 2).replace(/[\ud800-\udbff]$/, '');
  const tail = text.slice(-LONGEST_TEXT / 2).replace(/^[\udc00-\udfff]/, '');
  return `${head}\n…\n${tail}`;
}
