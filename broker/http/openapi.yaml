openapi: 3.1.0
info:
  title: DueMQ
  version: "1"
  description: |
    Schedule, move, cancel and receive delayed messages. A success means that the change is on the
    disk of every node that is in sync. An unknown parameter or member is refused. Later releases may
    add members to responses. Times that end in `Ms` are milliseconds since 1970.
servers:
  - url: http://127.0.0.1:9877
security:
  - {}
  - basic: []

paths:
  /health:
    get:
      operationId: checkAlive
      summary: Whether the node's event loop runs
      security: []
      responses: &probe
        "200": {description: It does, content: {text/plain: {schema: {type: string}}}}
        "503": {description: It does not, content: {text/plain: {schema: {type: string}}}}
  /health/master:
    get:
      operationId: checkMaster
      summary: Whether the node takes sends
      security: []
      responses: *probe
  /metrics:
    get:
      operationId: getMetrics
      summary: Metrics for Prometheus
      responses:
        "200": {description: The metrics, content: {text/plain: {schema: {type: string}}}}
        default: &error {$ref: "#/components/responses/Error"}

  /v1:
    get:
      operationId: listRoutes
      summary: The routes, and the names that each takes
      responses:
        "200":
          description: The routes
          content: {application/json: {schema: {$ref: "#/components/schemas/Routes"}}}
        default: *error
  /v1/openapi.yaml:
    get:
      operationId: getOpenApi
      summary: This file
      responses:
        "200": {description: This file, content: {application/yaml: {schema: {type: string}}}}
        default: *error
  /v1/status:
    get:
      operationId: getStatus
      summary: The node's counts, log and disk
      responses:
        "200":
          description: The status
          content: {application/json: {schema: {$ref: "#/components/schemas/Status"}}}
        default: *error
  /v1/cluster:
    get:
      operationId: getCluster
      summary: The node's place in its group, and the other groups
      responses:
        "200":
          description: Its place
          content: {application/json: {schema: {$ref: "#/components/schemas/Cluster"}}}
        default: *error
  /v1/cluster/rebalance:
    post:
      operationId: rebalance
      summary: Begin to spread every topic's keys over all broker groups
      responses: &moveBegun
        "200":
          description: It has begun, and goes on by itself. `moves` in /v1/cluster shows its progress
          content: {application/json: {schema: {$ref: "#/components/schemas/Moves"}}}
        default: *error
  /v1/cluster/drain:
    post:
      operationId: drain
      summary: Begin to empty a broker group, and to take it out of the cluster
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [brokerName]
              properties:
                brokerName: {type: string}
                force: {type: boolean, description: Give up a group that is gone for good and all its timers}
      responses: *moveBegun
  /v1/cluster/health:
    get:
      operationId: getHealth
      summary: Ask every node, and give the verdict of `duectl health`
      responses:
        "200":
          description: The verdict, whatever it is. What other nodes have said is up to a second old
          content: {application/json: {schema: {$ref: "#/components/schemas/Health"}}}
        default: *error
  /v1/cluster/rates:
    get:
      operationId: getClusterRates
      summary: Rates and lateness of the masters, whichever node is asked
      responses:
        "200":
          description: The rates
          content: {application/json: {schema: {$ref: "#/components/schemas/Rates"}}}
        default: *error
  /v1/rights:
    get:
      operationId: getRights
      summary: Who the caller is, and what it may do
      parameters:
        - {name: topic, in: query, schema: {type: string}}
        - {name: group, in: query, schema: {type: string}}
      responses:
        "200":
          description: Its rights
          content: {application/json: {schema: {$ref: "#/components/schemas/Rights"}}}
        default: *error
  /v1/rates:
    get:
      operationId: getRates
      summary: Rates and lateness; or one topic's rates
      parameters:
        - &optionalTopic {name: topic, in: query, schema: {type: string}}
      responses:
        "200":
          description: The rates
          content: {application/json: {schema: {$ref: "#/components/schemas/Rates"}}}
        default: *error
  /v1/counts:
    get:
      operationId: countTimers
      summary: Count the pending timers of one topic or of all, by due time
      parameters:
        - *optionalTopic
        - name: edges
          in: query
          description: Up to 64 rising times in milliseconds, joined by commas
          schema: {type: string}
        - &prefix {name: prefix, in: query, description: Only timers whose key starts with this, schema: {type: string}}
        - &tag {name: tag, in: query, description: Only timers with this tag, schema: {type: string}}
        - &fromMs {name: fromMs, in: query, schema: {type: integer}}
        - &untilMs {name: untilMs, in: query, description: Not included, schema: {type: integer}}
        - &within {name: within, in: query, description: "In place of untilMs, a duration from now, such as 7d", schema: {type: string}}
      responses:
        "200":
          description: Before the first edge, between each two, and from the last on
          content: {application/json: {schema: {$ref: "#/components/schemas/Counts"}}}
        default: *error
  /v1/preview:
    post:
      operationId: previewRule
      summary: Show when a repeat would fire, without scheduling it
      requestBody:
        content:
          application/json:
            schema:
              allOf:
                - $ref: "#/components/schemas/When"
                - $ref: "#/components/schemas/Rule"
                - properties:
                    key: {type: string, description: Adds the jitter that a repeat with this key gets}
                    count: {type: integer, minimum: 1, maximum: 100, default: 5}
      responses:
        "200":
          description: Its first times
          content:
            application/json:
              schema: {type: object, required: [nextMs], properties: {nextMs: {type: array, items: {type: integer}}}}
        default: *error

  /v1/topics:
    get:
      operationId: listTopics
      summary: List topics, 1,000 at a time
      parameters:
        - &from {name: from, in: query, description: The `next` of the page before, schema: {type: integer}}
      responses:
        "200":
          description: A page
          content: {application/json: {schema: {$ref: "#/components/schemas/Topics"}}}
        default: *error
  /v1/topics/{topic}:
    parameters:
      - &topic {name: topic, in: path, required: true, schema: {type: string}}
    get:
      operationId: getTopic
      summary: Show a topic and its queues
      responses:
        "200":
          description: The topic
          content: {application/json: {schema: {$ref: "#/components/schemas/Topic"}}}
        default: *error
    put:
      operationId: setTopic
      summary: Create or reshape a topic. Topics also appear on first use
      description: In an existing topic what is left out stays, and every queue stays readable
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                queues: {type: integer, minimum: 1, maximum: 1024, default: 4}
                permissions: {type: integer, default: 6, description: 2 to write and 4 to read}
      responses: &done
        "204": {description: Done}
        default: *error
    patch:
      operationId: controlTopic
      summary: Pause or resume a topic's timers, or set their rate or default expiry
      description: What is left out stays
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                paused: {type: boolean, description: Timers that fall due stay pending}
                rate: {type: integer, minimum: 0, maximum: 1000000, description: Timers a second in the whole cluster; 0 for no limit}
                expire: {type: string, examples: [1h, none], description: For messages that have no `expire` of their own}
      responses: *done
    delete:
      operationId: deleteTopic
      summary: Delete a topic with its messages, if it exists
      parameters:
        - name: force
          in: query
          description: Also drop its pending timers. Without this, a topic that has any gets 409 `conflict`
          schema: {type: boolean, default: false}
      responses: *done

  /v1/topics/{topic}/messages:
    parameters: [*topic]
    post:
      operationId: send
      summary: Send a message, now or later
      requestBody:
        content:
          application/json:
            schema:
              allOf:
                - $ref: "#/components/schemas/Sending"
                - properties: {key: {type: string, description: Replaces the timer with this key}}
      responses: &sent
        "200":
          description: Accepted
          content: {application/json: {schema: {$ref: "#/components/schemas/Sent"}}}
        default: *error
  /v1/topics/{topic}/bulk/send:
    parameters: [*topic]
    post:
      operationId: sendMany
      summary: Send up to 1,000 messages, with a result for each
      requestBody:
        content:
          application/json:
            schema:
              required: [items]
              properties:
                items:
                  type: array
                  maxItems: 1000
                  items: {allOf: [{$ref: "#/components/schemas/Sending"}, {properties: {key: {type: string}}}]}
      responses: &results
        "200":
          description: Each item has a result, which may be a failure
          content: {application/json: {schema: {$ref: "#/components/schemas/Results"}}}
        default: *error
  /v1/topics/{topic}/bulk/cancel:
    parameters: [*topic]
    post:
      operationId: cancelEach
      summary: Cancel up to 1,000 timers by key or handle, with a result for each
      requestBody:
        content:
          application/json:
            schema:
              required: [items]
              properties:
                items:
                  type: array
                  maxItems: 1000
                  items:
                    properties:
                      key: {type: string}
                      handle: {type: string, description: In place of `key`}
                      id: {type: string, description: With `key`; repeating the item then succeeds again}
      responses: *results
  /v1/topics/{topic}/timers:
    parameters: [*topic]
    get:
      operationId: listTimers
      summary: List pending timers in firing order
      parameters:
        - *prefix
        - *tag
        - *fromMs
        - *untilMs
        - *within
        - {name: cursor, in: query, description: That of the page before, schema: {type: string}}
        - &limit {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 100}}
        - {name: bodies, in: query, schema: {type: boolean, default: false}}
        - {name: key, in: query, description: List only the timer with this key, schema: {type: string}}
      responses:
        "200":
          description: A page. One with a cursor is not the last, even if it is short or empty
          content: {application/json: {schema: {$ref: "#/components/schemas/Timers"}}}
        default: *error
    delete:
      operationId: cancelTimers
      summary: Cancel all the pending timers that a prefix, a tag or a range finds
      parameters: &inBulk
        - *prefix
        - *tag
        - *fromMs
        - *untilMs
        - *within
        - {name: all, in: query, description: Needed if nothing else narrows the request, schema: {type: boolean, default: false}}
        - {name: dryRun, in: query, description: Only count them, schema: {type: boolean, default: false}}
      responses: &changed
        "200":
          description: Done
          content: {application/json: {schema: {$ref: "#/components/schemas/Changed"}}}
        default: *error
  /v1/topics/{topic}/fire:
    parameters: [*topic]
    post:
      operationId: fireTimers
      summary: Fire now, in order, all the timers that a prefix, a tag or a range finds
      parameters: *inBulk
      responses: *changed
  /v1/topics/{topic}/timers/{key}/history:
    parameters:
      - *topic
      - {name: key, in: path, required: true, description: 1 to 256 bytes, schema: {type: string}}
    get:
      operationId: getHistory
      summary: Show what became of a key
      responses:
        "200":
          description: Its last 100 events within the retention time; none if the key is unknown
          content: {application/json: {schema: {$ref: "#/components/schemas/History"}}}
        default: *error
  /v1/topics/{topic}/timers/{key}:
    parameters:
      - *topic
      - {name: key, in: path, required: true, description: 1 to 256 bytes, schema: {type: string}}
    put:
      operationId: schedule
      summary: Schedule a message, in place of any that is pending with this key
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/Sending"}}}
      responses: *sent
    get:
      operationId: getTimer
      summary: Show a pending timer with its body
      responses: &timer
        "200":
          description: The timer
          content: {application/json: {schema: {$ref: "#/components/schemas/Timer"}}}
        default: *error
    patch:
      operationId: moveTimer
      summary: Move or fire a pending timer, change its rule, or skip an occurrence
      requestBody: &move
        content:
          application/json:
            schema:
              allOf:
                - $ref: "#/components/schemas/When"
                - $ref: "#/components/schemas/Rule"
                - description: A member of the rule replaces the repeat's own. `none` removes it, and so does 0 for `times`
                  properties:
                    fire: {type: boolean, description: Now; a repeat keeps its plan}
                    skip: {type: boolean, description: Leave out a repeat's next occurrence}
      responses: &moved
        "200":
          description: Moved. The old handle is no longer pending
          content: {application/json: {schema: {$ref: "#/components/schemas/Moved"}}}
        default: *error
    delete:
      operationId: cancelTimer
      summary: Cancel a timer. After 204 it is never delivered; `not_pending` stopped nothing
      parameters:
        - name: id
          in: query
          description: Unique to this cancel. For an hour, repeating it gives 204 and stops nothing more
          schema: {type: string}
      responses: *done
  /v1/topics/{topic}/handles/{handle}:
    parameters:
      - *topic
      - {name: handle, in: path, required: true, schema: {type: string}}
    get:
      operationId: getTimerByHandle
      summary: Show a pending timer with its body
      responses: *timer
    patch:
      operationId: moveTimerByHandle
      summary: Move or fire a pending timer, change its rule, or skip an occurrence
      requestBody: *move
      responses: *moved
    delete:
      operationId: cancelTimerByHandle
      summary: Cancel a timer. For an hour, repeating it gives 204 again
      responses: *done

  /v1/topics/{topic}/groups/{group}/receive:
    parameters:
      - *topic
      - &group {name: group, in: path, required: true, schema: {type: string}}
    post:
      operationId: receive
      summary: Receive messages. Each comes again after its invisible time, unless acknowledged
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                max: {type: integer, minimum: 1, maximum: 32, default: 1}
                wait: {type: string, default: 0s, description: For the first message; up to 30s}
                invisible: &invisible {type: string, default: 30s}
                tags: {type: string, examples: [paid || sent], description: The group skips other messages}
                sql: {type: string, examples: [amount > 100], description: An SQL92 filter in place of tags}
      responses:
        "200":
          description: Perhaps none
          content: {application/json: {schema: {$ref: "#/components/schemas/Received"}}}
        default: *error
  /v1/topics/{topic}/groups/{group}/bulk/ack:
    parameters: [*topic, *group]
    post:
      operationId: acknowledgeMany
      summary: Acknowledge up to 1,000 messages, with a result for each
      requestBody:
        content:
          application/json:
            schema:
              required: [items]
              properties:
                items: {type: array, maxItems: 1000, items: {required: [receipt], properties: {receipt: {type: string}}}}
      responses: *results
  /v1/topics/{topic}/groups/{group}/receipts/{receipt}:
    parameters:
      - *topic
      - *group
      - {name: receipt, in: path, required: true, schema: {type: string}}
    delete:
      operationId: acknowledge
      summary: Acknowledge a message. `not_pending` if its invisible time is over
      responses: *done
    patch:
      operationId: extend
      summary: Hide a message for longer, or report its failure. Give one of invisible, retry and dead
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                invisible: *invisible
                retry: {type: boolean, description: "Again after the group's back-off, or dead if no retry is left"}
                dead: {type: boolean, description: Make it a dead letter now}
                reason: {type: string, description: Why it failed; the first 256 bytes are kept}
      responses:
        "200":
          description: Only the new receipt is good. A dead letter has none
          content:
            application/json:
              schema:
                type: object
                properties: {receipt: {type: string}, invisibleMs: {type: integer}, dead: {type: boolean}}
        default: *error

  /v1/callbacks:
    get:
      operationId: listCallbacks
      summary: List the callbacks of the file and those made by request
      responses:
        "200":
          description: All of them
          content:
            application/json:
              schema:
                type: object
                allOf: [{$ref: "#/components/schemas/Gathered"}]
                required: [callbacks]
                properties: {callbacks: {type: array, items: {$ref: "#/components/schemas/Callback"}}}
        default: *error
  /v1/callbacks/{name}:
    parameters:
      - &callbackName {name: name, in: path, required: true, schema: {type: string, maxLength: 48}}
    get:
      operationId: getCallback
      summary: Show a callback's settings, state, figures and last failure
      responses: &callback
        "200":
          description: The callback
          content: {application/json: {schema: {$ref: "#/components/schemas/Callback"}}}
        default: *error
    put:
      operationId: putCallback
      summary: Make a callback, or replace its settings. A new one's secret is shown only here
      requestBody:
        content:
          application/json:
            schema:
              allOf:
                - $ref: "#/components/schemas/CallbackKeys"
                - required: [topic, url]
                  properties:
                    from: {enum: [beginning, now], default: beginning, description: Counts only when it is made}
                    definition: {type: string, description: Only nodes give it; they copy a callback to other broker groups with it}
      responses: *callback
    patch:
      operationId: changeCallback
      summary: Change some of a callback's settings, or pause or resume it
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/CallbackKeys"}}}
      responses: *callback
    delete:
      operationId: deleteCallback
      summary: Delete a callback and its consumer group, if it exists
      responses: *done
  /v1/callbacks/{name}/rotate:
    parameters: [*callbackName]
    post:
      operationId: rotateCallbackSecret
      summary: Give a callback a new secret, and sign with both for a time
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                overlap: {type: string, default: 1d, description: Up to 30d}
                secret: {type: string, description: By default the broker makes one}
      responses: *callback

  /v1/groups:
    get:
      operationId: listGroups
      summary: List consumer groups, 1,000 at a time
      parameters: [*from]
      responses:
        "200":
          description: A page
          content: {application/json: {schema: {$ref: "#/components/schemas/Groups"}}}
        default: *error
  /v1/groups/{group}:
    parameters: [*group]
    get:
      operationId: getGroup
      summary: Show a group with its members, subscriptions and queues
      responses:
        "200":
          description: The group
          content: {application/json: {schema: {$ref: "#/components/schemas/Group"}}}
        default: *error
    patch:
      operationId: controlGroup
      summary: Pause a group, set its retries and back-off, or replay. It is created if need be
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                paused: {type: boolean, description: Its consumers wait and get nothing}
                retries: {type: integer, minimum: 0, description: How often a failed message comes again}
                backoff: {type: string, description: "Before the first retry, then doubling; 0s for the delay levels"}
                backoffMs: {type: integer}
                backoffMax: {type: string, description: The longest back-off; by default 2h}
                backoffMaxMs: {type: integer}
                replayFrom: {type: string, description: "A time with its zone, `beginning` or `end`"}
                replayFromMs: {type: integer}
                topic: {type: string, description: Replay only this topic}
      responses:
        "200":
          description: The group afterwards
          content: {application/json: {schema: {$ref: "#/components/schemas/Group"}}}
        "204": {description: "The change is made, but the group could not be shown"}
        default: *error
    delete:
      operationId: deleteGroup
      summary: Delete a group and its offsets, if it exists
      responses: *done
  /v1/groups/{group}/dead-letters:
    parameters: [*group]
    get:
      operationId: listDeadLetters
      summary: List dead letters, oldest first
      parameters:
        - {name: fromOffset, in: query, description: By default `firstOffset`, schema: {type: integer}}
        - *limit
        - {name: queue, in: query, description: "If the topic was given several. By default all, or 0 with `fromOffset`", schema: {type: integer}}
        - {name: key, in: query, description: Only those with this key, schema: {type: string}}
        - {name: cursor, in: query, description: From the page before, schema: {type: string}}
      responses:
        "200":
          description: A page, which is the last unless it has a `cursor`
          content: {application/json: {schema: {$ref: "#/components/schemas/DeadLetters"}}}
        default: *error
  /v1/groups/{group}/dead-letters/resend:
    parameters: [*group]
    post:
      operationId: resendDeadLetters
      summary: Give dead letters to this group again, each once; by default all
      requestBody: &clear
        content:
          application/json:
            schema:
              type: object
              properties:
                untilOffset: {type: integer, description: Not included; by default all}
                queue: {type: integer, description: "By default all, or 0 with offsets"}
                key: {type: string, description: Only those with this key}
                ids: {type: array, items: {type: string}, minItems: 1, maxItems: 200}
                offsets: {type: array, items: {type: integer}, minItems: 1, maxItems: 200}
      responses: &cleared
        "200":
          description: Unless `done`, time ran out; ask again for the rest
          content: {application/json: {schema: {$ref: "#/components/schemas/Cleared"}}}
        default: *error
  /v1/groups/{group}/dead-letters/discard:
    parameters: [*group]
    post:
      operationId: discardDeadLetters
      summary: Give up dead letters; by default all
      requestBody: *clear
      responses: *cleared

components:
  securitySchemes:
    basic: {type: http, scheme: basic, description: A user's accessKey and secretKey}
  responses:
    Error:
      description: |
        400 `invalid`; 401 `unauthorized`; 403 `forbidden`; 404 `not_found` or `not_pending`;
        405 `wrong_method`; 409 `conflict`; 413 `too_large`; 415 `wrong_type`; 421 `wrong_group`;
        431 `too_large`; 500 `internal`;
        503 `not_master` or `unavailable`, after which it is safe to ask again;
        504 `no_answer`, after which the request may or may not have taken effect.
      content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}

  schemas:
    Error:
      type: object
      required: [error, message]
      properties:
        error:
          enum: [invalid, unauthorized, forbidden, not_found, not_pending, wrong_method, conflict,
                 too_large, wrong_type, wrong_group, internal, not_master, unavailable, no_answer]
        message: &text {type: string}
        brokerName: {type: string, description: With `wrong_group` or `not_master` the broker group to ask}
        httpAddress: {type: string, examples: ["10.0.0.2:9877"], description: "The HTTP port of that group's master, if it is known"}
        addresses: &addresses {type: array, items: *text, description: With `wrong_group` the main ports of its nodes}
    Gathered:
      type: object
      description: With several broker groups an answer is of all of them, unless it has these
      properties:
        partial: {const: true, description: Some timers or messages may not be counted or listed}
        missing: {type: array, items: *text, description: The broker groups that have not answered}

    When:
      type: object
      description: At most one. A past time means now; the limit is ten years ahead. In every request a null member counts as absent
      properties:
        delay: {type: string, examples: [90s, 1h30m, 7d]}
        delayMs: &integer {type: integer}
        at: {type: string, examples: ["2027-01-01T09:00:00+01:00"], description: RFC 3339 or another form of docs/reference/times.md; needs a zone}
        dueMs: *integer
    Rule:
      type: object
      properties:
        every: {type: string, examples: [15s], description: Repeat; needs a key}
        cron: {type: string, examples: ["0 9 * * MON-FRI"], description: Repeat; needs a key}
        zone: {type: string, default: UTC, description: Of `cron`}
        times: {type: integer, description: Stop after so many deliveries}
        start: {type: string, description: A time as for `at`; the repeat has no occurrence before it}
        until: {type: string, description: The same; it has none after it}
        missed: {type: string, default: one, examples: [all], description: How many missed occurrences are delivered}
        jitter: {type: string, examples: [10m], description: Adds up to this much; also without a repeat}
        expire: {type: string, examples: [1h], description: Not delivered later than this after its due time; also without a repeat}
    Sending:
      allOf:
        - $ref: "#/components/schemas/When"
        - $ref: "#/components/schemas/Rule"
        - properties:
            keep: {type: boolean, description: If the key is pending then leave that timer and drop this}
            ifPending: {type: string, default: replace, examples: [keep, update], description: With `update` a timer whose schedule is written as before keeps its time}
            id: {type: string, description: By default the broker makes one}
            tag: *text
            queue: {type: integer, description: By default any. Order holds within a queue}
            properties: &properties {type: object, additionalProperties: *text}
            body: {type: string, description: Up to 4 MB}
            bodyBase64: {type: string, contentEncoding: base64, description: In place of `body`}
    Sent:
      type: object
      required: [id]
      properties:
        id: *text
        handle: {type: string, description: If it is a timer}
        dueMs: {type: integer, description: If it is a timer and was not dropped}
        kept: {const: true, description: It was dropped for a pending one with another id; the handle is that one's}
        ended: {const: true, description: "It declared a repeat that has no occurrence left, so the key has no timer"}
        duplicate: {const: true, description: It was a resend and changed nothing; the rest is the first's answer}
    Results:
      type: object
      required: [results, failed]
      properties:
        failed: {type: integer, description: How many results have a status of 400 or more}
        results:
          type: array
          description: In the order of the items. Each is the status and the answer that the item would get as a request of its own
          items:
            allOf:
              - {required: [status], properties: {status: *integer}}
              - {properties: {id: *text, handle: *text, dueMs: *integer, kept: {const: true}, ended: {const: true}, duplicate: {const: true}}}
              - {properties: {error: *text, message: *text, brokerName: *text, httpAddress: *text, addresses: *addresses}}
    Changed:
      type: object
      required: [count]
      properties:
        count: {type: integer, description: "How many timers were cancelled or fired, or with dryRun would be"}
    History:
      type: object
      required: [events, groups]
      properties:
        events:
          type: array
          description: Oldest first
          items:
            type: object
            required: [event, atMs]
            properties:
              event: {enum: [scheduled, moved, replaced, cancelled, fired, expired, dead]}
              atMs: {type: integer}
              dueMs: {type: integer, description: "When the timer is due from then on, or was due"}
              id: {type: string, description: "Of the request if it had one, and otherwise of the message"}
              user: {type: string, description: Who asked}
              group: {type: string, description: The consumer group for which it died or expired}
              reason: {type: string}
              queue: {type: integer, description: Of a firing}
              offset: {type: integer, description: Of a firing}
        groups:
          type: array
          description: How far each consumer group has got with the last firing
          items:
            type: object
            required: [group, state]
            properties:
              group: {type: string}
              state: {enum: [waiting, in_flight, done, dead, expired]}
    Moved:
      type: object
      required: [handle, dueMs]
      properties: {handle: *text, dueMs: *integer}

    Message:
      type: object
      required: [topic, queue, properties]
      properties:
        id: {type: string, description: The same in every attempt; each occurrence of a repeat has its own}
        topic: *text
        queue: *integer
        key: *text
        tag: *text
        dueMs: *integer
        expiresMs: {type: integer, description: The last time at which it may be delivered}
        properties: *properties
        body: {type: string, description: If it is UTF-8}
        bodyBase64: {type: string, contentEncoding: base64, description: Otherwise}
        compression:
          enum: [zlib, LZ4, zstd, unknown]
          description: If the producer compressed the body and it is damaged or too large to inflate
    Timer:
      allOf:
        - $ref: "#/components/schemas/Message"
        - required: [handle, dueMs, bodyBytes]
          properties:
            handle: *text
            bodyBytes: {type: integer, description: As stored}
            every: *text
            cron: *text
            zone: *text
            times: {type: integer, description: Deliveries that are left}
            start: *text
            until: *text
            missed: *text
            jitter: *text
            jittered: {const: true, description: Its times include the jitter}
            expire: *text
            nextMs: {type: array, items: *integer, description: Up to five coming occurrences of a repeat}
            held: {const: true, description: It is due and waits for its topic's pause or rate}
            damaged: {const: true, description: Only its time and its key could be read from the disk}
    Timers:
      type: object
      allOf: &gathered [{$ref: "#/components/schemas/Gathered"}]
      required: [timers]
      properties:
        timers: {type: array, items: {$ref: "#/components/schemas/Timer"}}
        cursor: *text
    Delivery:
      description: Also the body of a callback
      allOf:
        - $ref: "#/components/schemas/Message"
        - required: [attempt]
          properties:
            attempt: {type: integer, minimum: 1}
            reason: {type: string, description: What was reported of the attempt before}
    CallbackKeys:
      type: object
      properties:
        topic: {type: string, description: Cannot be changed}
        url: {type: string, description: Its host must be in the setting callback-hosts}
        tags: {type: string, default: "*"}
        headers: {type: object, additionalProperties: *text, description: Replaces all extra headers}
        rate: {type: integer, default: 0, description: Posts a second for the whole cluster; 0 for no limit}
        timeout: {type: string, default: 10s}
        concurrency: {type: integer, default: 8}
        retries: {type: integer, default: 16}
        backOff: {type: string, default: 5s}
        back-off: {type: string, description: "`backOff`, as the callbacks file spells it"}
        paused: {type: boolean, description: Stays as it is unless it is given}
        secret: {type: string, description: By default the broker makes one for a new callback}
    Callback:
      type: object
      allOf: *gathered
      required: [name, source, state, topic, host, taken, refused, unanswered]
      properties:
        name: *text
        source: {enum: [file, request]}
        state: {enum: [running, paused, waiting, failing, blocked]}
        secret: {type: string, description: Only in the answer to the request that generated it}
        oldSecretUntilMs: *integer
        topic: *text
        host: *text
        url: {type: string, description: Shown only to an admin}
        headerNames: {type: array, items: *text}
        tags: *text
        from: {enum: [beginning, now]}
        rate: *integer
        timeout: *text
        concurrency: *integer
        retries: *integer
        backOff: *text
        paused: {type: boolean}
        taken: {type: integer, description: Posts since the master started; as are the next two}
        refused: *integer
        unanswered: *integer
        posting: {type: integer, description: Posts under way}
        failuresInARow: *integer
        resumesMs: {type: integer, description: Nothing is posted before then}
        lastFailure:
          type: object
          required: [atMs, reason]
          properties: {atMs: *integer, reason: *text, status: *integer}
    Received:
      type: object
      allOf: *gathered
      required: [messages]
      properties:
        messages:
          type: array
          items:
            allOf:
              - $ref: "#/components/schemas/Delivery"
              - {required: [receipt], properties: {receipt: *text, brokerName: *text}}
    DeadLetters:
      type: object
      allOf: *gathered
      required: [letters, firstOffset, nextOffset, maxOffset]
      properties:
        letters:
          type: array
          items:
            allOf:
              - $ref: "#/components/schemas/Message"
              - required: [offset, diedMs, attempts]
                properties: {offset: *integer, diedMs: *integer, attempts: *integer, reason: *text, brokerName: *text}
        firstOffset: &first {type: integer, description: Those before it have been resent or discarded}
        cursor: *text
        nextOffset: *integer
        maxOffset: *integer
    Cleared:
      type: object
      allOf: *gathered
      required: [count, firstOffset, done]
      properties: {count: *integer, firstOffset: *first, done: &flag {type: boolean}}

    TimerCounts:
      type: object
      required: [pending, accepted, finished, cancelled, replaced, dropped]
      properties: {pending: *integer, accepted: *integer, finished: *integer, cancelled: *integer,
                   replaced: *integer, expired: *integer, dropped: *integer,
                   given: *integer, taken: *integer,
                   held: {type: integer, description: Pending and due but waiting for a pause or rate. Only for one topic}}
    Counts:
      type: object
      allOf: *gathered
      required: [counts]
      properties: {counts: &integers {type: array, items: *integer}}
    Topic:
      type: object
      allOf: *gathered
      required: [name, readQueues, writeQueues, permissions, messages, timers]
      properties:
        name: *text
        readQueues: *integer
        writeQueues: *integer
        permissions: *integer
        paused: *flag
        rate: *integer
        expire: *text
        messages: {type: integer, description: What its queues still hold}
        timers: {$ref: "#/components/schemas/TimerCounts"}
        queues:
          type: array
          items: {type: object, properties: {brokerName: *text, queue: *integer, minOffset: *integer, maxOffset: *integer}}
    Topics:
      type: object
      allOf: *gathered
      required: [topics]
      properties:
        topics: {type: array, items: {$ref: "#/components/schemas/Topic"}}
        next: *integer
    Group:
      type: object
      allOf: *gathered
      required: [name, online, lag, unacknowledged, deadLetters]
      properties:
        name: *text
        online: {type: integer, description: Members on the main port}
        lag: *integer
        unacknowledged: *integer
        oldestWaitingMs: {type: integer, description: The age of the oldest message in its lag}
        retrying: {type: integer, description: "Messages that wait for a retry, or are in one"}
        expired: {type: integer, description: Messages that had expired when its consumers came to them}
        paused: {type: boolean}
        retries: *integer
        backoffMs: *integer
        backoffMaxMs: *integer
        deadLetters: {type: integer, description: Neither resent nor discarded}
        held: {type: integer, description: About how many messages are kept for it past retention}
        dropped: {type: integer, description: Messages that were deleted while it was owed them}
        members: {type: array, items: {type: object, properties: {clientId: *text, address: *text}}}
        subscriptions: {type: array, items: {type: object, properties: {topic: *text, expression: *text}}}
        queues:
          type: array
          items:
            type: object
            properties: {brokerName: *text, topic: *text, queue: *integer, offset: *integer, maxOffset: *integer, lag: *integer,
                         dead: {type: boolean, description: A queue of its dead letters. The group's lag leaves it out}}
    Groups:
      type: object
      allOf: *gathered
      required: [groups]
      properties:
        groups: {type: array, items: {$ref: "#/components/schemas/Group"}}
        next: *integer

    Status:
      type: object
      allOf: *gathered
      required: [version, cluster, brokerName, io, uptimeMs, nowMs, connections, topics, groups,
                 timers, window, log, disk]
      properties:
        version: *text
        cluster: *text
        brokerName: *text
        io: *text
        uptimeMs: *integer
        nowMs: *integer
        connections: *integer
        topics: *integer
        groups: *integer
        timers: {$ref: "#/components/schemas/TimerCounts"}
        transactions: {type: object, properties: {open: *integer}}
        window: {type: object, properties: {timers: *integer, bytes: *integer}}
        log:
          type: object
          properties: {start: *integer, checkpointed: *integer, dispatched: *integer,
                       committed: *integer, end: *integer}
        disk:
          type: object
          properties:
            state: {enum: [ok, refusing sends, firing paused]}
            freeBytes: *integer
            damagedSegments: *integer
            scrubRounds: *integer
    Cluster:
      type: object
      required: [cluster, brokerName, mode, node, address, role, serving, inSync, epoch, committed,
                 synced, pending, overdue, nodes, others]
      properties:
        cluster: *text
        brokerName: *text
        mode: {enum: [alone, manual, etcd]}
        node: *text
        address: *text
        role: {enum: [master, slave]}
        serving: *flag
        inSync: *flag
        epoch: *integer
        committed: *integer
        synced: *integer
        pending: *integer
        overdue: {type: integer, description: Due over a second ago and not held}
        held: {type: integer, description: Due over a second ago but waiting for a pause or rate}
        disk: *text
        damagedSegments: *integer
        formatLevel: {type: integer, description: What the log may contain; it rises once every node can read the next level}
        resendIds: {type: boolean, description: Whether a send may have a resend id; it needs format level 2}
        issues:
          type: array
          description: What is wrong with this node. The first best explains the others
          items: {type: object, properties: {name: *text, critical: *flag, text: *text}}
        trouble: {type: string, description: The text of the first issue}
        snapshot: {type: object, properties: {doneBytes: *integer, totalBytes: *integer}}
        nodes:
          type: array
          items: {type: object, properties: {node: *text, address: *text, master: *flag, inSync: *flag}}
        others: {type: array, items: {type: object, properties: {brokerName: *text, addresses: *addresses}}}
        moves: {$ref: "#/components/schemas/Moves"}
    Moves:
      type: object
      required: [active, groups]
      properties:
        active: {type: boolean, description: A rebalance or a drain has not finished}
        groups:
          type: array
          description: Empty until the cluster has had a second group
          items:
            type: object
            required: [brokerName, state, answers]
            properties:
              brokerName: *text
              state: {enum: [joined, balanced, draining, drained]}
              heir: {type: string, description: The group that gets its timers without a key}
              answers: {type: boolean, description: If not then the figures are the last that it gave}
              topicsLeft: {type: integer, description: Topics whose keys are still to move to or from it}
              pending: *integer
              given: {type: integer, description: Timers that it has ever given to other groups}
              taken: *integer
              waitsFor: *text
    Health:
      type: object
      required: [health, problems, pending, node, nowMs, nodes]
      properties:
        health: {enum: [OK, WARNING, CRITICAL]}
        problems: {type: array, items: *text, description: The worst first}
        pending: {type: integer, description: In the broker groups whose master answers}
        node: {type: string, description: The id of the node that was asked}
        nowMs: {type: integer, description: By its clock}
        nodes:
          type: array
          description: What each gives for /v1/cluster, or else `brokerName`, `node`, `address` and `trouble`
          items: {type: object, required: [reachable], properties: {reachable: *flag}, additionalProperties: true}
    Rights:
      type: object
      required: [admin]
      properties:
        user: {type: string, description: Unless the caller needs no credentials}
        admin: *flag
        send: {type: boolean, description: "With `topic`: it may schedule, move and cancel"}
        read: {type: boolean, description: "With `topic`: it may see timers and receive"}
        consume: {type: boolean, description: "With `group`: it may receive and see dead letters"}
        clear: {type: boolean, description: "With `group`: it may resend and discard dead letters"}
    Figures:
      type: object
      required: [put, putBytes, got, gotBytes]
      properties:
        accepted: {type: number, description: Timers}
        fired: {type: number, description: Occurrences}
        put: {type: number, description: Messages that entered a queue}
        putBytes: {type: number}
        got: {type: number, description: Messages given to consumers}
        gotBytes: {type: number}
    Histogram:
      type: object
      description: Each bucket has what is over the bound before and not over its own. The last has no bound
      required: [boundsUs, buckets, sumUs]
      properties: {boundsUs: *integers, buckets: *integers, sumUs: *integer}
    Rates:
      type: object
      allOf: *gathered
      required: [perSecond, totals]
      properties:
        perSecond: {$ref: "#/components/schemas/Figures", description: Over the last 10 to 12 seconds}
        totals: {$ref: "#/components/schemas/Figures", description: Since this node started}
        lateness:
          type: object
          description: Of the last 30 to 60 seconds. Percentiles are rounded up to a bucket's bound
          properties: {count: *integer, p50Ms: *integer, p99Ms: *integer, p999Ms: *integer, maxMs: *integer}
        histograms:
          type: object
          properties:
            lateness: {$ref: "#/components/schemas/Histogram"}
            syncs: {$ref: "#/components/schemas/Histogram"}
        slaves: {type: array, items: {type: object, properties: {name: *text, lagBytes: *integer}}}
    Routes:
      type: object
      required: [routes]
      properties:
        routes:
          type: array
          items:
            type: object
            properties:
              method: *text
              path: *text
              query: {type: array, items: *text}
              members: {type: array, items: *text}
