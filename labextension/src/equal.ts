import { JSONExt, type ReadonlyPartialJSONValue } from '@lumino/coreutils';

/** Whether two pieces of JSON are the same. */
export function equal(first: unknown, second: unknown): boolean {
  return JSONExt.deepEqual(first as ReadonlyPartialJSONValue, second as ReadonlyPartialJSONValue);
}
