/**
 * Where a connector publishes when its `topic.prefix` is `debezium`, or begins with `debezium.`.
 * Heartbeats and schema changes are taken too, since a publish that no stream takes stops the connector.
 */
export const DEBEZIUM_SUBJECTS = ['debezium', 'debezium.>', '__debezium-heartbeat.>']
