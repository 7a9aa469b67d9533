// What the admin API answers with, as far as the dashboard reads it.

export interface Overview {
  role: "gateway" | "guard";
  version: string;
  now: string;
  waiting: number;
  oldest_waiting_seconds: number;
  stores: Record<string, boolean>;
  bots: Bot[];
  chats: Chat[];
  freezes: Freeze[];
  learned: Lesson[];
  platforms: { name: string; parse_modes: string[]; example: string }[];
  named_bots: { name: string; platform: string }[];
}

export interface OfBot {
  platform: string;
  bot: string;
}

export interface Limit {
  name: string;
  count: number;
  window_seconds: number;
}

export interface Bot extends OfBot {
  name: string | null;
  fingerprint: string;
  calls_per_minute: number;
  calls_today: number;
  refusals_per_minute: number;
  retry_after_average: number;
  health: string;
  verdict: string;
  advice: string[];
  limit: Limit | null;
}

export interface Chat extends OfBot {
  fingerprint: string;
  chat: string;
  calls: number;
  waited_seconds: number;
}

export interface Freeze extends OfBot {
  scope: string;
  key: string | null;
  until: string;
  seconds_left: number;
}

export interface Lesson extends OfBot {
  name: string;
  key: string | null;
  kind: string;
  value: number | boolean;
  seconds_left: number;
}

export interface Series {
  from: number;
  calls: number[];
  platform_429s: number[];
  own_429s: number[];
  wait_ms: number[];
}

export interface Call extends OfBot {
  at: string;
  route: string;
  chat: string | null;
  outcome: string;
  status: number | null;
  waited_ms: number;
  took_ms: number;
  held_by: string | null;
}

export interface Allowance {
  kind: string;
  may_send_now: boolean;
  next_in_seconds: number;
  held_by: string | null;
  waiting: number;
  limits: (Limit & { used: number })[];
}

export interface Job extends OfBot {
  id: number;
  kind: string;
  state: string;
  name: string;
  text: string;
  trouble: string | null;
  recipients: number;
  pending: number;
  sent: number;
  failed: number;
  unknown: number;
  expired: number;
  cancelled: number;
  starts_at: string;
  finished_at: string | null;
  seconds_left: number | null;
  cron: string | null;
  stars_spent: number | null;
  stars_cap: number | null;
}

export interface Explanation {
  seconds: number;
  summary: string;
  causes: { cause: string; limit: string | null; words: string; seconds: number }[];
}

export interface Recipient {
  chat_id: string;
  state: string;
  reason: string | null;
}

export interface Slot {
  job: number;
  name: string;
  chat_id: string;
  at: string;
}

export interface Survey {
  recipients: number;
  duplicates: number;
  estimated_seconds: number;
  starts_at: string;
  runs?: string[];
  warnings?: string[];
  preview: { chat_id: string; text: string }[];
}
