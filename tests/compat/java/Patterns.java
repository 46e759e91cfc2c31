import com.alibaba.fastjson.JSON;
import com.alibaba.fastjson.JSONObject;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.Map;
import org.apache.rocketmq.client.ClientConfig;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.consumer.listener.ConsumeConcurrentlyStatus;
import org.apache.rocketmq.client.consumer.listener.ConsumeOrderlyStatus;
import org.apache.rocketmq.client.consumer.listener.MessageListenerConcurrently;
import org.apache.rocketmq.client.consumer.listener.MessageListenerOrderly;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.producer.LocalTransactionState;
import org.apache.rocketmq.client.producer.TransactionListener;
import org.apache.rocketmq.client.producer.TransactionMQProducer;
import org.apache.rocketmq.client.utils.MessageUtil;
import org.apache.rocketmq.common.consumer.ConsumeFromWhere;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageExt;

/**
 * Like StockClient, for transactions, request and reply, and consumers that are orderly, broadcast
 * or pop. Every client in it has a connection of its own, so that tests can share the process.
 */
public final class Patterns {
    private final String address;
    private final Map<String, DefaultMQPushConsumer> members = new HashMap<>();

    private Patterns(String address) {
        this.address = address;
    }

    public static void main(String[] arguments) throws Exception {
        Patterns patterns = new Patterns(arguments[0]);
        BufferedReader input =
                new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line; (line = input.readLine()) != null; ) {
            Events.print("reply", patterns.run(JSON.parseObject(line)));
        }
        System.exit(0);
    }

    private JSONObject run(JSONObject command) throws Exception {
        switch (command.getString("command")) {
            case "transact":
                transact(command);
                break;
            case "request":
                return request(command);
            case "consume":
                consume(command);
                break;
            case "trace":
                trace(command.getString("space"));
                break;
            case "shutdown":
                members.remove(command.getString("member")).shutdown();
                break;
            default:
                throw new IllegalArgumentException("unknown command: " + command);
        }
        return new JSONObject();
    }

    private <T extends ClientConfig> T connected(T client, String instance) {
        client.setNamesrvAddr(address);
        client.setInstanceName(instance);
        client.setMqClientApiTimeout(Producer.TIMEOUT_MS);
        return client;
    }

    private <T extends DefaultMQProducer> T started(T producer) throws Exception {
        connected(producer, producer.getProducerGroup()).setSendMsgTimeout(Producer.TIMEOUT_MS);
        producer.start();
        return producer;
    }

    private static Message message(String topic, String body) {
        return new Message(topic, body.getBytes(StandardCharsets.UTF_8));
    }

    /** Each of the "messages" says what to answer at "first", and what when "checked". */
    private void transact(JSONObject command) throws Exception {
        TransactionMQProducer producer = new TransactionMQProducer(command.getString("topic"));
        producer.setTransactionListener(new TransactionListener() {
            @Override
            public LocalTransactionState executeLocalTransaction(Message message, Object unused) {
                return LocalTransactionState.valueOf(message.getUserProperty("first"));
            }

            @Override
            public LocalTransactionState checkLocalTransaction(MessageExt message) {
                Events.print("check", Events.describe(message));
                return LocalTransactionState.valueOf(message.getUserProperty("checked"));
            }
        });
        started(producer);
        for (Object each : command.getJSONArray("messages")) {
            JSONObject properties = (JSONObject) each;
            Message message = message(command.getString("topic"), properties.getString("body"));
            properties.forEach((name, value) -> message.putUserProperty(name, value.toString()));
            producer.sendMessageInTransaction(message, null);
        }
    }

    private JSONObject request(JSONObject command) throws Exception {
        String topic = command.getString("topic");
        DefaultMQProducer producer = started(new DefaultMQProducer(topic + "-asker"));
        Message question = message(topic, command.getString("body"));
        // RocketMQ may refuse a new consumer's pulls until its next heartbeat, 30 s later.
        byte[] answer = producer.request(question, 2 * Producer.TIMEOUT_MS).getBody();
        return new JSONObject().fluentPut("body", new String(answer, StandardCharsets.UTF_8));
    }

    /** By "manner": orderly, broadcast, pop or reply. A message that says "fail" fails "failures" times. */
    private void consume(JSONObject command) throws Exception {
        String member = command.getString("member");
        String topic = command.getString("topic");
        String manner = command.getString("manner");
        DefaultMQPushConsumer consumer = connected(new DefaultMQPushConsumer(topic), member);
        consumer.setConsumeFromWhere(ConsumeFromWhere.CONSUME_FROM_FIRST_OFFSET);
        consumer.setAwaitTerminationMillisWhenShutdown(Producer.TIMEOUT_MS);
        consumer.subscribe(topic, (String) command.getOrDefault("tags", "*"));
        if (manner.equals("broadcast")) {
            broadcast(consumer);
        } else if (manner.equals("pop")) { // by reflection, since 4.9 cannot pop
            consumer.getClass().getMethod("setClientRebalance", boolean.class).invoke(consumer, false);
        }

        if (manner.equals("orderly")) {
            consumer.setMaxReconsumeTimes(2);
            consumer.setSuspendCurrentQueueTimeMillis(10);
            consumer.registerMessageListener((MessageListenerOrderly) (messages, context) ->
                    succeeds(command, messages.get(0))
                            ? ConsumeOrderlyStatus.SUCCESS
                            : ConsumeOrderlyStatus.SUSPEND_CURRENT_QUEUE_A_MOMENT);
        } else {
            DefaultMQProducer replier =
                    manner.equals("reply") ? started(new DefaultMQProducer(member + "-replier")) : null;
            consumer.registerMessageListener((MessageListenerConcurrently) (messages, context) -> {
                if (replier != null) {
                    reply(replier, messages.get(0));
                }
                return succeeds(command, messages.get(0))
                        ? ConsumeConcurrentlyStatus.CONSUME_SUCCESS
                        : ConsumeConcurrentlyStatus.RECONSUME_LATER;
            });
        }
        consumer.start();
        members.put(member, consumer);
    }

    /** One delayed message from a producer to a consumer, both in a namespace and with traces. */
    @SuppressWarnings("deprecation")
    private void trace(String space) throws Exception {
        DefaultMQPushConsumer consumer = new DefaultMQPushConsumer("billing", true, null);
        connected(consumer, space).setNamespace(space);
        consumer.subscribe("orders", "*");
        consumer.registerMessageListener((MessageListenerConcurrently) (messages, context) -> {
            Events.print("message", Events.describe(messages.get(0)).fluentPut("member", space));
            return ConsumeConcurrentlyStatus.CONSUME_SUCCESS;
        });
        consumer.start();

        DefaultMQProducer producer = new DefaultMQProducer(space, true, null);
        producer.setNamespace(space);
        Message message = new Message("orders", space.getBytes(StandardCharsets.UTF_8));
        message.setDelayTimeLevel(1);
        started(producer).send(message);
    }

    /** By reflection, since the two releases keep the enum in different packages. */
    private static void broadcast(DefaultMQPushConsumer consumer) throws Exception {
        Class<?> model = DefaultMQPushConsumer.class.getMethod("getMessageModel").getReturnType();
        Object broadcasting = model.getField("BROADCASTING").get(null);
        DefaultMQPushConsumer.class.getMethod("setMessageModel", model).invoke(consumer, broadcasting);
    }

    private static boolean succeeds(JSONObject command, MessageExt message) {
        JSONObject seen = Events.describe(message).fluentPut("member", command.getString("member"));
        Events.print("message", seen);
        return !seen.getString("body").equals("fail")
                || message.getReconsumeTimes() >= command.getIntValue("failures");
    }

    private static void reply(DefaultMQProducer replier, MessageExt question) {
        byte[] answer = new String(question.getBody(), StandardCharsets.UTF_8)
                .toUpperCase()
                .getBytes(StandardCharsets.UTF_8);
        try {
            String status = replier.send(MessageUtil.createReplyMessage(question, answer))
                    .getSendStatus()
                    .name();
            Events.print("replied",
                    new JSONObject().fluentPut("topic", question.getTopic()).fluentPut("status", status));
        } catch (Exception failure) {
            failure.printStackTrace();
        }
    }
}
