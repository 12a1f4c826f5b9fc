import { LabIcon } from '@jupyterlab/ui-components';

function icon(name: string, ...paths: string[]): LabIcon {
  const shapes = paths.map(path => `<path d="${path}"/>`).join('');
  return new LabIcon({
    name: `hdsp-agent:${name}`,
    svgstr:
      '<svg xmlns="http://www.w3.org/2000/svg" width="16" viewBox="0 0 24 24">' +
      `<g class="jp-icon3" fill="#616161" fill-rule="evenodd">${shapes}</g></svg>`
  });
}

/** A four-pointed star around (x, y). */
function spark(x: number, y: number, radius: number): string {
  const waist = radius * 0.28;
  const points = [
    [0, -radius],
    [waist, -waist],
    [radius, 0],
    [waist, waist],
    [0, radius],
    [-waist, waist],
    [-radius, 0],
    [-waist, -waist]
  ];
  return `M${points.map(([dx, dy]) => `${x + dx} ${y + dy}`).join('L')}z`;
}

export const agentIcon = icon('agent', spark(10, 13.5, 9.5), spark(19, 5, 4.5));
export const explainIcon = icon('explain', `M2 3h20v15H9l-5 4v-4H2z${spark(12, 10.5, 5.5)}`);
export const rewriteIcon = icon('rewrite', 'M5 22v-4L18 5l4 4L9 22z', spark(6.5, 6.5, 5.5));
