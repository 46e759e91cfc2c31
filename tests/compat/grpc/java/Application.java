import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Base64;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.rocketmq.client.apis.ClientConfiguration;
import org.apache.rocketmq.client.apis.ClientConfigurationBuilder;
import org.apache.rocketmq.client.apis.ClientException;
import org.apache.rocketmq.client.apis.ClientServiceProvider;
import org.apache.rocketmq.client.apis.StaticSessionCredentialsProvider;
import org.apache.rocketmq.client.apis.consumer.ConsumeResult;
import org.apache.rocketmq.client.apis.consumer.FilterExpression;
import org.apache.rocketmq.client.apis.consumer.FilterExpressionType;
import org.apache.rocketmq.client.apis.consumer.SimpleConsumer;
import org.apache.rocketmq.client.apis.message.Message;
import org.apache.rocketmq.client.apis.message.MessageBuilder;
import org.apache.rocketmq.client.apis.message.MessageView;
import org.apache.rocketmq.client.apis.producer.Producer;
import org.apache.rocketmq.client.apis.producer.SendReceipt;
import org.apache.rocketmq.client.apis.producer.Transaction;
import org.apache.rocketmq.client.apis.producer.TransactionResolution;
import org.apache.rocketmq.shaded.com.google.gson.Gson;

/** An application on the Java SDK. tests/compat/grpc/README.md describes its commands. */
public final class Application {
    private static final ClientServiceProvider SDK = ClientServiceProvider.loadService();
    private static final Gson JSON = new Gson();

    private static final class Request {
        String command, topic, body, tag, group, transaction, handle, filter, id;
        boolean twice;
        String[] topics, keys;
        Map<String, String> properties;
        long dueMs, invisibleS;
        boolean sql;
    }

    private final ClientConfiguration configuration;
    private final Map<String, MessageView> received = new HashMap<>();
    private Producer producer;
    private SimpleConsumer consumer;

    private Application(ClientConfiguration configuration) {
        this.configuration = configuration;
    }

    public static void main(String[] args) throws IOException {
        ClientConfigurationBuilder builder = ClientConfiguration.newBuilder()
                .setEndpoints(args[0])
                .setRequestTimeout(Duration.ofSeconds(10));
        if (args.length > 1) {
            builder.setCredentialProvider(new StaticSessionCredentialsProvider(args[1], args[2]));
        }
        Application application = new Application(builder.build());
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in, UTF_8));
        for (String line; (line = input.readLine()) != null; ) {
            Map<String, Object> reply = new HashMap<>();
            try {
                application.run(JSON.fromJson(line, Request.class), reply);
            } catch (ClientException | RuntimeException error) {
                for (Throwable cause = error; cause != null; cause = cause.getCause()) {
                    reply.merge("error", cause.toString(), (outer, inner) -> outer + ": " + inner);
                }
            }
            emit("reply", reply);
        }
    }

    private void run(Request request, Map<String, Object> reply) throws ClientException {
        Duration invisible = Duration.ofSeconds(request.invisibleS);
        switch (request.command) {
            case "producer" -> producer = SDK.newProducerBuilder()
                    .setClientConfiguration(configuration)
                    .setTopics(request.topics)
                    .setTransactionChecker(Application::check)
                    .build();
            case "send" -> send(request, reply);
            case "recall" -> producer.recallMessage(request.topic, request.handle);
            case "simple" -> consumer = SDK.newSimpleConsumerBuilder()
                    .setClientConfiguration(configuration)
                    .setConsumerGroup(request.group)
                    .setSubscriptionExpressions(subscriptions(request))
                    .setAwaitDuration(Duration.ofSeconds(2))
                    .build();
            case "receive" -> reply.put("messages", receive(invisible));
            case "ack" -> consumer.ack(received.get(request.id));
            case "hide" -> consumer.changeInvisibleDuration(received.get(request.id), invisible);
            case "push" -> SDK.newPushConsumerBuilder()
                    .setClientConfiguration(configuration)
                    .setConsumerGroup(request.group)
                    .setSubscriptionExpressions(subscriptions(request))
                    .setMessageListener(Application::consume)
                    .build();
            default -> throw new IllegalArgumentException("unknown command " + request.command);
        }
    }

    private void send(Request request, Map<String, Object> reply) throws ClientException {
        MessageBuilder message = SDK.newMessageBuilder()
                .setTopic(request.topic)
                .setBody(Base64.getDecoder().decode(request.body))
                .setKeys(request.keys);
        if (!request.tag.isEmpty()) {
            message.setTag(request.tag);
        }
        if (!request.group.isEmpty()) {
            message.setMessageGroup(request.group);
        }
        if (request.dueMs != 0) {
            message.setDeliveryTimestamp(request.dueMs);
        }
        request.properties.forEach(message::addProperty);

        Message built = message.build();
        if (request.twice) {
            reply.put("firstId", producer.send(built).getMessageId().toString());
        }
        SendReceipt receipt;
        if (request.transaction.isEmpty()) {
            receipt = producer.send(built);
        } else {
            Transaction transaction = producer.beginTransaction();
            receipt = producer.send(built, transaction);
            if (request.transaction.equals("commit")) {
                transaction.commit();
            } else if (request.transaction.equals("rollback")) {
                transaction.rollback();
            }
        }
        reply.put("id", receipt.getMessageId().toString());
        reply.put("handle", receipt.getRecallHandle());
    }

    private List<Object> receive(Duration invisible) throws ClientException {
        List<Object> described = new ArrayList<>();
        for (MessageView message : consumer.receive(32, invisible)) {
            received.put(message.getMessageId().toString(), message);
            described.add(describe(message));
        }
        return described;
    }

    private static Map<String, FilterExpression> subscriptions(Request request) {
        FilterExpressionType kind =
                request.sql ? FilterExpressionType.SQL92 : FilterExpressionType.TAG;
        Map<String, FilterExpression> filters = new HashMap<>();
        for (String topic : request.topics) {
            filters.put(topic, new FilterExpression(request.filter, kind));
        }
        return filters;
    }

    private static TransactionResolution check(MessageView message) {
        emit("check", describe(message));
        boolean commits = UTF_8.decode(message.getBody()).toString().startsWith("commit");
        return commits ? TransactionResolution.COMMIT : TransactionResolution.ROLLBACK;
    }

    private static ConsumeResult consume(MessageView message) {
        emit("message", describe(message));
        boolean fails = UTF_8.decode(message.getBody()).toString().startsWith("fail");
        return fails ? ConsumeResult.FAILURE : ConsumeResult.SUCCESS;
    }

    private static Map<String, Object> describe(MessageView message) {
        Map<String, Object> members = new HashMap<>();
        members.put("id", message.getMessageId().toString());
        members.put("topic", message.getTopic());
        members.put("body", UTF_8.decode(Base64.getEncoder().encode(message.getBody())).toString());
        members.put("tag", message.getTag().orElse(null));
        members.put("keys", new ArrayList<>(message.getKeys()));
        members.put("group", message.getMessageGroup().orElse(null));
        members.put("dueMs", message.getDeliveryTimestamp().orElse(null));
        members.put("attempt", message.getDeliveryAttempt());
        members.put("properties", message.getProperties());
        members.put("receivedMs", System.currentTimeMillis());
        return members;
    }

    private static void emit(String event, Map<String, Object> members) {
        members.put("event", event);
        System.out.println(JSON.toJson(members));
    }
}
