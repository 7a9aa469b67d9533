// The servers behind the page, as a scene sets them up and counts what has reached them.

import assert from "node:assert/strict";

/**
 * @typedef {object} Arrival
 * @property {number} status
 * @property {string} bot
 * @property {Record<string, string>} keys
 * @property {Record<string, string>} fields
 * @property {{ name: string, size: number }[]} files
 */

export const TOKEN = "123456:s3cret-part";

/** @param {number} count */
export const ids = (count, first = 1) => Array.from({ length: count }, (_, at) => first + at);

/**
 * @param {string} url
 * @param {object} json
 * @param {Record<string, string>} [headers]
 */
export const post = (url, json, headers) =>
  fetch(url, {
    method: "POST",
    body: JSON.stringify(json),
    headers: { "content-type": "application/json", ...headers },
  });

/** @type {(url: string) => Promise<any>} */
const get = async (url) => (await fetch(url)).json();

export class Servers {
  /**
   * @param {string} admin
   * @param {string} front Where bots or callers connect.
   * @param {string[]} sandboxes The first imitates Telegram, unless the scene says otherwise.
   */
  constructor(admin, front, sandboxes) {
    this.admin = admin;
    this.front = front;
    this.sandboxes = sandboxes;
  }

  /** @param {string} path */
  get(path) {
    return get(`${this.admin}/${path}`);
  }

  /** @param {object} order */
  async submit(order) {
    const response = await post(`${this.admin}/v1/jobs`, { token: TOKEN, text: "hello", ...order });
    assert.equal(response.status, 201, await response.clone().text());
    return /** @type {{ id: number }} */ (await response.json()).id;
  }

  /**
   * Sends a message as a bot would, and gives the status.
   *
   * @param {number | string} chat_id
   */
  async send(chat_id, token = TOKEN, options = "") {
    return (
      await post(`${this.front}${options}/bot${token}/sendMessage`, {
        chat_id,
        text: "private words",
      })
    ).status;
  }

  /** @param {object} fault */
  async addFault(fault, sandbox = 0) {
    assert.equal((await post(`${this.sandboxes[sandbox]}/_sandbox/faults`, fault)).status, 204);
  }

  async clearFaults() {
    await fetch(`${this.sandboxes[0]}/_sandbox/faults`, { method: "DELETE" });
  }

  /** @returns {Promise<Arrival[]>} */
  async arrivals() {
    return (await get(`${this.sandboxes[0]}/_sandbox/arrivals`)).arrivals;
  }

  /** The chat and the text of each message that the chats now hold, sorted. */
  async messages() {
    /** @type {{ chat: { id: number }, text?: string, caption?: string }[]} */
    const all = await get(`${this.sandboxes[0]}/_sandbox/messages`);
    return all.map((it) => `${it.chat.id} ${it.text ?? it.caption}`).toSorted();
  }
}
