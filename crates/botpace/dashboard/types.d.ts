// The page's views, and what the admin API answers with, as far as the page reads it.

export interface View {
  title: string;
  element: HTMLElement;
  /** What to ask the overview for. */
  selection?(): Record<string, string | number>;
  refresh?(overview: Overview): void | Promise<void>;
}

export interface ViewContext {
  /** As it stood when the view was opened. */
  overview: Overview;
  /** The groups of the view's pattern in the address. */
  parts: string[];
  query: Record<string, string>;
}

export interface Overview {
  role: "gateway" | "guard";
  version: string;
  now: string;
  started_at: string;
  totals: {
    last_minute: Counts;
    bots: number;
    healthy_bots: number;
    freezes: number;
    longest_freeze_seconds: number;
    waiting: number;
    queued: number | null;
    oldest_waiting_seconds: number;
  };
  found: { bots: number; freezes: number; learned: number };
  stores: Record<string, boolean>;
  rejected_config: { at: string; error: string } | null;
  bots: Bot[];
  chats: Chat[];
  freezes: Freeze[];
  learned: Lesson[];
  platforms: Platform[];
  named_bots: { name: string; platform: string; bot: string }[];
}

export interface Platform {
  name: string;
  parse_modes: string[];
  default_parse_mode: string | null;
  examples: string[];
  sells_rate: boolean;
}

export interface Counts {
  attempts: number;
  errors: number;
  platform_429s: number;
  own_429s: number;
}

export interface OfBot {
  platform: string;
  bot: string;
  bot_name?: string | null;
}

export interface BotNames {
  platform: string;
  bot: string;
  name: string | null;
  fingerprint: string;
}

export interface Limit {
  name: string;
  count: number;
  window_seconds: number;
}

export interface Bot extends BotNames {
  identity: Record<string, string>;
  last_call_at: string;
  last_minute: Counts;
  queued: number;
  mean_retry_after: number | null;
  retry_after_trend: string | null;
  health: string;
  verdict: string;
  advice: string[];
  limit: Limit | null;
}

export interface Chat extends OfBot {
  fingerprint: string;
  chat: string;
  address: string | null;
  calls: number;
  waited_seconds: number;
}

export interface Freeze extends OfBot {
  scope: string;
  key: string;
  until: string;
  seconds_left: number;
}

export interface Lesson extends OfBot {
  name: string;
  key: string;
  kind: string;
  value: number | boolean;
  seconds_left: number;
}

export interface Series {
  from: number;
  step_seconds: number;
  attempts: number[];
  calls: number[];
  errors: number[];
  platform_429s: number[];
  own_429s: number[];
  wait_ms: number[];
}

export interface Traffic extends Series {
  refused_by_limit: { limit: string; calls: number }[];
  refused_by_bot: (BotNames & { limit: string; calls: number })[];
  kept_since: string;
  trimmed_at: string | null;
}

export interface Calls {
  calls: Call[];
  total: number;
  unlisted: number;
  trimmed_at: string | null;
  kept_since: string;
}

export interface Call extends BotNames {
  id: number;
  at: string;
  route: string;
  chat: string;
  address: string | null;
  outcome: string;
  status: number | null;
  cause: string | null;
  held_by: string | null;
  queued_ms: number;
  waited_ms: number;
  took_ms: number;
  retry_after_ms: number | null;
}

export interface Allowance {
  kind: string;
  may_send_now: number;
  next_in_seconds: number;
  held_by: string | null;
  waiting: number;
  limits: (Limit & { used: number })[];
}

export type RecipientState = "pending" | "sent" | "failed" | "unknown" | "expired" | "cancelled";

export interface Job extends OfBot, Record<RecipientState, number> {
  id: number;
  kind: string;
  state: string;
  name: string;
  test: boolean;
  parent: number | null;
  trouble: string | null;
  paused_by: string | null;
  restored: boolean;
  paused_before_backup: boolean;
  recipients: number;
  duplicates: number;
  left_out: number;
  audience: boolean;
  where: string | null;
  text: string;
  parse_mode: string | null;
  fields: object;
  columns: string[];
  media: Medium[];
  buttons: Button[];
  copy: string | null;
  created_at: string;
  starts_at: string;
  finished_at: string | null;
  seconds_left: number | null;
  pattern: string | null;
  schedule: string | null;
  hours: string | null;
  zone: string | null;
  stars_spent: number | null;
  stars_cap: number | null;
}

export interface Medium {
  kind: string;
  source: string;
}

export interface Button {
  label: string;
  url: string;
}

export interface Explanation {
  summary: string;
  causes: { words: string; seconds: number }[];
}

export interface Recipient {
  number: number;
  chat_id: string;
  state: RecipientState;
  reason: string | null;
  at: string;
  row: Record<string, string>;
  text?: string;
}

export interface UpcomingPost {
  job: number;
  name: string;
  number: number;
  chat_id: string;
  at: string;
  text?: string;
  recipients: number;
  audience: boolean;
  staggered: boolean;
  recurring: boolean;
  paused: boolean;
}

export interface Survey {
  recipients: number;
  duplicates: number;
  left_out: number;
  not_picked: number;
  estimated_seconds: number;
  estimated_stars?: number;
  reminder?: string;
  starts_at: string;
  schedule?: string;
  runs?: string[];
  slots?: { at: string }[];
  warnings?: string[];
  preview: Preview[];
}

export interface Preview {
  chat_id: string;
  text: string;
  calls: unknown[];
  shown_text?: string;
  entities?: Entity[];
  media?: Medium[];
  buttons?: Button[];
  copy?: string;
}

export interface Entity {
  type: string;
  offset: number;
  length: number;
  url?: string;
}

export interface TokenAnswer extends OfBot {
  works: boolean | null;
  names: string[];
  reason: string | null;
}

export interface Audience extends OfBot {
  columns: string[];
  chats: number;
  private: number;
  groups: number;
  blocked: number;
  gone: number;
  opted_out: number;
}

export interface Member {
  chat_id: string;
  status: string;
  row: Record<string, string>;
}

export interface Grant {
  id: string;
  keys: Record<string, string>;
  times: number;
  limits: string[];
  reason: string;
  until: string;
  seconds_left: number;
  warning: string | null;
}

export interface GrantList {
  grants: Grant[];
  keys: string[];
  limits: string[];
}

export interface Usage {
  limits: Record<
    string,
    { count: number; window_seconds: number; used: number; next_in_seconds: number }
  >;
  known: Record<string, string>;
  unknown: string[];
}
