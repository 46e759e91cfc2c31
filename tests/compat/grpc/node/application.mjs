// An application on the Node.js SDK. tests/compat/grpc/README.md describes its commands.

import { createInterface } from "node:readline";
import {
  ConsumeResult,
  FilterExpression,
  Producer,
  PushConsumer,
  SimpleConsumer,
} from "rocketmq-client-nodejs";
import definitions from "rocketmq-client-nodejs/proto/apache/rocketmq/v2/definition_pb.js";

/** @typedef {import("rocketmq-client-nodejs").MessageView} MessageView */

const { FilterType, TransactionResolution } = definitions;
const [endpoints, accessKey, accessSecret] = process.argv.slice(2);
const sessionCredentials = accessKey ? { accessKey, accessSecret } : undefined;
const options = {
  endpoints,
  namespace: "",
  sessionCredentials,
  sslEnabled: "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH" in process.env,
  requestTimeout: 10_000,
};

/** @type {Producer} */
let producer;
/** @type {SimpleConsumer} */
let consumer;
const received = new Map();

/**
 * @param {string} event
 * @param {object | void} members
 */
function emit(event, members) {
  console.log(JSON.stringify({ event, ...(members ?? {}) }));
}

/** @param {MessageView} message */
function describe(message) {
  return {
    id: message.messageId,
    topic: message.topic,
    body: message.body.toString("base64"),
    tag: message.tag,
    keys: message.keys,
    group: message.messageGroup,
    dueMs: message.deliveryTimestamp?.getTime(),
    attempt: message.deliveryAttempt,
    properties: Object.fromEntries(message.properties),
    corrupted: message.corrupted,
    receivedMs: Date.now(),
  };
}

/** @param {{group: string, topics: string[], filter: string, sql: boolean}} request */
function consumerOptions({ group, topics, filter, sql }) {
  const expression = new FilterExpression(filter, sql ? FilterType.SQL : FilterType.TAG);
  const subscriptions = new Map(topics.map((topic) => [topic, expression]));
  return { ...options, consumerGroup: group, subscriptions };
}

/** @param {MessageView} message */
async function check(message) {
  emit("check", describe(message));
  const commits = message.body.toString().startsWith("commit");
  return commits ? TransactionResolution.COMMIT : TransactionResolution.ROLLBACK;
}

/** @param {MessageView} message */
function consume(message) {
  emit("message", describe(message));
  return message.body.toString().startsWith("fail") ? ConsumeResult.FAILURE : ConsumeResult.SUCCESS;
}

/** @type {Record<string, (request: any) => Promise<object | void>>} */
const commands = {
  async producer({ topics }) {
    producer = new Producer({ ...options, topics, checker: { check } });
    await producer.startup();
  },

  async send(request) {
    const message = {
      topic: request.topic,
      body: Buffer.from(request.body, "base64"),
      tag: request.tag || undefined,
      keys: request.keys,
      messageGroup: request.group || undefined,
      deliveryTimestamp: request.dueMs ? new Date(request.dueMs) : undefined,
      properties: new Map(Object.entries(request.properties)),
    };
    const transaction = request.transaction ? producer.beginTransaction() : undefined;
    const first = request.twice ? await producer.send(message) : undefined;
    const receipt = await producer.send(message, transaction);
    if (request.transaction === "commit") await transaction?.commit();
    if (request.transaction === "rollback") await transaction?.rollback();
    return { id: receipt.messageId, handle: receipt.recallHandle, firstId: first?.messageId };
  },

  async recall({ topic, handle }) {
    await producer.recallMessage(topic, handle);
  },

  async simple(request) {
    consumer = new SimpleConsumer({ ...consumerOptions(request), awaitDuration: 2000 });
    await consumer.startup();
  },

  async receive({ invisibleS }) {
    const messages = await consumer.receive(32, invisibleS * 1000);
    for (const message of messages) received.set(message.messageId, message);
    return { messages: messages.map(describe) };
  },

  async ack({ id }) {
    await consumer.ack(received.get(id));
  },

  async hide({ id, invisibleS }) {
    await consumer.changeInvisibleDuration(received.get(id), invisibleS * 1000);
  },

  async push(request) {
    await new PushConsumer({ ...consumerOptions(request), messageListener: { consume } }).startup();
  },
};

for await (const line of createInterface({ input: process.stdin })) {
  const request = JSON.parse(line);
  try {
    emit("reply", await commands[request.command](request));
  } catch (error) {
    const cause = error instanceof Error && error.cause instanceof Error ? error.cause.cause : "";
    emit("reply", { error: `${error} ${cause ?? ""}` });
  }
}
