/** Prompts are prose, so Python's colours are taken off them. */

import { type Extension, type Range, StateField, type Text } from "@codemirror/state";
import { Decoration, type DecorationSet, EditorView } from "@codemirror/view";

/** `%dline` takes its line. `%%dline` takes the rest of the cell, and so does a command that starts it. */
const OPENING = /^\s*(%%?dline|\/[a-z]+)(?=\s|$)/;
const LATER = /^\s*(%%?dline)(?=\s|$)/;
const MENTION = /(?<!\S)@[\p{L}\p{N}_./-]*[\p{L}\p{N}_]/gu;

const PROSE = Decoration.line({ class: "dline-prose" });
const MAGIC = Decoration.mark({ class: "dline-prose-magic" });
const NAME = Decoration.mark({ class: "dline-prose-mention" });

export function isPrompt(source: string): boolean {
  return OPENING.test(source) || source.split("\n").some((line) => LATER.test(line));
}

function decorations(text: Text): DecorationSet {
  const ranges: Range<Decoration>[] = [];
  let started = false;
  let whole = false;
  let at = 0;
  for (const line of text.iterLines()) {
    const magic: RegExpExecArray | null = whole ? null : (started ? LATER : OPENING).exec(line);
    whole ||= magic !== null && magic[1] !== "%dline";
    started ||= line.trim() !== "";
    if (magic) ranges.push(MAGIC.range(at, at + magic[0].length));
    if (magic || whole) {
      ranges.push(PROSE.range(at));
      for (const { index, 0: name } of line.matchAll(MENTION)) {
        ranges.push(NAME.range(at + index, at + index + name.length));
      }
    }
    at += line.length + 1;
  }
  return Decoration.set(ranges, true);
}

export const prose: Extension = StateField.define<DecorationSet>({
  create: (state) => decorations(state.doc),
  update: (value, change) => (change.docChanged ? decorations(change.newDoc) : value),
  provide: (field) => EditorView.decorations.from(field),
});
