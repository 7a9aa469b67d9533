// The fields that say whom a job goes to.

import { h } from "../dom.js";
import { given, input, labelled, mistake, pair, select, shownIf } from "./fields.js";

/** @import { Values } from "./fields.js" */

/** @type {Record<string, string>} */
const SOURCES = {
  keep: "The same recipients",
  list: "A list in a file",
  chats: "Chats that I type",
  audience: "The bot’s audience",
};

/** The fields that say how a list's file is read. */
export const listOptions = () =>
  pair(input("id_column", { placeholder: "chat_id" }), input("encoding", { placeholder: "utf-8" }));

/** @param {string[]} sources The choices to offer. */
export function recipientFields(sources) {
  const picker = h("input", { type: "file", name: "list" });
  const chats = h("input", { name: "chats" });
  const element = h(
    "div",
    "group",
    select(
      "source",
      sources.map((it) => [it, SOURCES[it] ?? it]),
    ),
    shownIf(
      ({ source }) => source === "list",
      labelled("list", picker, "CSV, TSV, xlsx, JSON or bare ids. Duplicates are dropped."),
      listOptions(),
    ),
    shownIf(
      ({ source }) => source === "chats",
      labelled("chats", chats, "With commas or spaces between them."),
    ),
    shownIf(
      ({ source }) => source !== "chats",
      input(
        "where",
        { placeholder: 'language == "uk"' },
        "Optional. Only the rows that meet this condition get the message.",
      ),
    ),
  );
  return {
    element,
    list: () => picker.files?.[0],

    /** @param {File | undefined} file */
    setList(file) {
      const transfer = new DataTransfer();
      if (file) transfer.items.add(file);
      picker.files = transfer.files;
    },

    /** @param {string[]} examples */
    offerExamples(examples) {
      chats.placeholder = examples.join(", ");
    },

    /**
     * The recipients' part of an order, and the list that goes beside it.
     *
     * @param {Values} values
     */
    read({ source, where, id_column, encoding }) {
      const list = source === "list" ? picker.files?.[0] : undefined;
      if (source === "list" && !list) throw mistake("list", "Choose a list of recipients");
      const recipients =
        source === "chats" ? chats.value.split(/[\s,;]+/).filter(Boolean) : undefined;
      if (recipients?.length === 0) throw mistake("chats", "Type at least one chat id");
      const options = list && { id_column: given(id_column), encoding: given(encoding) };
      return {
        list,
        part: {
          recipients,
          audience: source === "audience" || undefined,
          where: recipients ? undefined : given(where),
          ...options,
        },
      };
    },
  };
}

/**
 * A request's body: an order or a correction, with its list and its files.
 *
 * @param {object | null} job
 * @param {File | undefined} list
 * @param {File[]} [files]
 */
export async function upload(job, list, files = []) {
  // A browser cannot read a file that has changed since it was chosen, and would blame the network.
  for (const file of list ? [list, ...files] : files) {
    await file
      .slice(0, 1)
      .arrayBuffer()
      .catch(() => {
        throw mistake(
          "list",
          `\`${file.name}\` has changed or moved since it was chosen. Choose it again`,
        );
      });
  }
  const body = new FormData();
  if (job) body.append("job", JSON.stringify(job));
  if (list) body.append("recipients", list);
  for (const file of files) body.append("file", file);
  return body;
}
