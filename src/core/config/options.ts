import { LEAST_SEGMENT_BYTES } from '../message/segment.ts';
import { callbackOptions } from './callback-options.ts';
import { trustOptions } from './trust-options.ts';
import { directive, ignored, refused, setting, type ValuesOf } from './option-table.ts';
import { NO_PYTHON } from './plugins.ts';
import { remoteOptions } from './remote-options.ts';
import { scopeOptions } from './scope-options.ts';
import { timetableOptions } from './timetable-options.ts';
import {
  anything,
  choice,
  count,
  duration,
  flag,
  identity,
  list,
  memorySpan,
  octal,
  pairs,
  path,
  paths,
  rate,
  setOf,
  signedDuration,
  size,
  sizeBetween,
  string,
  temporaryName,
  timeLimit,
  url,
  word,
} from './value-types.ts';

const FILE_EVENTS = ['create', 'modify', 'delete', 'link', 'mkdir', 'rmdir'];
const LOG_EVENTS = [
  'after_accept',
  'after_gather',
  'after_post',
  'after_work',
  'ack',
  'destfn',
  'download',
  'gather',
  'metricsreport',
  'nodupe',
  'on_cleanup',
  'on_declare',
  'on_housekeeping',
  'on_sanity',
  'on_start',
  'on_stop',
  'please_stop',
  'poll',
  'post',
  'reject',
  'report',
  'send',
];

const TUNING = 'Pitcher needs no such tuning';
const DEAD = 'sr3 does nothing with it either';
const PYTHON = "it only concerns sr3's Python process";
const NO_INLINE = 'brokers carry no file data, so files are always fetched';
const NO_REDIS = "retries and duplicates are kept in each node's own ledger, not in Redis";

/** The logging options, which pump.conf shares. */
export const logOptions = {
  logLevel: setting(
    choice(['debug', 'info', 'warning', 'error', 'critical'], { warn: 'warning', none: 'critical' }),
    'info',
    'The least severe level that is logged.',
    ['ll'],
  ),
  logJson: setting(flag, false, 'Log in JSON.'),
  logRotateCount: setting(count, 5, 'How many old log files are kept.', [
    'logdays',
    'log_rotate',
    'logRotate',
  ]),
  permLog: setting(octal, 0o600, 'The mode of new log files.', ['chmod_log', 'default_log_mode']),
};

export const queueType = setting(
  choice(['classic', 'quorum']),
  'classic',
  'The kind of queue to declare on RabbitMQ. A `quorum` queue is replicated across a cluster.',
);

/** Every option of a flow, under sr3's name. The parser and the reference page both come from here. */
export const flowOptions = {
  // Where announcements come from
  broker: directive(
    'URL or link',
    'The broker or pump to read announcements from. After a `subtopic` line, it adds another broker.',
    ['b'],
  ),
  exchange: setting(
    word,
    undefined,
    'The exchange for the `subtopic` lines after it. Unset, it is `xpublic` for a link or the user `anonymous`, else `xs_<user>`.',
    ['ex'],
  ),
  exchangeSuffix: setting(word, undefined, 'Adds `_<suffix>` to the default `exchange`.', [
    'exchange_suffix',
  ]),
  topicPrefix: setting(word, 'v03', 'The leading topic levels for the `subtopic` lines after it.', [
    'topic_prefix',
  ]),
  subtopic: directive(
    'pattern',
    'Adds a binding. `*` is one level and `#` any number. With no such line the binding is `#`.',
  ),
  topic: directive(
    'pattern',
    'Adds a binding to a whole topic, with no prefix. On MQTT it has no exchange either.',
  ),
  queueName: setting(
    word,
    undefined,
    'The queue. Unset, it is `q_<user>.<component>.<config>.<queueShare>`. On MQTT, nodes share one as `GROUP/NODE`.',
    ['qn', 'queue', 'queue_name'],
  ),
  queueShare: setting(word, '${USER}_${HOSTNAME}_${RAND8}', 'The last part of the default queue name.'),
  queueDeclare: setting(flag, true, 'Declare the queue.', ['declare_queue']),
  queueBind: setting(flag, true, 'Bind the queue.', ['bind_queue']),
  queueType,
  amqp_queue_args: setting(
    pairs,
    {},
    'An argument of the AMQP queue, such as `x-max-length=1000`. Each line adds one.',
  ),
  durable: setting(flag, true, 'Queues and exchanges survive a restart of the broker.'),
  expire: setting(duration, 0, 'The broker deletes the queue after this long unused. 0 is never.', [
    'expiry',
  ]),
  path: setting(paths, [], 'A file or folder to post or watch, or a folder to poll. Each line adds one.', [
    'p',
  ]),
  recursive: setting(flag, true, 'Post, watch and poll descend into folders.'),
  follow_symlinks: setting(flag, false, 'Announce what a symbolic link points to.', ['fs']),
  force_polling: setting(flag, false, 'Watch by scanning, for file systems that give no events.', ['fp']),
  post_on_start: setting(flag, false, 'A watch first announces the files that are already there.'),
  realpathPost: setting(flag, false, 'Resolve symbolic links in posted paths.', [
    'realpath',
    'realpath_post',
  ]),

  // What is selected
  accept: directive(
    'regex [filename]',
    'Takes files whose URL matches from its start, with the `directory`, `strip`, `flatten` and `filename` set so far. The first matching rule wins.',
  ),
  reject: directive('regex', 'Skips files whose URL matches from its start.'),
  acceptUnmatched: setting(flag, true, 'Take files that no rule matches.', [
    'accept_unmatch',
    'accept_unmatched',
  ]),
  fileEvents: setting(
    setOf(FILE_EVENTS),
    new Set(FILE_EVENTS),
    'Which changes are announced or applied.',
    ['e', 'events'],
    { toLink: new Set(['create', 'modify']) },
  ),
  fileAgeMax: setting(
    duration,
    0,
    'Skip files modified longer ago than this. 0 is no limit.',
    ['file_time_limit', 'nodupe_fileAgeMax'],
    { byComponent: { poll: 2_592_000_000 } },
  ),
  fileAgeMin: setting(
    duration,
    0,
    'Wait until a file has been unchanged for this long.',
    ['nodupe_fileAgeMin'],
    { byComponent: { watch: 2000 } },
  ),
  fileSizeMax: setting(size, 0, 'Refuse larger files. 0 is no limit.'),
  segmentSize: setting(
    sizeBetween(LEAST_SEGMENT_BYTES, 2 ** 30),
    32 * 2 ** 20,
    'Files over twice this size are sent to a pump in segments of it, and are fetched in parallel ranges.',
  ),
  messageAgeMax: setting(
    duration,
    0,
    "Skip announcements older than this; also the queue's message lifetime. 0 is no limit.",
  ),
  nodupe_ttl: setting(
    memorySpan,
    0,
    'How long announcements are remembered, to skip duplicates. `on` is 5 minutes.',
    ['cache', 'caching', 'nd', 'no_duplicates', 'sd', 'suppress_duplicates'],
    { byComponent: { winnow: 300_000 } },
  ),
  nodupe_basis: setting(
    choice(['path', 'name', 'data', 'path_only'], { name_only: 'name', data_only: 'data' }),
    'path',
    'What makes a duplicate: the same path and checksum, the same file name, the same checksum, or the same path.',
    ['cb', 'cache_basis', 'sdb', 'suppress_duplicates_basis'],
  ),

  // Jobs
  job: directive(
    'slurm|lsf|pbs|local command [arg…]',
    'Submits the command once for each file that the `accept` lines after it take, with the path as its last argument. `None` turns it off. See [Jobs](jobs.md).',
  ),
  jobOptions: directive(
    'flag…',
    'Flags for `sbatch`, `bsub` or `qsub`, for the `accept` lines after it. `None` clears them.',
  ),
  jobHold: directive(
    'flag',
    'On by default: each job is submitted held, and released once its ID is recorded. Applies to the `accept` lines after it.',
  ),
  jobsMax: setting(
    count,
    0,
    "The most of this flow's jobs that may be queued or running. With 0, clusters have no limit, and `local` runs one for each core, or 4 if that is more.",
  ),

  // Where files go
  directory: setting(
    path,
    undefined,
    'Where the `accept` lines after it put files. Unset, it is `post_baseDir`, else the working directory.',
  ),
  mirror: setting(flag, true, 'Keep the folders of `relPath`. Its last value governs every rule.', [], {
    byComponent: { subscribe: false },
  }),
  strip: directive(
    'count or regex',
    'Removes that many leading folders, or the first match, from `relPath`.',
  ),
  flatten: directive(
    'text',
    'Joins the folders of `relPath` into the file name with this text. `/` turns it off.',
  ),
  filename: directive(
    'keywords',
    'Renames files: `WHATFN`, `HEADFN`, `SENDER`, `NONE`, `NONESENDER`, `TIME`, `DESTFN=name` or `SATNET=text`, joined by `:`. `None` turns it off.',
  ),
  baseDir: setting(
    path,
    undefined,
    'The upstream folder, removed from the front of `relPath`. A sender reads its files there.',
    ['bd', 'base_dir'],
  ),
  baseUrl_relPath: setting(flag, false, 'Count the path of `baseUrl` as part of `relPath`.'),
  varTimeOffset: setting(signedDuration, 0, 'Shifts the clock of date variables.'),
  sundew_compat_regex_first_match_is_zero: setting(
    flag,
    false,
    '`${0}` is the first group, not the whole match.',
  ),
  source: setting(
    string,
    undefined,
    "The source's name, in new announcements and `${SOURCE}`. Unset, it is the broker user.",
  ),
  sourceFromExchange: setting(flag, false, 'Take the source from an exchange named `xs_<source>`.', [
    'source_from_exchange',
  ]),
  sourceFromMessage: setting(flag, false, 'Take `${SOURCE}` from the announcement.'),

  // How files are transferred
  download: setting(flag, false, 'Fetch the announced files; in a sender, send them.', [], {
    byComponent: { subscribe: true, sarra: true, sender: true },
  }),
  no_download: directive('', 'Alone on its line, the same as `download off`.', ['n', 'notify_only']),
  overwrite: setting(flag, true, 'Replace a file that exists.', ['o']),
  delete: setting(flag, false, 'Remove the upstream file after its download.'),
  acceptSizeWrong: setting(flag, false, 'Keep a download whose size is not the announced one.'),
  inflight: setting(
    temporaryName,
    undefined,
    'The name during a transfer: `.` for a leading dot, a suffix such as `.tmp`, or a folder such as `tmp/`. With `none` or `umask` a sender writes in place. A duration sets `fileAgeMin` instead.',
    ['lock'],
  ),
  permCopy: setting(flag, true, 'Announce and apply file modes.', ['pm', 'preserve_mode'], { toLink: false }),
  timeCopy: setting(flag, true, 'Announce and apply file times.', ['pt', 'preserve_time'], { toLink: false }),
  permDefault: setting(
    octal,
    0,
    'The mode of a file that gets none from its announcement. 0 leaves it to the umask. In a poll, the bits that a file must have.',
    ['chmod', 'default_mode'],
  ),
  permDirDefault: setting(octal, 0o775, 'The mode of new folders.', ['chmod_dir', 'default_dir_mode']),
  messageRateMax: setting(rate, 0, 'The most announcements a second that the flow accepts. 0 is no limit.', [
    'post_rate_limit',
  ]),
  timeout: setting(timeLimit, 300_000, 'The limit on a network operation. 0 is passed over.'),
  retry_ttl: setting(timeLimit, 172_800_000, 'How long a failure is retried. 0 is passed over.'),
  retryCountMax: setting(count, 0, 'Give up after this many retries. 0 is no limit.'),

  ...remoteOptions,

  // What is announced
  post_broker: directive(
    'URL or link',
    'The broker or pump to announce to. Each line adds a broker, with the `post_` settings up to the next such line.',
  ),
  post_exchange: setting(word, undefined, 'The exchange to announce on. Unset, it is `xs_<user>`.'),
  post_exchangeSuffix: setting(word, undefined, 'Adds `_<suffix>` to `post_exchange`.', [
    'post_exchange_suffix',
  ]),
  post_exchangeSplit: setting(
    count,
    0,
    'Spread announcements by `relPath` over this many exchanges, numbered from `00`.',
    ['post_exchange_split'],
  ),
  exchangeDeclare: setting(flag, true, 'Declare the exchanges that are announced on.', ['declare_exchange']),
  post_format: setting(
    choice(['v03', 'v02', 'wis'], { wis2: 'wis' }),
    'v03',
    'The wire format. `wis` is WIS2 notification messages.',
  ),
  post_topicPrefix: setting(
    word,
    undefined,
    'The leading topic levels. Unset, it is `topicPrefix`. The v02 format always uses `v02.post`.',
    ['post_topic_prefix'],
  ),
  post_topic: setting(word, undefined, 'Replaces the whole topic.'),
  post_baseUrl: setting(
    url,
    undefined,
    'The URL at which others fetch the files. Without it, a flow that posts to a link uploads them.',
    ['post_base_url'],
  ),
  post_baseDir: setting(
    path,
    undefined,
    'The folder that `post_baseUrl` serves. Unset, it is `post_documentRoot`, `documentRoot`, the path of a `file:` or `sftp:` `post_baseUrl`, or `baseDir`.',
    ['post_base_dir'],
  ),
  post_documentRoot: setting(path, undefined, 'An older name for `post_baseDir`.', ['post_document_root']),
  documentRoot: setting(path, undefined, 'An older name for `post_baseDir`.', ['document_root']),
  identity: setting(
    identity,
    { method: 'sha512' },
    'The checksum: `sha512`, `sha256`, `md5`, `random`, `arbitrary,<text>`, `cod,<algorithm>` or `none`.',
    ['sum', 'integrity'],
  ),
  header: setting(pairs, {}, 'A fixed member of each announcement. Each line adds one.'),
  ...scopeOptions,
  to_clusters: directive('text', 'The same as `header to_clusters=<text>`.'),
  rename: setting(
    string,
    undefined,
    'In post and watch, the name that receivers should use; a folder if it ends in `/`.',
  ),
  persistent: setting(flag, true, 'The broker writes announcements to disk.'),

  // What is reported
  report: setting(
    flag,
    true,
    'With a link: register at the pump and report to it, or follow the files sent to it.',
    ['report_back'],
  ),
  deadman: setting(
    duration,
    0,
    'A file sent through a link is overdue after this long with no progress. 0 leaves it to the pump.',
  ),
  report_broker: setting(
    string,
    undefined,
    'An AMQP broker to send sr3 reports to. Unset, it is `broker` if `report_exchange` is set.',
  ),
  report_exchange: setting(word, undefined, 'The exchange for sr3 reports. Unset, it is `xr_<user>`.'),
  report_topicPrefix: setting(
    word,
    'report',
    'The leading topic levels of sr3 reports. sr3 uses `v03`, where subscribers take them for announcements.',
  ),
  report_exchangeSplit: setting(count, 0, 'Spread reports over this many exchanges, numbered from `00`.'),
  report_topic: setting(word, undefined, 'Replaces the whole topic of sr3 reports.'),

  // How the flow runs
  sleep: setting(
    signedDuration,
    0,
    'A negative value ends the flow when it is idle. Work never waits for it.',
    [],
    { byComponent: { post: -1000 } },
  ),
  ...timetableOptions,
  messageCountMax: setting(count, 0, 'End the flow after this many announcements. 0 is no limit.'),
  retryEmptyBeforeExit: setting(flag, false, 'A flow that ends waits for its announcements, however long.'),
  dry_run: setting(
    flag,
    false,
    'Log what would be done, and do none of it. The flow reads a short-lived queue of its own.',
    ['simulate', 'simulation'],
  ),
  flowMain: setting(word, undefined, 'The component whose behaviour a `flow` config takes.'),
  housekeeping: setting(timeLimit, 300_000, 'The period of `logMetrics` and `run_housekeeping`.', [
    'heartbeat',
  ]),
  statehost: setting(flag, false, 'In `default.conf`: each host keeps its state in a folder of its own.'),
  vip: setting(list, [], 'Work only while this host holds one of these addresses. Each line adds one.'),
  hostname: setting(word, undefined, "The value of `${HOSTNAME}`. Unset, it is the host's name."),
  include: directive('file', 'Reads another file at this point.', ['c', 'config']),
  declare: directive(
    'env NAME=VALUE',
    'Sets `${NAME}`. `declare exchange NAME` is for `pitcher declare`. `declare source NAME` and `declare subscriber NAME` are for `pitcher declare --users`.',
  ),
  ...callbackOptions,
  ...trustOptions,
  plugin: directive(
    'name',
    'v2 plug-ins. `msg_log` and its like add to `logEvents`, those that sr3 drops get a notice, and others are refused.',
    [
      'on_message',
      'on_msg',
      'on_file',
      'on_post',
      'on_heartbeat',
      'on_housekeeping',
      'on_html_page',
      'on_line',
      'on_part',
      'on_report',
      'on_start',
      'on_stop',
      'on_watch',
      'do_download',
      'do_send',
      'do_get',
      'do_put',
      'do_poll',
    ],
  ),
  set: directive(
    'class.option value',
    'A `logLevel` gets a notice. Other settings of Python classes are refused.',
    ['setting', 's'],
  ),
  ...logOptions,
  debug: setting(flag, false, 'The same as `logLevel debug`.'),
  logEvents: setting(setOf(LOG_EVENTS), new Set(), 'The stages at which each file is logged.'),
  logReject: setting(flag, false, 'Log each file that is skipped.', ['log_reject']),
  logStdout: setting(flag, false, 'Log to standard output.'),
  messageDebugDump: setting(flag, false, 'Log each message as it arrives.', ['logMessageDump']),

  admin: setting(
    word,
    undefined,
    'The AMQP login with which `pitcher declare` makes the exchanges of `declare exchange` lines.',
  ),
  feeder: setting(word, undefined, 'The login for that if there is no `admin`.', ['manager']),
  management: setting(
    word,
    undefined,
    "RabbitMQ's management API, for `pitcher declare --users`. Unset, it is on the host of `admin`, at port 15672, or 15671 for `amqps`.",
  ),
  users: setting(flag, false, 'In `admin.conf`: `pitcher declare` makes users, as with `--users`.'),

  instances: ignored(count, TUNING, ['instance']),
  batch: ignored(count, TUNING),
  prefetch: ignored(count, TUNING),
  bufSize: ignored(size, TUNING),
  accelThreshold: ignored(size, TUNING, [
    'accel_threshold',
    'accel_cp_threshold',
    'accel_scp_threshold',
    'accel_wget_threshold',
  ]),
  accelCpCommand: ignored(anything, TUNING, ['accel_cp_command', 'download_cp_command']),
  accelScpCommand: ignored(anything, TUNING, ['accel_scp_command']),
  accelWgetCommand: ignored(anything, TUNING, ['accel_wget_command']),
  accelFtpgetCommand: ignored(anything, TUNING),
  accelFtpputCommand: ignored(anything, TUNING),
  attempts: ignored(count, 'failures are retried with backoff until retry_ttl', ['at']),
  retry_refilter: ignored(flag, 'every retry is filtered and placed anew'),
  blockSize: ignored(anything, 'files are announced whole', [], ['1']),
  block_manifest_delete: ignored(flag, 'files are announced whole'),
  randomize: ignored(flag, 'it is for testing sr3'),
  inline: ignored(flag, NO_INLINE, ['content', 'inl']),
  inlineByteMax: ignored(size, NO_INLINE, ['content_max', 'imx', 'inline_max']),
  inlineEncoding: ignored(anything, NO_INLINE, ['content_encoding', 'inline_encoding']),
  reset: ignored(flag, DEAD),
  inplace: ignored(flag, DEAD),
  logDuplicates: ignored(flag, DEAD),
  realpathFilter: ignored(flag, DEAD, ['realpath_filter']),
  reconnect: ignored(flag, DEAD),
  restore: ignored(flag, DEAD),
  save: ignored(flag, DEAD),
  topicCopy: ignored(flag, DEAD),
  post_messageAgeMax: ignored(duration, DEAD, ['message-ttl', 'message_ttl']),
  part_ext: ignored(anything, DEAD),
  partflg: ignored(anything, DEAD),
  nodupe_driver: ignored(string, NO_REDIS, [], ['disk']),
  retry_driver: ignored(string, NO_REDIS, [], ['disk']),
  nodupe_redis_serverurl: ignored(string, NO_REDIS),
  nodupe_redis_keybase: ignored(string, NO_REDIS),
  redisqueue_serverurl: ignored(string, NO_REDIS),
  post_url: ignored(anything, 'sr3 passes over this v2 name too; write post_baseUrl', ['url']),
  parts: ignored(anything, DEAD),
  file_total_interval: ignored(anything, DEAD),
  msg_total_interval: ignored(anything, DEAD),
  post_total_interval: ignored(anything, DEAD),
  ls_file_index: ignored(anything, DEAD),
  post_log_format: ignored(anything, DEAD),
  cache_stat: ignored(anything, DEAD),
  cluster: ignored(anything, DEAD),
  cluster_aliases: ignored(anything, DEAD),
  from_cluster: ignored(anything, DEAD),
  pump: ignored(anything, DEAD),
  pump_flag: ignored(anything, DEAD),
  report_daemons: ignored(anything, DEAD),
  retry_mode: ignored(anything, DEAD),
  set_passwords: ignored(anything, DEAD),
  windows_run: ignored(anything, DEAD),
  xattr_disable: ignored(anything, DEAD),
  action: ignored(anything, PYTHON, ['a']),
  count: ignored(anything, PYTHON),
  no: ignored(anything, PYTHON),
  wololo: ignored(flag, PYTHON),
  amqp_consumer: ignored(flag, PYTHON),
  MemoryMax: ignored(size, PYTHON, ['hb_memory_max']),
  MemoryBaseLineFile: ignored(count, PYTHON, ['hb_memory_baseline_file']),
  MemoryMultiplier: ignored(rate, PYTHON, ['hb_memory_multiplier']),
  logFormat: ignored(anything, PYTHON, ['log_format']),
  logRotateInterval: ignored(duration, 'logs rotate by size', ['logRotate_interval']),
  metrics_writeInterval: ignored(duration, PYTHON),
  runStateThreshold_hung: ignored(anything, 'the background node is restarted after 5 minutes of silence', [
    'sanity_log_dead',
  ]),
  runStateThreshold_cpuSlow: ignored(anything, 'flows share one process, so none has a CPU time of its own'),
  qos: ignored(count, 'MQTT messages always have QoS 1', [], [1]),
  receiveMaximum: ignored(count, TUNING),
  max_inflight_messages: ignored(count, TUNING),
  max_queued_messages: ignored(count, TUNING),

  inlineOnly: refused(flag, NO_INLINE),
  exchangeSplit: refused(flag, 'name each numbered exchange in a flow of its own', ['exchange_split']),
  auto_delete: refused(flag, 'a queue keeps its backlog; expire removes one that is unused'),
  clean_session: refused(flag, 'a session keeps its backlog; expire removes one that is unused'),
  import: refused(string, NO_PYTHON),
  destfn_script: refused(string, NO_PYTHON),
  v2compatRenameDoublePost: refused(flag, 'a rename is always one announcement'),
};

/** Durations are in milliseconds and sizes in bytes. Paths are as written, but for `~`. */
export type Options = ValuesOf<typeof flowOptions>;
