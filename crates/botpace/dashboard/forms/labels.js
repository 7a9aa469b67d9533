// What each field is called, on the page and in botpace's own messages.

/**
 * A field that stands for a flag of the command line has that flag's name.
 *
 * @type {Record<string, string>}
 */
export const LABELS = {
  allow_short_step: "Allow posts less than a minute apart",
  at: "Start time",
  at_column: "Column of times",
  at_least_once: "Send again when the outcome is unknown, accepting a duplicate",
  bot: "Bot",
  caller: "Caller",
  chat: "Chat",
  chats: "Chat ids",
  copy: "Post to copy",
  cron: "Cron pattern",
  date_order: "Order of day and month",
  day_of_month: "Day of the month",
  digests: "Join a chat’s backlog of short posts",
  encoding: "Encoding",
  fields: "Other fields, as JSON",
  fit: "Split long texts",
  from_next_run: "Leave a run in progress as it is",
  has_hours: "Send only within certain hours",
  held_by: "Limit",
  hours_from: "From",
  hours_until: "Until",
  id_column: "Id column",
  lane: "Priority",
  lasts: "For",
  lateness: "Latest start",
  lifetime: "Lifetime",
  limit: "Limit to change",
  list: "List of recipients",
  name: "Name",
  named_files: "Files that the list names",
  no_albums: "Send each picture by itself",
  outcome: "Outcome",
  paid_stars: "Stars to spend at most",
  parse_mode: "Markup",
  platform: "Platform",
  posts: "Each row is a post of its own",
  random_offset: "Random offset",
  range: "Time",
  reason: "Reason",
  repeat: "Repeat",
  since: "From",
  source: "Send to",
  spread: "Spread evenly over",
  step: "Step between a chat’s posts",
  test_chat: "Test chat",
  text: "Message",
  text_file: "A text file",
  time: "Time of day",
  times: "Multiply by",
  token: "Token",
  until: "Until",
  when: "When",
  where: "Condition",
  zone: "Time zone",
};

/**
 * Where a message names a flag, the page has a field. In such a message `--at` always means a column.
 *
 * @param {string} message
 * @returns {{ text: string, field: string | undefined }} `field` is the first that it names.
 */
export function inFormWords(message) {
  /** @type {string[]} */
  const named = [];
  // What stands in backticks is the user's own text.
  const text = message.replace(
    /`[^`]*`|--([a-z-]+)/g,
    (whole, /** @type {string | undefined} */ flag) => {
      const name = flag === "at" ? "at_column" : (flag?.replaceAll("-", "_") ?? "");
      if (!Object.hasOwn(LABELS, name)) return whole;
      named.push(name);
      return `“${LABELS[name]}”`;
    },
  );
  if (message.includes("there is no file `")) {
    return { text: `${text}. Choose it under “${LABELS.named_files}”`, field: "named_files" };
  }
  return { text, field: named[0] };
}
