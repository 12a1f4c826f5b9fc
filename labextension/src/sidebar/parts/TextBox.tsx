import React, {
  forwardRef,
  type TextareaHTMLAttributes,
  useImperativeHandle,
  useLayoutEffect,
  useRef
} from 'react';

type Props = TextareaHTMLAttributes<HTMLTextAreaElement> & { value: string; onEnter: () => void };

/** A text area that grows with its text. Enter sends, and Shift+Enter starts a new line. */
export const TextBox = forwardRef<HTMLTextAreaElement, Props>(function TextBox(
  { onEnter, onKeyDown, ...props },
  outerRef
) {
  const ref = useRef<HTMLTextAreaElement>(null);
  useImperativeHandle(outerRef, () => ref.current!);
  useLayoutEffect(() => {
    const box = ref.current!;
    box.style.height = '';
    if (props.value && box.scrollHeight) {
      box.style.height = `${box.scrollHeight}px`;
    }
  }, [props.value]);

  return (
    <textarea
      ref={ref}
      rows={1}
      {...props}
      onKeyDown={event => {
        // Enter also confirms a word in an input method.
        if (event.nativeEvent.isComposing) {
          return;
        }
        onKeyDown?.(event);
        if (event.key === 'Enter' && !event.shiftKey && !event.defaultPrevented) {
          event.preventDefault();
          onEnter();
        }
      }}
    />
  );
});
