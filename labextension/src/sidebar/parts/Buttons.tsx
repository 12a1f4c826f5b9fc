import type { LabIcon } from '@jupyterlab/ui-components';
import React, { type ButtonHTMLAttributes } from 'react';

import type { Offer } from '../../protocol.gen';

type Props = ButtonHTMLAttributes<HTMLButtonElement>;

export function Icon({ icon }: { icon: LabIcon }) {
  return (
    <span className="hdsp-icon" aria-hidden="true">
      <icon.react tag={null} />
    </span>
  );
}

export function Button({ look = 'normal', ...props }: Props & { look?: Offer['style'] | 'link' }) {
  return <button type="button" className="hdsp-button" data-look={look} {...props} />;
}

export function IconButton({ icon, label, ...props }: Props & { icon: LabIcon; label: string }) {
  return (
    <button type="button" className="hdsp-iconButton" title={label} aria-label={label} {...props}>
      <Icon icon={icon} />
    </button>
  );
}
