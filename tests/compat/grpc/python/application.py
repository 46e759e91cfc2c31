"""An application on the Python SDK. tests/compat/grpc/README.md describes its commands."""

import base64
import json
import os
import sys
import time

from rocketmq import (
    ClientConfiguration,
    ConsumeResult,
    Credentials,
    FilterExpression,
    Message,
    MessageListener,
    Producer,
    PushConsumer,
    SimpleConsumer,
    TransactionChecker,
    TransactionResolution,
)
from rocketmq.grpc_protocol import FilterType

TLS = "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH" in os.environ


def emit(event, members):
    sys.stdout.write(json.dumps({"event": event, **members}) + "\n")
    sys.stdout.flush()


def describe(message):
    return {
        "id": message.message_id,
        "topic": message.topic,
        "body": base64.b64encode(message.body).decode(),
        "tag": message.tag,
        "keys": list(message.keys),
        "group": message.message_group,
        "dueMs": message.delivery_timestamp,
        "attempt": message.delivery_attempt,
        "properties": message.properties,
        "corrupted": message.corrupted,
        "receivedMs": time.time_ns() // 1_000_000,
    }


def subscriptions(request):
    kind = FilterType.SQL if request["sql"] else FilterType.TAG
    return {topic: FilterExpression(request["filter"], kind) for topic in request["topics"]}


class Checker(TransactionChecker):
    def check(self, message):
        emit("check", describe(message))
        if message.body.startswith(b"commit"):
            return TransactionResolution.COMMIT
        return TransactionResolution.ROLLBACK


class Listener(MessageListener):
    def consume(self, message):
        emit("message", describe(message))
        return ConsumeResult.FAILURE if message.body.startswith(b"fail") else ConsumeResult.SUCCESS


class Application:
    def __init__(self, address, user="", password=""):
        credentials = Credentials(user, password)
        self.configuration = ClientConfiguration(address, credentials, request_timeout=10)
        self.received = {}

    def producer(self, request):
        self.sender = Producer(self.configuration, request["topics"], Checker(), tls_enable=TLS)
        self.sender.startup()

    def send(self, request):
        message = Message()
        message.topic = request["topic"]
        message.body = base64.b64decode(request["body"])
        if request["tag"]:
            message.tag = request["tag"]
        if request["group"]:
            message.message_group = request["group"]
        if request["dueMs"]:
            message.delivery_timestamp = request["dueMs"] // 1000
        message.keys.update(request["keys"])
        message.properties.update(request["properties"])
        transaction = self.sender.begin_transaction() if request["transaction"] else None
        first_id = self.sender.send(message).message_id if request["twice"] else None
        receipt = self.sender.send(message, transaction)
        if request["transaction"] == "commit":
            transaction.commit()
        elif request["transaction"] == "rollback":
            transaction.rollback()
        return {"id": receipt.message_id, "handle": receipt.recall_handle, "firstId": first_id}

    def recall(self, request):
        self.sender.recall_message(request["topic"], request["handle"])

    def simple(self, request):
        self.consumer = SimpleConsumer(
            self.configuration,
            request["group"],
            subscriptions(request),
            await_duration=2,
            tls_enable=TLS,
        )
        self.consumer.startup()

    def receive(self, request):
        messages = self.consumer.receive(32, request["invisibleS"])
        self.received |= {message.message_id: message for message in messages}
        return {"messages": [describe(message) for message in messages]}

    def ack(self, request):
        self.consumer.ack(self.received[request["id"]])

    def hide(self, request):
        self.consumer.change_invisible_duration(self.received[request["id"]], request["invisibleS"])

    def push(self, request):
        self.pushed = PushConsumer(
            self.configuration, request["group"], Listener(), subscriptions(request), tls_enable=TLS
        )
        self.pushed.startup()


if __name__ == "__main__":
    application = Application(*sys.argv[1:])
    for line in sys.stdin:
        request = json.loads(line)
        try:
            emit("reply", getattr(application, request["command"])(request) or {})
        except Exception as error:
            emit("reply", {"error": f"{type(error).__name__}: {error}"})
