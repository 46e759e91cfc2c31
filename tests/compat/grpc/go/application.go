// An application on the Go SDK. tests/compat/grpc/README.md describes its commands. It is built in
// the module of examples/go.
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"time"

	rocketmq "github.com/apache/rocketmq-clients/golang/v5"
	"github.com/apache/rocketmq-clients/golang/v5/credentials"
	protocol "github.com/apache/rocketmq-clients/golang/v5/protocol/v2"
)

type request struct {
	Command, Topic, Tag, Group, Transaction, Handle, Filter, ID string
	Topics, Keys                                                []string
	Body                                                        []byte
	Properties                                                  map[string]string
	DueMs, InvisibleS                                           int64
	SQL, Twice                                                  bool
}

type object = map[string]any

type application struct {
	config   rocketmq.Config
	producer rocketmq.Producer
	consumer rocketmq.SimpleConsumer
	received map[string]*rocketmq.MessageView
}

func emit(event string, members object) {
	members["event"] = event
	line, _ := json.Marshal(members)
	fmt.Println(string(line))
}

func describe(message *rocketmq.MessageView) object {
	members := object{
		"id":         message.GetMessageId(),
		"topic":      message.GetTopic(),
		"body":       message.GetBody(),
		"tag":        message.GetTag(),
		"keys":       message.GetKeys(),
		"group":      message.GetMessageGroup(),
		"attempt":    message.GetDeliveryAttempt(),
		"properties": message.GetProperties(),
		"receivedMs": time.Now().UnixMilli(),
	}
	if due := message.GetDeliveryTimestamp(); due != nil {
		members["dueMs"] = due.UnixMilli()
	}
	return members
}

func check(message *rocketmq.MessageView) rocketmq.TransactionResolution {
	emit("check", describe(message))
	if bytes.HasPrefix(message.GetBody(), []byte("commit")) {
		return rocketmq.COMMIT
	}
	return rocketmq.ROLLBACK
}

func consume(message *rocketmq.MessageView) rocketmq.ConsumerResult {
	emit("message", describe(message))
	if bytes.HasPrefix(message.GetBody(), []byte("fail")) {
		return rocketmq.FAILURE
	}
	return rocketmq.SUCCESS
}

func subscriptions(r request) map[string]*rocketmq.FilterExpression {
	kind := rocketmq.TAG
	if r.SQL {
		kind = rocketmq.SQL92
	}
	filters := map[string]*rocketmq.FilterExpression{}
	for _, topic := range r.Topics {
		filters[topic] = rocketmq.NewFilterExpressionWithType(r.Filter, kind)
	}
	return filters
}

func (a *application) send(r request, reply object) (err error) {
	message := &rocketmq.Message{Topic: r.Topic, Body: r.Body}
	message.SetKeys(r.Keys...)
	if r.Tag != "" {
		message.SetTag(r.Tag)
	}
	if r.Group != "" {
		message.SetMessageGroup(r.Group)
	}
	if r.DueMs != 0 {
		message.SetDelayTimestamp(time.UnixMilli(r.DueMs))
	}
	for name, value := range r.Properties {
		message.AddProperty(name, value)
	}

	var receipts []*rocketmq.SendReceipt
	if r.Twice {
		if receipts, err = a.producer.Send(context.Background(), message); err != nil {
			return err
		}
		reply["firstId"] = receipts[0].MessageID
	}
	transaction := a.producer.BeginTransaction()
	if r.Transaction == "" {
		receipts, err = a.producer.Send(context.Background(), message)
	} else {
		receipts, err = a.producer.SendWithTransaction(context.Background(), message, transaction)
	}
	if err != nil {
		return err
	}
	reply["id"], reply["handle"] = receipts[0].MessageID, receipts[0].RecallHandle
	switch r.Transaction {
	case "commit":
		return transaction.Commit()
	case "rollback":
		return transaction.RollBack()
	}
	return nil
}

func (a *application) receive(invisible time.Duration, reply object) error {
	messages, err := a.consumer.Receive(context.Background(), 32, invisible)
	status, isStatus := rocketmq.AsErrRpcStatus(err)
	if isStatus && status.GetCode() == int32(protocol.Code_MESSAGE_NOT_FOUND) {
		err = nil
	}
	described := []object{}
	for _, message := range messages {
		a.received[message.GetMessageId()] = message
		described = append(described, describe(message))
	}
	reply["messages"] = described
	return err
}

func (a *application) run(r request, reply object) (err error) {
	config := a.config
	config.ConsumerGroup = r.Group
	invisible := time.Duration(r.InvisibleS) * time.Second
	switch r.Command {
	case "producer":
		a.producer, err = rocketmq.NewProducer(&config, rocketmq.WithTopics(r.Topics...),
			rocketmq.WithTransactionChecker(&rocketmq.TransactionChecker{Check: check}))
		if err != nil {
			return err
		}
		return a.producer.Start()
	case "send":
		return a.send(r, reply)
	case "recall":
		_, err = a.producer.Recall(context.Background(), r.Topic, r.Handle)
		return err
	case "simple":
		a.consumer, err = rocketmq.NewSimpleConsumer(&config,
			rocketmq.WithSimpleSubscriptionExpressions(subscriptions(r)),
			rocketmq.WithSimpleAwaitDuration(2*time.Second))
		if err != nil {
			return err
		}
		return a.consumer.Start()
	case "receive":
		return a.receive(invisible, reply)
	case "ack":
		return a.consumer.Ack(context.Background(), a.received[r.ID])
	case "hide":
		return a.consumer.ChangeInvisibleDuration(a.received[r.ID], invisible)
	case "push":
		consumer, err := rocketmq.NewPushConsumer(&config,
			rocketmq.WithPushSubscriptionExpressions(subscriptions(r)),
			rocketmq.WithPushMessageListener(&rocketmq.FuncMessageListener{Consume: consume}))
		if err != nil {
			return err
		}
		return consumer.Start()
	}
	return fmt.Errorf("unknown command %q", r.Command)
}

func main() {
	login := &credentials.SessionCredentials{}
	if len(os.Args) > 2 {
		login.AccessKey, login.AccessSecret = os.Args[2], os.Args[3]
	}
	a := application{
		config:   rocketmq.Config{Endpoint: os.Args[1], Credentials: login},
		received: map[string]*rocketmq.MessageView{},
	}
	for input := json.NewDecoder(os.Stdin); ; {
		var r request
		if input.Decode(&r) != nil {
			return
		}
		reply := object{}
		if err := a.run(r, reply); err != nil {
			reply["error"] = err.Error()
		}
		emit("reply", reply)
	}
}
