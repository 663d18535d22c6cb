// Every environment variable, by who reads it. `npm run docs` makes the reference of settings from these tables.

export interface Variable {
  about: string;
  /** Parsed as if the user had set it. */
  default?: string;
  /** In words, a default that has to be worked out. */
  unset?: string;
}

type Variables = Record<string, Variable>;

export const SERVICE_VARIABLES = {
  HEDDLE_REDIS_URL: { about: "the cluster's Redis; without it, a program runs embedded" },
  HEDDLE_AMQP_URL: { about: "RabbitMQ, for producers and the `amqp` transport" },
  HEDDLE_S3_ENDPOINT: { unset: "AWS", about: "another S3 server, such as MinIO" },
  HEDDLE_S3_BUCKET: { unset: "`heddle` if an endpoint is set", about: "the bucket, which is made if it is missing" },
  HEDDLE_CLUSTER: { default: "heddle", about: "the cluster's name, so that several can share the services" },
  HEDDLE_CA_FILE: { about: "PEM certificates of private authorities to trust" },
  HEDDLE_CERT_FILE: { about: "a client certificate for the services" },
  HEDDLE_KEY_FILE: { about: "its key, without a passphrase" },
  HEDDLE_AWS_CHAIN: { about: "`1` uses the machine's AWS role if no keys are set" },
  AWS_ACCESS_KEY_ID: { about: "the key for S3" },
  AWS_SECRET_ACCESS_KEY: { about: "its secret" },
  AWS_SESSION_TOKEN: { about: "its token, if the key is temporary" },
  AWS_CREDENTIAL_EXPIRATION: { about: "when a temporary key expires, and signed URLs with it" },
  AWS_REGION: { unset: "the profile's, or `us-east-1`", about: "the bucket's region" },
} satisfies Variables;

export const DRIVER_VARIABLES = {
  HEDDLE_CONNECT_TIMEOUT: { default: "30s", about: "how long to wait for a scheduler's first answer" },
  HEDDLE_TOKEN: { about: "a token whose user and groups the job gets" },
  HEDDLE_MAX_CODE_SIZE: { default: "512Mi", about: "the most that is shipped of files and packages" },
  HEDDLE_CPUS: { unset: "all", about: "the CPUs of an embedded cluster" },
  HEDDLE_CONFIG: { about: "the tenant file of an embedded cluster" },
  HEDDLE_PERSIST: { unset: "`.heddle`", about: "where an embedded cluster keeps its work; `false` keeps nothing" },
  HEDDLE_DASHBOARD: { about: "the dashboard's port, embedded or under `run --dashboard`; 0 takes a free one" },
} satisfies Variables;

/** The pure core reads no settings, so it has the defaults of its own policy and limits. */
export const REPLICA_VARIABLES = {
  HEDDLE_HEARTBEAT: { about: "how often drivers and nodes send a heartbeat" },
  HEDDLE_MISSED_HEARTBEATS: { about: "how many a node may miss; a driver may miss three times as many" },
  HEDDLE_JOB_CREDIT: { about: "the size of a job's queued arguments at which its new calls wait in the driver" },
  HEDDLE_DEPLOYMENT_CREDIT: { about: "the number of unfinished tasks at which a deployment is paused" },
  HEDDLE_TASK_EVENTS: { about: "how many task events the history keeps" },
  HEDDLE_CODE_KEEP: { about: "how long uploaded code is kept after its last job" },
  HEDDLE_CACHE_BUDGET: { about: "the size of the cached results that each tenant queue keeps" },
  HEDDLE_RUN_KEEP: { about: "how long the record of a run is kept, unless it has failed" },
  HEDDLE_FAILED_RUN_KEEP: { about: "how long the record of a failed run is kept" },
  HEDDLE_RUN_BUDGET: { about: "the size of a partition's records of runs in S3" },
  HEDDLE_RESERVATIONS: { about: "`off` lets small tasks always overtake large ones that wait for room" },
  HEDDLE_MAX_ARGUMENTS: { about: "the most arguments of a call, members of an `all`, or refs in a value" },
  HEDDLE_MAX_RETURNS: { about: "the most `returns` of a task" },
  HEDDLE_MAX_VALUE_SIZE: { about: "the largest value, other than a file; it must be under `2Gi`" },
  HEDDLE_MAX_QUEUED_TASKS: { about: "the most unfinished tasks of a job" },
  HEDDLE_MAX_MESSAGE_SIZE: { default: "4Mi", about: "the largest message of a producer, up to `16Mi`" },
  HEDDLE_THROWAWAY_REDIS: { about: "`1` accepts a Redis that may lose data" },
  HEDDLE_HTTP_CERT: { about: "a PEM certificate, with which the replica serves only HTTPS" },
  HEDDLE_HTTP_KEY: { about: "its key" },
} satisfies Variables;

export const NODE_VARIABLES = {
  HEDDLE_CACHE_SIZE: { unset: "half the free disk, up to `20Gi`", about: "the size of the cache of large objects" },
  HEDDLE_CLUSTER_SECRET: { unset: "one kept in Redis", about: "16 or more characters that encrypt nodes' transfers" },
  "HEDDLE_EXECUTOR_<NAME>": { about: "the command of an executor type, unless `--executor` gives one" },
  HEDDLE_START_TIMEOUT: { default: "2m", about: "how long an executor may take to start and import its code" },
  HEDDLE_IDLE_TIMEOUT: { default: "1m", about: "how long an idle executor is kept" },
  HEDDLE_RECYCLE_MEMORY: { unset: "half the machine's", about: "the memory above which an executor is replaced" },
  HEDDLE_RECYCLE_TASKS: { unset: "no limit", about: "the number of tasks after which an executor is replaced" },
  HEDDLE_CANCEL_GRACE: { default: "2s", about: "the time from aborting a task's signal to killing it" },
  HEDDLE_DRAIN_TIMEOUT: { default: "30s", about: "how long running tasks may take after SIGTERM" },
  HEDDLE_LOG_DIR: { unset: "the node's `--dir`", about: "where the node has its folder of executors' logs" },
  HEDDLE_LOG_FILE_SIZE: { default: "4Mi", about: "the size at which an executor's log is rotated; 0 keeps no logs" },
  HEDDLE_LOG_TOTAL_SIZE: { default: "256Mi", about: "the size of all executors' logs together" },
  HEDDLE_LOG_KEEP: { default: "1h", about: "how long a log is kept after its executor has exited" },
  HEDDLE_INSTALL_TIMEOUT: { default: "10m", about: "how long npm may take to install a job's packages" },
  HEDDLE_PACKAGES_KEEP: { default: "1h", about: "how long unused packages are kept, installed or shipped" },
  HEDDLE_TRACE_FLUSH_TIMEOUT: { default: "1s", about: "how long an executor waits for its spans to be exported" },
} satisfies Variables;

/** Each service's recipe has its default image. */
export const UP_VARIABLES = {
  HEDDLE_CONTAINERS: { about: "`off` keeps it from trying Docker" },
  HEDDLE_REDIS_IMAGE: { about: "the container image of Redis" },
  HEDDLE_AMQP_IMAGE: { about: "the container image of RabbitMQ" },
  HEDDLE_S3_IMAGE: { about: "the container image of MinIO" },
} satisfies Variables;

export const PROVIDED_VARIABLES = {
  HEDDLE_FILES: { about: "in a task, the folder with the files of `runtimeEnv.files`" },
  HEDDLE_SECRET_NAMES: { about: "in an executor, the variables whose values it masks" },
  HEDDLE_SOCKET: { about: "in an executor of another language, the socket to connect to" },
  HEDDLE_NODE_NAME: { about: "in an autoscaler's command, the node to start or stop" },
  HEDDLE_NODE_TYPE: { about: "that node's type" },
  HEDDLE_NODE_PARTITION: { about: "that node's partition" },
  HEDDLE_NODE_FLAGS: { about: "that node's flags, as a JSON array" },
} satisfies Variables;

export const VARIABLES = { ...SERVICE_VARIABLES, ...DRIVER_VARIABLES, ...REPLICA_VARIABLES, ...NODE_VARIABLES };

export type NameWithDefault = {
  [Name in keyof typeof VARIABLES]: (typeof VARIABLES)[Name] extends { default: string } ? Name : never;
}[keyof typeof VARIABLES];
